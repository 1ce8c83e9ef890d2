"""Real PostgreSQL and Redis servers, started for the tests on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.loopback import eventually, free_port


def program(name, package):
    """A program's path. Without it the test is skipped, which CI counts as a failure."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = str(debian[-1]) if debian else shutil.which(name)
    if not found:
        pytest.skip(f"needs {package}")
    return found


class Postgres:
    def __init__(self, parent=None):
        self._bin = Path(program("initdb", "PostgreSQL")).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="autonomy-postgres-", dir=parent))
        self._as_user = {}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._as_user = {"user": "nobody", "cwd": self.folder}
        self.port = free_port()
        command = [self._bin / "initdb", "-D", self.folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*command, "--no-locale"], check=True, capture_output=True, **self._as_user)
        self.start()

    def start(self):
        options = ["fsync=off", "max_connections=300", "unix_socket_directories=", "listen_addresses=127.0.0.1"]
        command = [self._bin / "postgres", "-D", self.folder, "-p", str(self.port), *(f"-c{each}" for each in options)]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as_user)
        eventually(self._answers)

    def stop(self):
        """As abruptly as it can without leaving processes behind: the next start has to recover."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"site_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis:
    def __init__(self):
        self._program = program("redis-server", "Redis")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = [self._program, "--port", str(self.port), "--bind", "127.0.0.1", "--save", "", "--appendonly", "no"]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def stop(self):
        """Its data is lost."""
        self.process.kill()
        self.process.wait()

    close = stop

    def _answers(self):
        try:
            with redis.Redis(port=self.port, host="127.0.0.1", retry=None) as client:
                return client.ping()
        except redis.ConnectionError:
            return False
