"""What the package gateway lets through, and what it does not."""

import json
import shlex
from base64 import b64encode
from contextlib import closing

import pytest

from missions.workspace.packages import gateway, mirrors, pypi
from missions.workspace.packages.gateway import Gateway
from missions.workspace.packages.listing import Refusal
from missions.workspace.packages.serving import PUBLIC_HOSTS, answered_hosts
from tests.support.model import call, finish
from tests.support.registry import Registry, sha256, tarball, wheel

NAME, CONTENT = wheel("alpha")
CLIENT = """
import http.client, json, os, sys, urllib.parse
port = urllib.parse.urlsplit(os.environ["PIP_INDEX_URL"]).port
for method, target, headers, to in json.loads(sys.argv[1]):
    connection = http.client.HTTPConnection("127.0.0.1", to or port)
    try:
        connection.request(method, target, b"marked", {"Cookie": "marked", "Authorization": "marked", **headers})
        print(connection.getresponse().status, end=" ")
    except ConnectionRefusedError:
        print("closed", end=" ")
"""


@pytest.fixture
def registry(settings):
    with Registry() as server:
        settings.PYPI_URL = f"http://reader:pass%40word@{server.host}/simple"
        settings.NPM_URL = f"{server.url}/npm"
        yield server


@pytest.fixture
def get(registry, settings, tmp_path):
    """Each call is another command's, as of another tenant."""
    settings.DATA_DIR = tmp_path

    def answer(path, host="pypi.org"):
        with closing(Gateway(PUBLIC_HOSTS, lambda: None)) as one:
            try:
                with one.answer(host, path, "")[0] as body:
                    return body.read()
            except Refusal as refusal:
                return refusal.status

    return answer


def test_no_header_query_upload_or_other_address_gets_through(api, model, registry, web, needs_sandbox):
    registry.add_python(NAME, CONTENT)
    registry.add_npm(tarball("left"))
    registry.files["/files/alpha-9.0-py3-none-any.whl"] = registry.files["/admin"] = b"not listed"
    tries = [
        (200, "GET", "/simple/Alpha/?marked", {"Accept": "marked", "User-Agent": "marked", "Range": "marked"}, None),
        (200, "HEAD", f"/marked/{NAME}?marked", {}, None),
        (200, "GET", "/npm/left?marked", {"Npm-Session": "marked"}, None),
        *((405, method, "/npm/left", {}, None) for method in ("POST", "PUT", "DELETE")),
        (405, "CONNECT", web.host, {}, None),
        (403, "GET", f"{web.url}/simple/alpha/", {}, None),
        (403, "GET", "/simple/alpha/", {"Host": "other.test"}, None),
        *((403, "GET", path, {}, None) for path in ("/admin", "/simple/", "/simple/../admin", "/npm/..%2fadmin")),
        (403, "GET", "/npm/left%3Fmarked", {}, None),
        (404, "GET", "/files/alpha-9.0-py3-none-any.whl", {}, None),
        (404, "GET", "/npm/left/-/marked.tgz", {}, None),
        *(("closed", "GET", "/", {}, port) for port in (web.port, registry.port)),
    ]
    arguments = json.dumps([each[1:] for each in tries])
    model.work(call("run_command", command=shlex.join(["python", "-c", CLIENT, arguments])), finish())
    assert api.run(level="full_auto")["tainted_by"] == "installed packages"
    assert " ".join(str(each[0]) for each in tries) in model.asked("work")[-1].results[0]
    seen = [(method, path, body) for method, path, _, body in registry.requests if not path.startswith("/files/")]
    assert seen == [("GET", "/simple/alpha/", b""), ("GET", "/npm/left", b"")]
    assert "marked" not in str(registry.requests)
    assert web.asked == []


def test_a_file_on_another_host_passes_the_address_guard_and_gets_no_credential(get, registry, settings):
    with Registry() as other:
        name, content = wheel("beta")
        other.files = {f"/files/{NAME}": CONTENT, f"/files/{name}": content}
        registry.add_python(NAME, CONTENT, url=f"{other.url}/files/{NAME}")
        registry.add_python(name, content)
        registry.redirects[f"/files/{name}"] = f"{other.url}/files/{name}"
        assert (get(f"/{NAME}"), get(f"/{name}"), other.requests) == (403, 403, [])
        settings.PRIVATE_HOSTS = [other.host]
        assert (get(f"/{NAME}"), get(f"/{name}")) == (CONTENT, content)
        assert [headers.get("Authorization") for _, _, headers, _ in other.requests] == [None, None]
    login = f"Basic {b64encode(b'reader:pass@word').decode()}"
    assert {headers["Authorization"] for _, _, headers, _ in registry.requests} == {login}
    assert b"127.0.0.1" not in get("/simple/alpha/")


