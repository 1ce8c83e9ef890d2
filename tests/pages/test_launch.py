import lxml.html
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from missions.config import AutonomyConfig
from missions.workspace import sandbox
from tests.schedules.support import add_channel

# A value other than its default for each setting. A new setting needs one here only if it has no plain field.
TYPED = {
    "enabled": "false", "max_steps": "7", "max_iterations": "9", "budget_usd": "$1,50", "max_hours": "0,5",
    "level": "auto_edit", "mode": "iterative", "completion_promise": "DONE", "clear_context": "true",
    "doom_loop_threshold": "4", "auto_escalate": "false", "observe": "true", "track_changes": "false",
    "snapshot": "true", "sandbox.timeout_sec": "60", "sandbox.memory_mb": "512", "workspace": "Night Work",
    "approval_hours": "2", "deliver_to": "team", "economy": "true",
}  # fmt: skip
RULES = {
    "rule-a-kind": "allow", "rule-a-tool": "write_file", "rule-a-target": "docs/",
    "rule-b-kind": "deny", "rule-b-tool": "fetch_url", "rule-c-kind": "allow", "rule-c-tool": "",
}  # fmt: skip
CHECKS = {
    "check-a-kind": "file", "check-a-path": "out.md", "check-a-contains": "ok", "check-a-when": "goal",
    "check-b-kind": "rubric", "check-b-criteria": "It is clear", "check-c-kind": "file", "check-c-path": "",
}  # fmt: skip


def filled(response):
    """What a browser would send for the launch form as it stands."""
    return dict(lxml.html.fromstring(response.text).get_element_by_id("launch").form_values())


def test_every_setting_has_a_field(api, sink, signed_in):
    add_channel(api, sink)
    form = lxml.html.fromstring(signed_in().get("/launch/").text).get_element_by_id("launch")
    names = {name.partition(".")[0] for name in form.inputs.keys()}  # noqa: SIM118
    assert set(AutonomyConfig.model_fields) - names == {"verification_hooks", "rules"}  # these two are rows
    assert "until" in names


def test_what_is_typed_becomes_the_settings_and_run_again_repeats_them(api, sink, signed_in):
    add_channel(api, sink)
    client = signed_in()
    client.post("/launch/", filled(client.get("/launch/")) | TYPED | CHECKS | RULES | {"text": "One\r\nTwo"})
    (first,) = api.all("/missions")
    defaults = AutonomyConfig().model_dump(mode="json")
    changed = {name for name, value in first["settings"].items() if value != defaults[name]}
    assert changed == {name.partition(".")[0] for name in TYPED} | {"verification_hooks", "rules"}
    assert [(rule["kind"], rule["tool"]) for rule in first["settings"]["rules"]] == [
        ("allow", "write_file"),
        ("deny", "fetch_url"),
    ]
    assert (first["text"], first["budget_usd"]) == ("One\nTwo", "1.50")
    assert [hook["kind"] for hook in first["settings"]["verification_hooks"]] == ["file", "rubric"]
    again = f"/launch/?again={first['id']}"
    client.post(again, filled(client.get(again)))
    assert [mission["settings"] for mission in api.all("/missions")] == [first["settings"]] * 2


def test_a_double_submit_launches_once_and_run_again_brings_the_files(api, signed_in):
    client = signed_in("operator")
    form = filled(client.get("/launch/")) | {"text": "Read it", "start": "false", "sandbox:on": "false"}
    urls = {client.post("/launch/", form | {"files": SimpleUploadedFile("a.txt", b"hi")}).url for _ in range(2)}
    (first,) = api.all("/missions")
    assert urls == {f"/missions/{first['id']}/"}
    assert (first["status"], first["level"], first["max_steps"]) == ("backlog", "full_auto", 12)
    assert first["settings"]["sandbox"] is False
    again = f"/launch/?again={first['id']}"
    second = client.post(again, filled(client.get(again))).url.split("/")[2]
    assert second != first["id"] and api.file(second, "a.txt") == b"hi"


def test_the_form_says_what_is_missing_and_refuses_what_could_only_fail(api, model, signed_in, monkeypatch):
    client = signed_in()
    monkeypatch.setattr(sandbox, "unavailable_reason", lambda: "Install bubblewrap.")
    assert "It can’t run commands. Install bubblewrap." in client.get("/launch/").text
    refused = client.post("/launch/", {"text": "Fix it", "until": "pytest"})
    assert 'id="id-until-error"' in refused.text and filled(refused)["until"] == "pytest"
    no_path = client.post("/launch/", {"text": "x", "check-a-kind": "file", "check-a-contains": "ok"})
    assert 'id="id-check-a-path-error"' in no_path.text
    assert "before changing a file" in client.get("/launch/outlook/?level=suggest").text
    api.use(model, input_usd_per_mtok=None, output_usd_per_mtok=None)
    unpriced = client.post("/launch/", {"text": "Fix it"})
    assert unpriced.status_code == 422 and '<a href="/settings/model/">Open the model' in unpriced.text
    assert api.all("/missions") == []


def test_an_offline_mission_is_labelled_wherever_it_shows(offline_api, signed_in):
    client, mission = signed_in(), offline_api.run(level="suggest")
    for path in ("/", "/launch/", "/missions/", f"/missions/{mission['id']}/files/", "/inbox/"):
        assert "offline brain" in client.get(path).text.lower(), path


def test_a_refused_rule_is_named_at_its_own_row(api, signed_in):
    client = signed_in()
    form = filled(client.get("/launch/")) | RULES | {"text": "Go"}
    assert 'id="id-rule-c-tool-error"' in client.post("/launch/", form | {"rule-c-target": "docs/"}).text
    assert 'id="id-rule-a-target-error"' in client.post("/launch/", form | {"rule-a-target": "../up"}).text
    assert api.all("/missions") == []


@pytest.mark.parametrize("path", ["/launch/", "/schedules/new/"])
def test_without_javascript_a_preset_keeps_what_was_typed_and_starts_nothing(api, signed_in, path):
    client = signed_in()
    typed = filled(client.get(path)) | {"text": "Half a thought", "budget_usd": "7"}
    shown = filled(client.post(path, typed | {"more": "preset ask"}))
    kept = [shown[name].strip() for name in ("text", "budget_usd", "level", "max_steps")]
    assert kept == ["Half a thought", "7", "suggest", "3"]
    assert api.get("/missions")["items"] == api.get("/schedules")["items"] == []
