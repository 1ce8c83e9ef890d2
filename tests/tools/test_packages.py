import re
import sys
import tomllib

import pytest
from django.conf import settings

from missions.tools import registry
from tests.support.model import call, finish

BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", (settings.ASSETS / "docs/tools.md").read_text(), re.DOTALL))


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(module, source, entries, group="autonomy.tools"):
        (tmp_path / f"{module}.py").write_text(source)
        installed = tmp_path / f"{module}-1.0.dist-info"
        installed.mkdir()
        (installed / "METADATA").write_text(f"Name: {module}\nVersion: 1.0\n")
        (installed / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, entries.items())]))
        monkeypatch.syspath_prepend(tmp_path)
        sys.modules.pop(module, None)
        registry.load_packages.cache_clear()

    monkeypatch.setattr(registry, "_tools", dict(registry._tools))
    yield install
    registry.load_packages.cache_clear()


def count_words(api, model, install):
    ((group, entries),) = tomllib.loads(BLOCKS["toml"])["project"]["entry-points"].items()
    install("word_count", BLOCKS["python"], entries, group)
    model.work(call("count_words", path="a.txt"), finish())
    assert api.run(files={"a.txt": "one two three"})["reason"] == "completed"
    return model.asked("work")[-1].last


def test_the_tool_in_the_docs_works_once_its_package_is_installed(api, model, install):
    assert len(BLOCKS["python"].splitlines()) <= 10
    assert count_words(api, model, install) == "3 words"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("import Context", "import Gone, Context"),
        ("class CountWords", "raise SystemExit\nclass CountWords"),
        ("class CountWords", "class Misspelt"),
        ('name = "count_words"', ""),
        ('"count_words"', '"count words"'),
        ("effect = Effect.READ", ""),
        ("path: str", "path: type[int]\n    then: __import__('typing').Callable"),
    ],
)
def test_a_broken_package_is_left_out_and_named_in_health(api, model, signed_in, install, right, wrong):
    install("broken", BLOCKS["python"].replace(right, wrong), {"half_made": "broken:CountWords"})
    assert count_words(api, model, install) == "3 words"
    assert api.get("/autonomy/status")["components"]["tool package half_made"]["state"] == "warning"
    assert "Tool package half_made" in signed_in().get("/settings/health/").text
