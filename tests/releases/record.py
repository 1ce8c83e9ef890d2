"""Keeps a small data folder of this version, and what its API said of it: python -m tests.releases.record

Run it once for each release. test_old_data.py opens every folder that is kept here.
"""

import json
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.support.model import ScriptedModel, call, finish, write
from tests.support.site import Site

HERE = Path(__file__).parent
MODEL_KEY = "the-recorded-tenants-key"
KEPT = ("autonomy.sqlite3", "workspaces", "snapshots", "encryption_key")
LISTS = ("/missions", "/approvals", "/connectors", "/rules", "/hives", "/schedules", "/journal")


def answers(api):
    found = {route: api.all(route) for route in LISTS}
    found["/autonomy/config"] = api.get("/autonomy/config")
    found["/tenant"] = {key: api.get("/tenant")[key] for key in ("budget_usd", "spent_usd", "timezone")}
    for mission in found["/missions"]:
        for route in (f"/missions/{mission['id']}/{part}" for part in ("events", "files", "diff")):
            found[route] = api.get(route)
    return found


def fill(api, model):
    api.use(model, api_key=MODEL_KEY)
    api.patch("/tenant", budget_usd="12.5", budget_period="total", timezone="Europe/Berlin")
    api.post("/connectors", name="hook", kind="webhook", url=f"{model.url}/hook")
    api.post("/rules", tool="write_file", target="notes/")
    api.post(f"/hives/{api.post('/hives', name='team')['id']}/posts", text="Grüße, 你好")
    api.post("/schedules", text="A weekly brief", repeat="weekly", day="monday", at="7:00", paused=True)
    model.work(call("list_files"), write("report.md", "# Rain\n"), finish("Wrote it.", files=["report.md"]))
    api.settled(api.launch("Finished", workspace="diary", verification_hooks=[{"kind": "file", "path": "report.md"}]))
    api.settled(api.launch("Waiting", level="suggest"))
    api.launch("In the backlog", start=False)


def anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        with closing(Site(Path(folder), AUTONOMY_PRIVATE_HOSTS=model.host)) as site:
            api = site.tenant()
            site.up()
            fill(api, model)
            recorded = {"token": api.token.removeprefix("aut_"), "answers": answers(api)}
            site.server.terminate()
            site.server.wait()
        with tarfile.open(HERE / f"{version('autonomy')}.tar.xz", "w:xz") as archive:
            for path in (path for name in KEPT for path in site.data_dir.glob(f"{name}*")):
                archive.add(path, path.name, filter=anonymous)
    (HERE / f"{version('autonomy')}.json").write_text(json.dumps(recorded, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
