"""Celery carries only hints, and no hint names a mission.

Each one means "take whichever is next", so a tenant's place never depends on the order of the queue.
"""

from typing import Any

from celery import Celery, signals
from django.conf import settings

from foundation.db import return_connection
from missions.loop.advance import advance
from missions.loop.worker.lease import this_process
from missions.loop.worker.sweep import sweep

HINTS_PER_SWEEP = 64
HINT_LIFE_SEC = 10

app = Celery("autonomy", broker=settings.REDIS_URL, fixups=[])
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 5, "max_retries": 0},
    worker_hijack_root_logger=False,
    worker_enable_remote_control=False,
    beat_scheduler="celery.beat:Scheduler",  # keeps no file, so that several can run
    beat_schedule={"sweep": {"task": "sweep", "schedule": 1.0}},
)


@app.task(name="advance_next", expires=HINT_LIFE_SEC)
def advance_next() -> None:
    try:
        # It sweeps too: while every thread is busy here, the scheduler's messages wait, and so would the chores.
        while not this_process.draining and any(advance(mission_id) for mission_id in sweep(HINTS_PER_SWEEP)):
            pass
    finally:
        return_connection()


@app.task(name="sweep", expires=HINT_LIFE_SEC)
def sweep_and_hint() -> None:
    try:
        due = sweep(HINTS_PER_SWEEP)
    finally:
        return_connection()
    for _ in due:
        advance_next.apply_async()


@signals.worker_init.connect
def _count_threads(sender: Any, **_: object) -> None:
    this_process.threads = sender.concurrency


@signals.worker_shutting_down.connect
def _drain(**_: object) -> None:
    this_process.shut_down()
