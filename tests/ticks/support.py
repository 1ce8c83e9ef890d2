from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from journal.models import Event
from nightshift.ticks.tick import start_due_ticks
from tests.support.model import say


def configure(api, **changes):
    api.put("/autonomy/config", **api.get("/autonomy/config") | changes)


def act(api, action, /, on=None, **arguments):
    """The status and the body of POST /v1/actions."""
    response = api.request("POST", "/actions", {"action": action, "arguments": arguments, "mission_id": on})
    return response.status_code, response.json()


def proposes(*calls):
    return say({"actions": [{"action": name, "arguments": given, "rationale": "It is due."} for name, given in calls]})


def post(text, hive="log"):
    return "post_to_hive", {"hive": hive, "text": text}


def claim(mission_id):
    return "claim_mission", {"mission_id": mission_id}


def posts(api, hive="log"):
    return [each["text"] for each in reversed(api.all(f"/hives/{hive}/posts"))]


def write_to(api, text, hive="log"):
    api.request("POST", "/hives", {"name": hive})
    api.post(f"/hives/{hive}/posts", text=text)


def sweep_ticks():
    """What the sweep does, and then wait for the ticks that it began. Returns their number."""
    threads = start_due_ticks()
    for thread in threads:
        thread.join()
    return len(threads)


def kinds(api, prefix=""):
    with api.scope():
        return list(Event.objects.filter(kind__startswith=prefix).order_by("pk").values_list("kind", flat=True))


def at_once(*jobs):
    def run(job):
        try:
            return job()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(run, jobs))
