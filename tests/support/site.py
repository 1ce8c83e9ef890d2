"""A real installation: a data folder, and `autonomy` processes that use it."""

import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

import httpx2

from tests.support.api import Api
from tests.support.loopback import eventually, free_port

MANAGE = Path(__file__).parents[2] / "manage.py"


@cache
def _migrated():
    """The database as a first start leaves it."""
    with tempfile.TemporaryDirectory() as folder:
        script = "from nightshift.instance.database import migrate; migrate()"
        environment = os.environ | {"AUTONOMY_DATA_DIR": folder, "DJANGO_SETTINGS_MODULE": "autonomy_site.settings"}
        subprocess.run([sys.executable, "-c", f"import django; django.setup(); {script}"], env=environment, check=True)
        with closing(sqlite3.connect(Path(folder, "autonomy.sqlite3"))) as database:
            return database.serialize()


class Site:
    skips_first_migration = False  # which takes most of a short test's time

    def __init__(self, folder, **environment):
        self.folder, self.data_dir = folder, folder / "data"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {**os.environ, "AUTONOMY_DATA_DIR": str(self.data_dir), "AUTONOMY_LEASE_SEC": "3"}
        self.environment |= environment
        self.processes = []
        self.server = None

    def ready_for(self, command):
        file = self.data_dir / "autonomy.sqlite3"
        migrates = command in ("up", "auto", "tenant") and "DATABASE_URL" not in self.environment
        if self.skips_first_migration and migrates and not self.data_dir.exists():
            self.data_dir.mkdir(mode=0o700)
            file.write_bytes(_migrated())

    def run(self, *arguments, **options):
        """Run one command to its end."""
        self.ready_for(arguments[0])
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120} | options
        return subprocess.run([sys.executable, MANAGE, *map(str, arguments)], env=self.environment, **options)

    def start(self, *arguments):
        """Start a command that keeps running. Its output goes to `log`."""
        self.ready_for(arguments[0])
        with (self.folder / "log.txt").open("a") as log:
            command = [sys.executable, MANAGE, *map(str, arguments)]
            process = subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def up(self, *arguments, port=None):
        process = self.start("up", "--port", port or self.port, *arguments)

        def ready():
            assert process.poll() is None, self.log
            try:
                return httpx2.get(
                    f"http://127.0.0.1:{port or self.port}/healthz", trust_env=False, verify=False
                ).is_success
            except httpx2.TransportError:
                return False

        eventually(ready, every=0.1)
        if port is None:
            self.server = process
        return process

    def kill_and_restart(self):
        self.server.kill()
        self.server.wait()
        self.up()

    def tenant(self, slug="default"):
        """An API client for a tenant's owner. The tenant is made, unless it is the default one."""
        result = self.run("tenant", "create", slug)
        assert result.returncode == 0, result.stderr
        return Api(result.stdout.split()[-1], self.url)

    @property
    def log(self):
        return (self.folder / "log.txt").read_text()

    @property
    def setup_link(self):
        return re.findall(r"http\S+/setup/\S+", self.log)[-1]

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
