"""What a long-running command does for its health, from its start to its end."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from foundation.db import return_connection
from nightshift.health import status
from nightshift.health.awake import Vigil
from nightshift.health.heartbeat import Job, heart, repeating

log = logging.getLogger(__name__)

LOOK_FOR_WORK_SEC = 20


@contextmanager
def running(*jobs: Job) -> Iterator[None]:
    with heart.beating(*jobs, with_the_sweep={Job.WORKER, Job.SCHEDULER} <= set(jobs)):
        try:
            status.write_at_start()
        except OSError as error:
            log.warning("status.json could not be written: %s", error)
        return_connection()
        yield


@contextmanager
def serving() -> Iterator[None]:
    """For `autonomy up`."""
    vigil = Vigil()
    jobs = [Job.WEB] if settings.REDIS_URL else list(Job)
    with running(*jobs), repeating(LOOK_FOR_WORK_SEC, vigil.follow_work, at_end=vigil.release):
        yield
