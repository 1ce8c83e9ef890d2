"""The main job over HTTP, on the `autonomy` that is installed beside this Python, with its runtime packages alone."""

import importlib
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2
from websockets.sync.client import connect

CHECKOUT = Path(__file__).resolve().parents[1]
PASSWORD = "correct horse battery"


def check_package():
    import django

    import autonomy_site

    package = Path(autonomy_site.__file__).parent
    assert package.is_relative_to(sys.prefix), f"{package} is not the installed copy"
    assets = [path for name in ("templates", "static") for path in (CHECKOUT / name).rglob("*") if path.is_file()]
    missing = [path for path in assets if not (package / path.relative_to(CHECKOUT)).is_file()]
    assert not missing, f"The package lacks {missing}"
    os.environ["DJANGO_SETTINGS_MODULE"] = "autonomy_site.settings"
    django.setup()
    for name in ("autonomy_site", "nightshift", "missions", "journal", "tenants", "foundation"):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)


def wait_for(condition):
    give_up_at = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < give_up_at, "It never happened."
        time.sleep(0.2)
    return value


def main_job(command, setup_link):
    url = setup_link.partition("/setup/")[0]
    browser = httpx2.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=60)

    def post(path, **fields):
        browser.get(path).raise_for_status()
        form = fields | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        return browser.post(path, data=form).raise_for_status()

    today = post(setup_link, username="ada", password=PASSWORD)
    assets = set(re.findall(r'"(/static/[^"#]+)', today.text + browser.get("/v1/docs").text))
    assert assets
    for path in assets:
        browser.get(path).raise_for_status()
    token = subprocess.check_output([command, "tenant", "token", "default"], text=True).split()[-1]
    browser.headers["Authorization"] = f"Bearer {token}"

    cookie = {"Cookie": f"sessionid={browser.cookies['sessionid']}"}
    with connect(f"ws{url[4:]}/live/", origin=url, additional_headers=cookie, proxy=None) as socket:
        socket.recv(60)
        page = post("/launch/", text="Outline a talk on rain", level="suggest").url.path
        assert "changed" in json.loads(socket.recv(60))
    (card,) = wait_for(lambda: browser.get("/v1/approvals").json()["items"])
    post(f"/inbox/{card['id']}/", version=card["version"], decision="always")
    mission = f"/v1{page.rstrip('/')}"
    wait_for(lambda: browser.get(mission).json()["status"] == "finished")
    assert {goal["status"] for goal in browser.get(mission).json()["goals"]} == {"done"}
    assert "Outline a talk on rain" in browser.get("/night-shift/").text
    assert browser.post(f"{mission}/undo").json()["changed"]


def main():
    for name in [
        name for name in os.environ if re.match("AUTONOMY_|OPENAI_|ANTHROPIC_|DATABASE_URL|REDIS_URL|DBUS_", name)
    ]:
        del os.environ[name]
    command = Path(sys.executable).with_name("autonomy")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AUTONOMY_DATA_DIR"] = folder
        check_package()
        with subprocess.Popen([command, "up", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
            try:
                main_job(command, next(line.strip() for line in server.stdout if "/setup/" in line))
            finally:
                server.terminate()
    print(f"The installed package does the main job on Python {sys.version.split()[0]}.")


if __name__ == "__main__":
    main()
