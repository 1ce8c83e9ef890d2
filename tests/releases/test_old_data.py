import json
import tarfile
from contextlib import closing

import pytest

from tests.releases.record import HERE, MODEL_KEY, answers
from tests.support.api import Api
from tests.support.loopback import eventually
from tests.support.missions import outcome
from tests.support.model import ScriptedModel
from tests.support.site import Site


def as_known_then(now, then):
    """Today's answer without the fields that were added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_known_then(now.get(key), value) for key, value in then.items()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_known_then, now, then))
    return now


@pytest.mark.parametrize(("release", "protocol"), [("0.1.0", "messages")])
def test_a_releases_data_folder_opens_whole_and_its_work_goes_on(release, protocol, tmp_path):
    recorded = json.loads((HERE / f"{release}.json").read_text())
    with tarfile.open(HERE / f"{release}.tar.xz") as archive:
        archive.extractall(tmp_path / "data", filter="data")
    with ScriptedModel(protocol=protocol) as model, closing(Site(tmp_path, AUTONOMY_PRIVATE_HOSTS=model.host)) as site:
        site.up()
        api, then = Api(f"aut_{recorded['token']}", site.url), recorded["answers"]
        now = answers(api)
        now["/journal"] = now["/journal"][-len(then["/journal"]) :]  # it has since noted the time that it was down
        assert as_known_then(now, then) == then

        missions = {mission["text"]: mission["id"] for mission in now["/missions"]}
        assert api.post(f"/missions/{missions['Finished']}/undo")["changed"] == ["report.md"]
        assert api.get("/journal?q=report")["items"]
        assert {each["mission_title"] for each in api.all("/journal?mission=finish")} == {"Finished"}
        assert api.all("/journal?q=finished+wrote&kind=goal.done")[0]["mission_id"] == missions["Finished"]
        eventually(lambda: any(each["deliverables"] for each in api.all("/journal?q=finished+report.md")))

        # Only a key that can still be decrypted is recognised.
        assert MODEL_KEY not in api.post("/missions", text=MODEL_KEY, start=False)["text"]

        api.use(model)
        api.decide(api.card(), "approve")
        assert outcome(api.settled(missions["Waiting"])) == ("finished", "completed")
        replies = [each for each in model.asked("work")[0].messages if each["role"] == "assistant"]
        assert [each["tool_calls"][0]["function"]["name"] for each in replies] == ["list_files", "write_file"]
        assert now["/schedules"][0]["economy"] is False
        assert model.asked("work")[0].results[-1] == "Wrote report.md (7 bytes)."
        assert model.broken_rules == []
