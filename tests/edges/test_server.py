"""What only a real `autonomy up` can show."""

import http.client
import os
import re
import socket
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from pydantic import TypeAdapter, ValidationError

from foundation.values import Origin

PUBLIC = "https://autonomy.test"
API_DOC = Path(__file__).parents[2] / "docs" / "api.md"


def test_a_server_behind_a_proxy_in_a_folder_that_was_open(site):
    site.data_dir.mkdir()
    (site.data_dir / "workspaces").mkdir()
    for name in ("autonomy.sqlite3", "not-ours.txt"):
        (site.data_dir / name).touch()
    for path in (site.data_dir, *site.data_dir.iterdir()):
        path.chmod(0o755)
    site.environment["AUTONOMY_PUBLIC_URL"] = PUBLIC
    checked = site.run("check", "--deploy", "--fail-level", "WARNING")
    assert (checked.returncode, checked.stdout) == (0, "System check identified no issues (1 silenced).\n")
    site.up()  # which waits for /healthz on the bound address
    api = site.tenant()

    redirects_only_when_the_proxy_says_http(site)
    runs_the_documented_script(site, api)
    refuses_what_is_too_large_without_reading_it(site, api)

    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (site.data_dir, *site.data_dir.iterdir())}
    assert {name for name, mode in modes.items() if mode & 0o077} == {"data", "not-ours.txt"}
    (usual := site.folder / "usual.txt").touch()
    assert {path.stat().st_mode for path in site.data_dir.glob("workspaces/*/*.md")} == {usual.stat().st_mode}
    assert "Traceback" not in site.log


def redirects_only_when_the_proxy_says_http(site):
    def get(path, **headers):
        return httpx2.get(site.url + path, headers=headers, trust_env=False, verify=False)

    host = {"Host": "autonomy.test"}
    for sent in ({}, host, host | {"X-Forwarded-Proto": "https"}):
        page = get("/sign-in/", **sent)
        assert (page.status_code, "Secure" in page.headers["Set-Cookie"]) == (200, True)
        assert page.headers["Strict-Transport-Security"].startswith("max-age=")
        assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert get("/inbox/?a=1", **{"X-Forwarded-Proto": "http"}).headers["Location"] == f"{PUBLIC}/inbox/?a=1"


def runs_the_documented_script(site, api):
    script = re.search(r"```sh\n(.*?)```", API_DOC.read_text(), re.DOTALL)[1]
    variables = {"PATH": os.environ["PATH"], "URL": site.url, "TOKEN": api.token}
    ran = subprocess.run(["bash", "-ec", script], env=variables, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "Outline a talk on rain" in ran.stdout.partition("#")[2]


def refuses_what_is_too_large_without_reading_it(site, api):
    upload = f"/v1/missions/{api.launch(start=False)}/files/big.bin"
    for method, path, size, limit in (
        ("POST", "/sign-in/", 2**40, "256 MB"),
        ("PUT", upload, 101 * 2**20, "100 MB"),
        ("POST", "/v1/missions", 6 * 2**20, "5 MB"),
    ):
        connection = http.client.HTTPConnection("127.0.0.1", site.port, timeout=60)
        connection.request(method, path, headers={"Content-Length": size, "Authorization": f"Bearer {api.token}"})
        answer = connection.getresponse()  # no byte of the body was sent
        assert (answer.status, limit in answer.read().decode()) == (413, True)
        connection.close()
    assert "nested" in api.request("POST", "/missions", b"[" * 100_000).json()["detail"]
    assert "200 fields" in api.request("POST", "/missions", dict.fromkeys(range(300_000))).json()["detail"]
    with socket.create_connection(("127.0.0.1", site.port), 60) as endless, suppress(ConnectionError):
        endless.sendall(b"GET / HTTP/1.1\r\nCookie: " + b"x" * 100_000)
        assert endless.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        ("HTTPS://Autonomy.Test:443/", PUBLIC),
        ("https://bücher.test:8443", "https://xn--bcher-kva.test:8443"),
        ("http://[::1]:8000/", "http://[::1]:8000"),
    ],
)
def test_the_public_address_is_the_origin_that_a_browser_sends(typed, origin):
    assert TypeAdapter(Origin).validate_python(typed) == origin


def test_a_public_address_with_a_path_is_refused():
    with pytest.raises(ValidationError, match="no path"):
        TypeAdapter(Origin).validate_python(f"{PUBLIC}/autonomy/")
