"""What a command costs that installs nothing, by what its workspace has: python -m benchmarks.commands"""

import os
import tempfile
import time
from statistics import median

ROUNDS = 200
PACKAGES, FILES_EACH = 150, 200


def main():
    import django

    django.setup()
    from missions.config import AutonomyConfig
    from missions.workspace.environment import Environment
    from missions.workspace.models import Workspace
    from missions.workspace.running import run_command
    from tenants.models import Tenant
    from tenants.scoping import in_tenant

    def runner(*, with_environment, packages=0):
        workspace = Workspace()
        workspace.root.mkdir(parents=True)
        environment = Environment.of(workspace, "mission", "") if with_environment else None
        if packages:
            environment.prepare(with_python=True)
            (site,) = environment.home.glob(".venv/lib/*/site-packages")
            for number in range(packages):
                (folder := site / f"package{number}-1.0.dist-info").mkdir()
                for file in range(FILES_EACH):
                    (folder / str(file)).write_text("content")
        return lambda: run_command(workspace, AutonomyConfig(), "echo", environment=environment)

    with in_tenant(Tenant(pk=1)):
        loads = {
            "no environment and no gateway": runner(with_environment=False),
            "an empty environment": runner(with_environment=True),
            f"{PACKAGES * FILES_EACH:,} installed files": runner(with_environment=True, packages=PACKAGES),
        }
        seconds = {name: [] for name in loads}
        for _ in range(ROUNDS):  # by turns, so that other work on the machine weighs on each alike
            for name, run in loads.items():
                started = time.perf_counter()
                assert run().exit_code == 0
                seconds[name].append(time.perf_counter() - started)
    for name, taken in seconds.items():
        print(f"With {name}: {median(taken) * 1000:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data:
        os.environ |= {"AUTONOMY_DATA_DIR": data, "DJANGO_SETTINGS_MODULE": "autonomy_site.settings"}
        main()