def test_only_what_matches_its_hash_is_kept_and_the_cache_is_bounded(get, registry, settings, tmp_path):
    settings.PACKAGE_CACHE_MB = 1
    first, second = (wheel(name, source="#" * 600_000) for name in ("alpha", "beta"))
    registry.add_python(*first)
    registry.add_python(*second)
    registry.files[f"/files/{NAME}"] = b"something else"
    assert (get(f"/{NAME}"), list((tmp_path / "packages").iterdir())) == (502, [])
    registry.files[f"/files/{NAME}"] = first[1]
    assert get(f"/{NAME}") == first[1]
    del registry.files[f"/files/{NAME}"]
    assert (get(f"/{NAME}"), get(f"/{second[0]}")) == (first[1], second[1])
    assert [path.name for path in (tmp_path / "packages").iterdir()] == [f"sha256-{sha256(second[1])}"]


def test_a_command_gets_only_so_many_names_that_are_no_packages(registry, monkeypatch):
    monkeypatch.setattr(gateway, "MAX_MISSES", 3)
    with closing(Gateway(PUBLIC_HOSTS, lambda: None)) as one:
        for number in range(5):
            with pytest.raises(Refusal):
                one.answer("pypi.org", f"/simple/word{number}/", "")
    assert len(registry.requests) == 3


def test_a_listing_keeps_what_a_resolver_needs_in_either_form():
    path, digest = f"ab/cd/{'e' * 60}/a_b-1.0-py3-none-any.whl", "f" * 64
    facts = {
        "requires-python": ">=3.9",
        "yanked": "Broken",
        "hashes": {"sha256": digest},
        "core-metadata": {"sha256": digest},
    }
    given = {"filename": "a_b-1.0-py3-none-any.whl", **facts}
    listed = json.dumps({"files": [given | {"url": f"../../packages/packages/{path}"}]}).encode()
    source = "https://mirror.test/api/simple/a-b/"
    page = pypi.rewritten("a-b", listed, pypi.JSON, source, as_json=False)
    assert (
        page.files["a_b-1.0-py3-none-any.whl.metadata"].url
        == f"https://mirror.test/api/packages/packages/{path}.metadata"
    )
    again = pypi.rewritten("a-b", page.body, page.content_type, source, as_json=True)
    assert json.loads(again.body)["files"] == [given | {"url": f"https://files.pythonhosted.org/packages/{path}"}]
    by_its_name = pypi.rewritten("a-b", listed, pypi.JSON, source, as_json=True, kept_host="mirror.test")
    assert json.loads(by_its_name.body)["files"][0]["url"] == f"https://mirror.test/api/packages/packages/{path}"
    assert pypi.owners_of("plot-2d-1.0.tar.gz") == ["plot", "plot-2d"]


@pytest.mark.parametrize(
    ("index", "login", "chosen"),
    [
        ("https://mirror.test/simple", "", "https://mirror.test/simple/"),
        ("https://me:word@mirror.test/simple", "", "https://pypi.org/simple/"),
        ("https://mirror.test/simple", "machine mirror.test login me password word", "https://pypi.org/simple/"),
    ],
)
def test_the_hosts_mirror_is_the_default_only_if_it_needs_no_credential(
    settings, tmp_path, monkeypatch, request, index, login, chosen
):
    settings.PYPI_URL = ""
    (tmp_path / "pip.conf").write_text(f"[install]\nindex-url = {index}\n")
    (tmp_path / ".netrc").touch(0o600)
    (tmp_path / ".netrc").write_text(login)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    mirrors.hosts_mirror.cache_clear()
    request.addfinalizer(mirrors.hosts_mirror.cache_clear)
    assert mirrors.upstream_of("pypi") == chosen
    assert ("mirror.test" in answered_hosts()) == ("mirror.test" in chosen)
