from dataclasses import replace
from datetime import datetime

from nightshift.schedules.slots import start_due_runs
from tenants.notifications import channels, sending
from tests.support.missions import run_due


def utc(text):
    return datetime.fromisoformat(f"{text}+00:00")


def schedule(api, text="Write the brief", **given):
    """Returns its path. It runs hourly, at auto_edit, unless told otherwise."""
    timing = {} if {"at", "cron"} & set(given) else {"repeat": "hourly"}
    return "/schedules/" + api.post("/schedules", text=text, **{"level": "auto_edit", **timing, **given})["id"]


def take_slots():
    for thread in start_due_runs():
        thread.join()


def come_to(clock, moment):
    """Move the clock, and do what a server would then."""
    clock.move_to(utc(moment))
    take_slots()
    run_due()
    for thread in sending.send_due():
        thread.join()


def fates(api, path):
    return [slot["fate"] for slot in reversed(api.all(f"{path}/slots"))]


def next_runs(api, path):
    return [moment[:16] for moment in api.get(path)["next_runs"]]


def attention(api, hours=24):
    return api.get(f"/night-shift/summary?hours={hours}")["needs_attention"]


def add_channel(api, sink, name="team"):
    with api.scope():
        new = channels.NewChannel(name=name, kind="apprise", apprise_url=f"json://{sink.host}/{name}")
        return channels.add_channel(replace(api.actor, is_administrator=True), new)
