"""A Site whose processes are forked with the libraries already imported, so that a restart is quick."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

from tests.support.site import Site

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *("django.core.management", "django.db.models", "django.http", "django.template", "django.core.wsgi"),
        *("celery.apps.worker", "celery.apps.beat", "celery.bin.celery", "kombu.transport.redis", "psycopg"),
        *("pydantic_ai.direct", "pydantic_ai.models.anthropic", "pydantic_ai.models.openai", "genai_prices.data"),
        *("openai", "pygit2", "uvicorn.main", "cryptography.fernet", "rich.console", "tests.support.forked"),
    ]
)


def _command(arguments, environment, *outputs):
    os.environ.clear()
    os.environ.update(environment)
    sys.path += filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    for descriptor, output in enumerate(outputs, 1):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), descriptor)
    sys.argv = ["autonomy", *arguments]

    from autonomy_site.cli import main

    main()


class Forked(_context.Process):
    """As much of Popen as Site needs."""

    def poll(self):
        return self.exitcode

    def wait(self, timeout=60):
        self.join(timeout)
        assert self.exitcode is not None, "The process does not end."
        return self.exitcode

    def send_signal(self, number):
        if self.exitcode is None:
            os.kill(self.pid, number)


class ForkedSite(Site):
    skips_first_migration = True

    def run(self, *arguments):
        with tempfile.TemporaryDirectory() as folder:
            outputs = Path(folder, "out"), Path(folder, "errors")
            code = self._fork(arguments, outputs).wait(120)
            return CompletedProcess(arguments, code, *(output.read_text() for output in outputs))

    def start(self, *arguments):
        return self._fork(arguments, [self.folder / "log.txt"] * 2)

    def _fork(self, arguments, outputs):
        self.ready_for(arguments[0])
        for output in outputs:
            output.touch()
        process = Forked(target=_command, args=([*map(str, arguments)], self.environment, *outputs))
        process.start()
        self.processes.append(process)
        return process
