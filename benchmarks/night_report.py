"""Times the report, search and export on a seeded journal: python benchmarks/night_report.py EVENTS DAYS

It uses a new data folder, or the empty database of DATABASE_URL. Each mission has 100 events and 40 model calls.
"""

# ruff: noqa: E402
import os
import random
import statistics
import sys
import tempfile
import time
from datetime import timedelta

os.environ.setdefault("AUTONOMY_DATA_DIR", tempfile.mkdtemp(prefix="autonomy-bench-"))
os.environ["DJANGO_SETTINGS_MODULE"] = "autonomy_site.settings"

import django

django.setup()

from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.utils import timezone

from autonomy_site.database import migrate
from journal.models import Event
from missions.config import AutonomyConfig
from missions.models import Mission, Workspace
from tenants.accounts import find_tenant, issue_token, local_actor
from tenants.db import write
from tenants.models import Charge, Member, Role
from tenants.scoping import in_tenant

TURN = ("model.replied", "action.done")
STORY = ("mission.launched", *TURN * 40, *("goal.started", "action.started") * 6, "action.failed", "card.opened")
STORY += ("goal.done", "goal.done", "goal.done", "goal.failed", "mission.finished")


def seed(tenant, events, days):
    draw, now = random.Random(1), timezone.now()
    words = [f"word{n}" for n in range(20_000)]
    workspace, settings = Workspace.objects.create(), AutonomyConfig().model_dump(mode="json")
    for number in range(events // len(STORY)):
        mission = Mission(text=f"Mission {number}", settings=settings, workspace=workspace, status="finished")
        mission.reason, own = "completed", {"tenant": tenant, "mission_id": mission.id}
        rows, charges = [], []
        for seq, kind in enumerate(STORY, 1):
            at = now - timedelta(days=days) * (1 - (number * len(STORY) + seq) / events)
            data = {"result": " ".join(draw.choices(words, k=20)), "reason": "completed", "effect": "read"}
            rows.append(Event(**own, at=at, seq=seq, kind=kind, text=f"Read notes-{number}.md", data=data))
            if kind == "model.replied":
                charges.append(Charge(**own, at=at, purpose="work", model="m", state="settled", amount=10**9))
        with write():
            mission.save()
            Event.objects.bulk_create(rows)
            Charge.objects.bulk_create(charges)


def main(events, days):
    migrate()
    tenant = find_tenant("default")
    user = User.objects.get_or_create(username="bench")[0]
    with in_tenant(tenant):
        if not Mission.objects.exists():
            Member.objects.create(user=user, role=Role.OWNER)
            seed(tenant, events, days)
            if connection.vendor != "sqlite":
                connection.cursor().execute("VACUUM ANALYZE")  # as autovacuum would have
        token = issue_token(local_actor(tenant), "bench", Role.OWNER)
        first, middle = Mission.objects.order_by("pk")[0].id, Event.objects.order_by("pk")[events // 2]
    client = Client(headers={"Authorization": f"Bearer {token}", "Host": "localhost"})
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    searches = ["", f"cursor={middle.pk}", "q=read", "q=word777", "q=absent", "q=word77*", 'q="read notes"']
    searches += ["kind=goal.failed", f"mission_id={first}", f"q=read&mission_id={first}", "q=read&kind=goal.failed"]
    searches += [f"q=read&until={middle.at.date()}", f"mission_id={first}&kind=action.done", "q=報告"]
    paths = ["/v1/night-shift", "/v1/night-shift/summary", "/v1/night-shift/narrative", "/night-shift/today/"]
    paths += ["/night-shift/", f"/v1/night-shift/summary?hours={days * 24 + 1}", "/journal/", "/journal/?q=read"]
    for path in paths + [f"/v1/journal?{search}" for search in searches]:
        walls, cpus = [], []
        for _ in range(5):
            wall, cpu = time.perf_counter(), time.process_time()
            assert client.get(path).status_code == 200, path
            walls.append(time.perf_counter() - wall)
            cpus.append(time.process_time() - cpu)
        print(
            f"{statistics.median(walls) * 1000:7.0f} ms {statistics.median(cpus) * 1000:7.0f} ms CPU  {path}",
            flush=True,
        )
    for kind in ("jsonl", "csv"):
        cpu, lines = time.process_time(), 0
        for chunk in client.get(f"/v1/journal/export?format={kind}").streaming_content:
            if (lines := lines + chunk.count(b"\n")) >= 100_000:
                break
        print(f"{lines / (time.process_time() - cpu):7.0f} events a CPU second  export as {kind}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
