import re
import tomllib

from django.conf import settings

from missions.tools import registry
from tests.support.model import call, finish


def test_the_tool_in_the_docs_works_once_its_package_is_installed(api, model, tmp_path, monkeypatch, request):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (settings.ASSETS / "docs/tools.md").read_text(), re.DOTALL))
    assert len(blocks["python"].splitlines()) <= 10
    (tmp_path / "word_count.py").write_text(blocks["python"])
    ((group, entries),) = tomllib.loads(blocks["toml"])["project"]["entry-points"].items()
    installed = tmp_path / "word_count-1.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: word-count\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, entries.items())]))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_tools", dict(registry._tools))
    registry._load_packages.cache_clear()
    request.addfinalizer(registry._load_packages.cache_clear)

    model.work(call("count_words", path="a.txt"), finish())
    assert api.run(files={"a.txt": "one two three"})["reason"] == "completed"
    assert model.asked("work")[-1].last == "3 words"
