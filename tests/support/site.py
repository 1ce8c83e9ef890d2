"""A real installation: a data folder, and `autonomy` processes that use it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.support.api import Api
from tests.support.loopback import eventually, free_port

MANAGE = Path(__file__).parents[2] / "manage.py"


class Site:
    def __init__(self, folder, **environment):
        self.folder, self.data_dir = folder, folder / "data"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {**os.environ, "AUTONOMY_DATA_DIR": str(self.data_dir), "AUTONOMY_LEASE_SEC": "3"}
        self.environment |= environment
        self.processes = []
        self.server = None

    def run(self, *arguments, **options):
        """Run one command to its end."""
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120} | options
        return subprocess.run([sys.executable, MANAGE, *map(str, arguments)], env=self.environment, **options)

    def start(self, *arguments):
        """Start a command that keeps running. Its output goes to `log`."""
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
