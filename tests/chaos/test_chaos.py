import json
import subprocess
import sys
from pathlib import Path

import pytest
from django.conf import settings

from tests.support.services import program


# CI runs the suite on both databases, so each wire gets a run.
@pytest.mark.parametrize("protocol", ["chat" if settings.ON_POSTGRES else "messages"])
def test_one_fault_of_every_kind_breaks_no_promise(protocol):
    """On the database that the suite runs on. `make chaos` is the long run."""
    program("unshare", "util-linux")
    if settings.ON_POSTGRES:
        program("redis-server", "Redis")
    command = [sys.executable, "-m", "tests.chaos", "cluster" if settings.ON_POSTGRES else "embedded", "--faults=0"]
    command.append(f"--protocol={protocol}")
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=900)
    if "unshare: " in ran.stderr or "mount: " in ran.stderr:
        pytest.skip("needs a mount namespace, for the disk that fills up")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    report = json.loads(ran.stdout)
    assert len(report["faults"]) >= 7 and report["figures"]["webhooks received"]
