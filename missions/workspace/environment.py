"""A workspace's environment: its HOME, with a Python environment and caches, and the /tmp of each of its missions.

It lies beside the workspace and outside its history. Commands get only `home` and their `tmp`, and can put a link
anywhere in those, so nothing here writes into them: what is made is made beside them, and moved in.
"""

import os
import stat
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from missions.workspace import programs
from missions.workspace.erasing import remove
from missions.workspace.files import Folder
from missions.workspace.models import Workspace, environment_folder

HOME = "/home/agent"
VENV = f"{HOME}/.venv"
OUR_PIP = "/run/autonomy/python"
SOURCE = "installed packages"

# The host's own would run on the host's Python, and miss what is installed here.
_PYTEST = f"#!{VENV}/bin/python\nimport sys\nfrom pytest import console_main\nsys.exit(console_main())\n"


@dataclass(frozen=True)
class Environment:
    folder: Path
    tmp: Path
    is_a_schedules: bool

    @classmethod
    def of(cls, workspace: Workspace, mission_id: str, schedule_id: str) -> "Environment":
        """Where each run of a schedule has a workspace of its own, the environment is the schedule's."""
        is_a_schedules = bool(schedule_id) and not (workspace.name or workspace.host_folder)
        folder = environment_folder(schedule_id) if is_a_schedules else workspace.environment_folder
        return cls(folder, workspace.environment_folder / "tmp" / mission_id, is_a_schedules)

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def node_modules(self) -> Path:
        return self.folder / "node_modules"

    @property
    def outside(self) -> str:
        """The source of taint that it holds, if any."""
        return SOURCE if (self.folder / "has-packages").exists() else ""

    def note_outside_content(self) -> None:
        (self.folder / "has-packages").touch()

    def prepare(self, *, with_python: bool) -> None:
        environment_folder().mkdir(mode=0o700, exist_ok=True)
        for folder in (self.home, self.tmp):
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):  # a command took its own rights away
                folder.chmod(0o700)
        if with_python and (python := programs.python()):
            made_from, venv = self.folder / "made-from", self.home / ".venv"
            wanted = "\n".join([python.program, python.name, *python.sites])
            if not (os.path.lexists(venv) and made_from.exists() and made_from.read_text() == wanted):
                self._make_venv(python, venv)
                made_from.write_text(wanted)

    def keep_node_modules(self, root: Path) -> None:
        """For the schedule's next clone. Node.js also looks in the folder above a project, where this copy is shown."""
        remove(self.node_modules)
        if (status := Folder(root).status("node_modules")) and stat.S_ISDIR(status.st_mode):
            draft = self.folder / "node_modules.new"
            remove(draft)
            copy = [
                "cp",
                "--archive",
                "--reflink=auto",
                "--no-target-directory",
                "--",
                f"{root}/node_modules",
                str(draft),
            ]
            if subprocess.run(copy, capture_output=True, check=False).returncode == 0:
                with suppress(OSError):  # another run was quicker
                    draft.rename(self.node_modules)
            remove(draft)

    def _make_venv(self, python: programs.Python, place: Path) -> None:
        """As PEP 405 lays it out, which needs neither the host's venv module nor the time of a process."""
        draft = Path(tempfile.mkdtemp(dir=self.folder))
        scripts, packages = draft / "bin", draft / "lib" / python.name / "site-packages"
        packages.mkdir(parents=True)
        scripts.mkdir()
        (draft / "lib64").symlink_to("lib")
        for name in ("python", "python3", python.name):
            (scripts / name).symlink_to(python.program)
        (draft / "pyvenv.cfg").write_text(
            f"home = {Path(python.program).parent}\ninclude-system-site-packages = false\nversion = {python.version}\n"
        )
        # What the host's Python has stays in sight, behind what is installed. Our pip serves where it has none.
        lines = [f"import site; site.addsitedir({folder!a})" for folder in python.sites]
        (packages / "zz-host.pth").write_text("\n".join([*lines, OUR_PIP, ""]))
        if python.has_pytest:
            (scripts / "pytest").write_text(_PYTEST)
            (scripts / "pytest").chmod(0o755)
        remove(place)
        try:
            draft.rename(place)
        except OSError:  # another run of the schedule was quicker
            remove(draft)
