"""A running installation, and the faults that are done to it. Each returns once what it broke is started again."""

import errno
import os
import signal
import time
from contextlib import suppress

import redis

from tests.support.loopback import eventually, free_port

LEASE_SEC = 2
QUEUE = "celery"


class Service:
    def __init__(self, site, *arguments):
        self.site, self.arguments = site, arguments
        self.start()

    def start(self):
        self.process = self.site.start(*self.arguments)

    def end(self, how):
        self.process.send_signal(how)
        self.process.wait()
        self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        time.sleep(LEASE_SEC + 1.5)
        self.process.send_signal(signal.SIGCONT)


class Embedded:
    """Two `autonomy up` on one SQLite file, so that one can take over from the other."""

    def __init__(self, site, disk, person_of, chance):
        self.site, self.disk, self.chance = site, disk, chance
        self.urls, self.web = [], []
        for port in (free_port(), free_port()):
            self.urls.append(f"http://127.0.0.1:{port}")
            self.web.append(Service(site, "up", "--port", port))
        self.workers, self.services = self.web, [*self.web]
        self.person = person_of(self.urls)

    def faults(self):
        """Each kind, and how often it comes in a round."""
        return {
            self.killed_worker: 6,
            self.terminated_worker: 2,
            self.frozen_worker: 3,
            self.full_disk: 2,
            self.doubled_requests: 1,
            self.dropped_model_reply: 1,
            self.dropped_webhook_answer: 1,
        }

    def revive(self):
        """As a supervisor would: a process that starts while its database is down exits."""
        for service in self.services:
            if service.process.poll() is not None:
                service.start()

    def killed_worker(self):
        self.chance.choice(self.workers).end(signal.SIGKILL)

    def terminated_worker(self):
        self.chance.choice(self.workers).end(signal.SIGTERM)

    def frozen_worker(self):
        self.chance.choice(self.workers).freeze()

    def full_disk(self):
        filler, status = self.disk / "filler", os.statvfs(self.disk)
        with filler.open("ab", buffering=0) as file:
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), 0, status.f_bavail * status.f_frsize - 2**20)
            full_until = None
            while not full_until or time.monotonic() < full_until:
                try:
                    file.write(bytes(4096))
                except OSError as error:
                    assert error.errno == errno.ENOSPC
                    full_until = full_until or time.monotonic() + 1
                    time.sleep(0.01)
        filler.unlink()

    def doubled_requests(self):
        self.person.doubles += 3

    def dropped_model_reply(self):
        self.person.model.drops += 1

    def dropped_webhook_answer(self):
        self.person.sink.drops += 1


class Cluster(Embedded):
    """Two each of `up`, `worker` and `scheduler`, on PostgreSQL and Redis."""

    def __init__(self, *given, postgres, broker):
        super().__init__(*given)
        self.postgres, self.broker = postgres, broker
        self.workers = [Service(self.site, "worker", "--concurrency", 6) for _ in range(2)]
        self.schedulers = [Service(self.site, "scheduler") for _ in range(2)]
        self.services += self.workers + self.schedulers

    def faults(self):
        return super().faults() | {
            self.killed_web: 2,
            self.killed_scheduler: 1,
            self.redis_restart: 2,
            self.postgres_restart: 2,
            self.doubled_messages: 1,
            self.dropped_messages: 1,
        }

    def revive(self):
        if self.postgres.process.poll() is not None:  # a full disk can end it
            self.postgres.start()
        super().revive()

    def killed_web(self):
        self.chance.choice(self.web).end(signal.SIGKILL)

    def killed_scheduler(self):
        self.chance.choice(self.schedulers).end(signal.SIGKILL)

    def redis_restart(self):
        self.broker.stop()
        time.sleep(0.3)
        self.broker.start()

    def postgres_restart(self):
        self.postgres.stop()
        self.postgres.start()

    def dropped_messages(self):
        self._take_messages()

    def doubled_messages(self):
        with redis.Redis.from_url(self.broker.url) as client:
            client.lpush(QUEUE, *self._take_messages() * 2)

    def _take_messages(self):
        """Competes with the workers for the queue."""
        with redis.Redis.from_url(self.broker.url) as client:
            return [eventually(lambda: client.brpop([QUEUE], 1))[1] for _ in range(3)]
