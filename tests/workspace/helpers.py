import os
import subprocess
from contextlib import contextmanager

from missions.workspace.history import History


def git(folder, *arguments, stdin=None):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", folder, *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).strip()


def state(root):
    """Each file's bytes and mode and each link's target, read without the code under test."""
    found = {}
    for path in root.rglob("*"):
        name = path.relative_to(root)
        if path.is_symlink():
            found[str(name)] = path.readlink()
        elif path.is_file() and ".git" not in name.parts:
            found[str(name)] = (path.read_bytes(), path.stat().st_mode & 0o777)
    return found


def put(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


class Workspace:
    def __init__(self, base):
        self.root = base / "root"
        self.root.mkdir()
        self.git_dir = base / "shadow.git"

    @property
    def history(self):
        """A new one each time, so every test also shows that nothing is lost in a restart."""
        return History(self.root, self.git_dir)

    @contextmanager
    def action(self, action_id, paths=None):
        self.history.begin(action_id, paths)
        yield
        self.history.commit(action_id, paths)

    def agent_writes(self, action_id, files):
        with self.action(action_id, list(files)):
            put(self.root, files)
