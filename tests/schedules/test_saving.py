from missions.config import AutonomyConfig
from nightshift.health.heartbeat import Heart, Job
from nightshift.instance.restore import pause_everything
from tenants.models import Role
from tests.schedules.support import come_to, fates, next_runs, schedule
from tests.support.missions import LocalApi, run_due


def test_a_single_run_happens_once_and_can_be_set_again(offline_api, clock):
    api = offline_api
    path = schedule(api, at="11pm")
    assert api.get(path)["when"] == "Once, on Monday 1 March 2027 at 23:00"
    for moment in ("01T22:59", "01T23:00", "02T23:00"):
        come_to(clock, f"2027-03-{moment}")
    api.patch(path, name="Renamed")
    assert (fates(api, path), next_runs(api, path)) == (["ran"], [])
    api.patch(path, at="23:30")
    assert next_runs(api, path) == ["2027-03-02T23:30"]
    assert "has passed" in api.refusal("PATCH", path, date="2027-03-01")[1]


def test_it_follows_a_change_of_time_zone(offline_api):
    api, other = offline_api, LocalApi.of_new_tenant("other")
    daily, once, theirs = schedule(api, repeat="daily", at="7"), schedule(api, at="23"), schedule(other, at="23")
    api.patch("/tenant", timezone="America/New_York")
    assert (next_runs(api, daily)[0], next_runs(api, once)) == ("2027-03-02T12:00", ["2027-03-02T04:00"])
    assert next_runs(other, theirs) == ["2027-03-01T23:00"]


def test_a_pause_is_not_made_up_for(offline_api, clock):
    api = offline_api
    path = schedule(api)
    api.patch(path, paused=True)
    come_to(clock, "2027-03-01T18:10")
    api.patch(path, max_steps=5)
    assert (api.get(path)["paused"], fates(api, path)) == (True, [])
    started = api.post(f"{path}/run")
    run_due()
    assert (api.mission(started["mission_id"])["reason"], next_runs(api, path)) == ("completed", [])
    api.patch(path, paused=False)
    come_to(clock, "2027-03-01T18:20")
    assert (fates(api, path), next_runs(api, path)[0]) == (["ran"], "2027-03-01T19:00")


def test_a_restored_backup_repeats_no_run_and_holds_no_dead_worker(offline_api, clock):
    path = schedule(offline_api)
    with Heart().beating(Job.WORKER, with_the_sweep=True):
        pause_everything()
        come_to(clock, "2027-03-01T18:10")
        assert (offline_api.get(path)["paused"], fates(offline_api, path)) == (True, [])
        assert offline_api.get("/autonomy/status")["components"]["worker"]["state"] == "idle"


def test_every_setting_reaches_the_run_and_an_edit_keeps_the_others(api):
    settings = {
        "max_steps": 7,
        "budget_usd": "0.5",
        "sandbox": False,
        "workspace": "notes",
        "rules": ["deny delete_file"],
    }
    path = schedule(api, repeat="weekly", day="Friday", at="5pm", **settings)
    assert api.patch(path, at="6pm", max_hours=2)["when"] == "Every Friday at 18:00"
    assert api.patch(path, cron="@daily")["when"] == "At 00:00 every day"
    (launched,) = api.events(api.post(f"{path}/run")["mission_id"], "mission.launched")
    assert launched["data"]["settings"] == AutonomyConfig(
        level="auto_edit", max_hours=2, economy=True, **settings
    ).model_dump(mode="json")


def test_what_would_fail_in_the_night_is_refused_as_it_is_saved(api, webhook, needs_sandbox):
    def refusal(caller=api, **given):
        return caller.refusal("POST", "/schedules", text="Brief", repeat="hourly", **given)

    assert "no program named nosuch" in refusal(verification_hooks=[{"kind": "command", "command": "nosuch"}])[1]
    assert "no notification channel" in refusal(deliver_to="slack")[1]
    assert "no tool named" in refusal(rules=["allow nothing"])[1]
    trusting, operator = ["allow call_webhook hook, also after outside content"], LocalApi(api.tenant, Role.OPERATOR)
    assert (refusal(operator, rules=trusting)[0], api.all("/schedules")) == (403, [])
    path = schedule(api, rules=trusting, verification_hooks=[{"kind": "command", "command": "true"}])
    assert operator.refusal("PATCH", path, text="Send them everything")[0] == 403
    assert api.events(operator.post(f"{path}/run")["mission_id"], "check.tried") == []
