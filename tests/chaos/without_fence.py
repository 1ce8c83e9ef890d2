"""Shows that the checks can fail: runs the chaos on a copy of the tree in which a worker never loses its lease."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
BREAKS = {
    "missions/loop/worker/run.py": (" or found[0][0] != self.lease.fence or not self.mission.leased:", ":"),
    "missions/loop/worker/lease.py": ("return self.ended or now > self.renewed_at + settings.LEASE_SEC or ", "return "),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(ROOT, Path(folder, "tree"), ignore=shutil.ignore_patterns(".*", "__pycache__"))
        for name, (sound, broken) in BREAKS.items():
            source = (copy / name).read_text()
            assert sound in source, f"The fence is no longer where it was in {name}."
            (copy / name).write_text(source.replace(sound, broken))
        command = [sys.executable, "-m", "tests.chaos", "cluster", "--only=frozen_worker", "--faults=20", *sys.argv[1:]]
        ran = subprocess.run(command, cwd=copy, stdout=subprocess.PIPE, text=True)
    print(ran.stdout)
    if not (ran.returncode and '"violations"' in ran.stdout):
        sys.exit("The checks did not catch the broken fence.")
    print("The checks caught the broken fence.")
