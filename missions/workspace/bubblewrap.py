"""The bubblewrap back end: what a command sees of the machine."""

import os
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from missions.workspace import command as limits
from missions.workspace.command import Command, CommandResult, Output
from missions.workspace.files import SANDBOX_ROOT, Folder, WorkspaceError
from missions.workspace.git_guard import guarded_repositories
from missions.workspace.supervisor import supervise

_ISOLATION = ["--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session"]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"]
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
_HARMLESS_ETC = [
    *("alternatives", "ld.so.*", "localtime", "timezone", "os-release", "mime.types", "protocols", "services"),
    *("fonts", "libreoffice", "terminfo", "python3*", "java", "java-*", "maven/m2.conf", "maven/logging"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf"),
]
_NETWORK_ETC = ["resolv.conf", "hosts", "nsswitch.conf", "gai.conf"]
# pip, uv and npm bring their own certificates, and would not trust a proxy or a mirror that this machine trusts.
_CERTIFICATES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"]
_NAMING_CERTIFICATES = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"]
# Caches in the workspace would count as the agent's changes, and a stale one can hide an edit made in the same second.
_NO_CACHES = {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_ADDOPTS": "-o cache_dir=/tmp/.pytest_cache"}
_PROBE_AGAIN_SEC = 30
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

Bind = tuple[Path, Path]
"""A path of the host, and where the command sees it."""


class Bubblewrap:
    def __init__(self) -> None:
        self._reason: str | None = None
        self._probed_at: float | None = None

    def unavailable_reason(self) -> str | None:
        # A failure is tried again after a while, so that following its advice needs no restart.
        if self._probed_at is None or (self._reason and time.monotonic() - self._probed_at > _PROBE_AGAIN_SEC):
            self._reason = self._probe()
            self._probed_at = time.monotonic()
        return self._reason

    def run(self, command: Command) -> CommandResult:
        output = Output()
        started = time.monotonic()
        with guarded_repositories(command, output) as read_only, ExitStack() as stack:
            options = [*_ISOLATION, "--cap-drop", "ALL", "--hostname", "sandbox"]
            options += ["--share-net"] if command.network else []
            descriptors = []
            for path, text in {**_made_up_etc(command), **command.surroundings.files}.items():
                file = stack.enter_context(os.fdopen(os.memfd_create("sandbox"), "r+b", buffering=0))
                file.write(text.encode())
                file.seek(0)
                descriptors.append(file.fileno())
                options += ["--perms", "0755" if text.startswith("#!") else "0644", "--file", str(file.fileno()), path]
            options += [*_mounts(command, read_only), *_environment(command), "--", *_limited_shell(command)]
            exit_code, ended_by = supervise(shutil.which("bwrap") or "bwrap", options, descriptors, command, output)
        return CommandResult(exit_code, output.text(), output.cut, ended_by, time.monotonic() - started)

    def _probe(self) -> str | None:
        if sys.platform != "linux":
            return (
                "Commands run under bubblewrap, which only Linux has. "
                "On macOS or Windows, run Autonomy in a Linux virtual machine (Lima or WSL 2, for example)."
            )
        if not shutil.which("bwrap"):
            return "Commands need bubblewrap. Install it, for example with `sudo apt install bubblewrap`."
        try:
            with tempfile.TemporaryDirectory() as root:
                result = self.run(Command("true", Path(root).resolve(), timeout_sec=20, memory_mb=64))
        except (WorkspaceError, OSError) as error:
            return _advice(str(error))
        return None if result.exit_code == 0 else _advice(f"A trial command failed: {result.output.strip()}.")


def _advice(failure: str) -> str:
    if "Unknown option" in failure:
        return "This bubblewrap is too old. Install version 0.8 or later."
    if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
        if any(mark.exists() for mark in _CONTAINER_MARKS):
            return (
                f"{failure} The host's AppArmor restricts user namespaces, as on Ubuntu 24.04. On the host, run "
                "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, and keep that in /etc/sysctl.d."
            )
        return (
            f"{failure} AppArmor restricts user namespaces here, as on Ubuntu 24.04. Install apparmor-profiles, then "
            "link /usr/share/apparmor/extra-profiles/bwrap-userns-restrict into /etc/apparmor.d and reload AppArmor."
        )
    return (
        f"{failure} bubblewrap needs user namespaces: check that the sysctl user.max_user_namespaces is above 0 "
        "and, in a container, that its security profile allows them."
    )


def _made_up_etc(command: Command) -> dict[str, str]:
    home = command.surroundings.variables.get("HOME", "/tmp")
    files = {
        "/etc/passwd": f"agent:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n",
        "/etc/group": f"agent:x:{os.getgid()}:\n",
    }
    hosts = "".join(f"127.0.0.1 {names}\n" for names in ("localhost sandbox", *command.surroundings.hosts))
    return files if command.network else {**files, "/etc/hosts": f"{hosts}::1 localhost\n"}


def _mounts(command: Command, read_only: list[Path]) -> list[str]:
    options = ["--proc", "/proc", "--dev", "/dev"]
    writable = command.surroundings.writable
    for scratch in ("/tmp", "/dev/shm"):
        options += [] if scratch in writable else ["--size", str(command.memory_mb << 20), "--tmpfs", scratch]
    for place, source in writable.items():
        options += ["--bind", str(source), place]
    patterns = _HARMLESS_ETC + (_NETWORK_ETC if command.network else [])
    system = [*map(Path, _SYSTEM), *(path for pattern in patterns for path in Path("/etc").glob(pattern))]
    binds = [(path.resolve(), path) for path in system if path.exists()]
    for toolchain in command.toolchains:
        source = _checked_toolchain(toolchain, command)
        for seen_at in (source, toolchain.absolute()):
            if not any(seen_at.is_relative_to(bound) for _, bound in binds):
                binds.append((source, seen_at))
                _make_mount_point(seen_at, command)
    binds += [(source, Path(place)) for place, source in command.surroundings.read_only.items()]
    for source, seen_at in binds:
        options += ["--ro-bind", str(source), str(seen_at)]
    options += ["--bind", str(command.root), SANDBOX_ROOT]
    hidden = sorted({path.resolve() for path in command.hidden if path.is_dir()})
    unreadable = [command.root / path for path in command.shielded.hidden]
    unwritable = [command.root / path for path in command.shielded.read_only]
    # A mount point can't be renamed. Without this, a command could move a hidden folder to where the next one sees it.
    pinned = {parent for path in (*hidden, *unreadable, *unwritable) for parent in path.parents}
    for parent in sorted(parent for parent in pinned if command.root in parent.parents):
        options += ["--bind", str(parent), _in_workspace(parent, command)]
    for path in (*read_only, *unwritable):
        options += ["--ro-bind", str(path), _in_workspace(path, command)]
    for path in unreadable:  # a device can't be opened there
        options += [] if path.is_dir() else ["--ro-bind", os.devnull, _in_workspace(path, command)]
    options += _masks([*hidden, *filter(Path.is_dir, unreadable)], [*binds, (command.root, Path(SANDBOX_ROOT))])
    return [*options, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", SANDBOX_ROOT]


def _make_mount_point(seen_at: Path, command: Command) -> None:
    """For a toolchain under /tmp. bubblewrap would follow a link that an earlier command has left on the way."""
    for place, source in command.surroundings.writable.items():
        if seen_at.is_relative_to(place):
            with Folder(source).parent(f"{seen_at.relative_to(place)}/any", create=True):
                pass


def _in_workspace(path: Path, command: Command) -> str:
    return str(SANDBOX_ROOT / path.relative_to(command.root))


def _checked_toolchain(toolchain: Path, command: Command) -> Path:
    source = toolchain.resolve()
    if not source.is_dir():
        raise WorkspaceError(f"The toolchain folder {toolchain} does not exist. Correct or remove it.")
    if any(source.is_relative_to(path.resolve()) for path in command.hidden):
        raise WorkspaceError(f"The toolchain folder {toolchain} is inside the data folder. Move it out.")
    if str(source) in ("/", "/etc", "/tmp", "/run", "/var") or source.parts[1] in ("proc", "dev", "sys"):
        raise WorkspaceError(f"{toolchain} would show commands too much of this machine. Name the toolchain's folder.")
    return source


def _masks(hidden: list[Path], binds: list[Bind]) -> list[str]:
    """An empty, read-only folder over each place where a hidden one would show."""
    places = {
        seen_at / path.relative_to(source)
        for path in hidden
        for source, seen_at in binds
        if path.is_relative_to(source)
    }
    outermost = [str(place) for place in sorted(places) if places.isdisjoint(place.parents)]
    return [option for place in outermost for option in ("--tmpfs", place, "--remount-ro", place)]


def search_path(toolchains: Sequence[Path]) -> str:
    """Where commands find the host's programs."""
    programs = [path / "bin" if (path / "bin").is_dir() else path for path in map(Path.absolute, toolchains)]
    return ":".join([*map(str, programs), _SYSTEM_PATH])


def _environment(command: Command) -> list[str]:
    given = command.surroundings
    path = [f"{SANDBOX_ROOT}/.venv/bin", *given.first_on_path, search_path(command.toolchains), *given.last_on_path]
    variables = {"PATH": ":".join(path), "HOME": "/tmp", "LANG": "C.UTF-8", **_NO_CACHES, **given.variables}
    if command.network and (bundle := next((name for name in _CERTIFICATES if Path(name).is_file()), None)):
        variables |= dict.fromkeys(_NAMING_CERTIFICATES, bundle)
    return ["--clearenv", *(word for name, value in variables.items() for word in ("--setenv", name, value))]


def _within_own_limit(kind: int, wanted: int) -> int:
    _, own = resource.getrlimit(kind)
    return wanted if own == resource.RLIM_INFINITY else min(own, wanted)


def _limited_shell(command: Command) -> list[str]:
    """Memory has no limit here: Node, Go and the JVM reserve far more than they use. The supervisor measures it."""
    prlimit = shutil.which("prlimit", path=_SYSTEM_PATH) or "/usr/bin/prlimit"
    shell = shutil.which("bash", path=_SYSTEM_PATH) or "/bin/sh"
    file_bytes = limits.MAX_FILE_BYTES_WHEN_FULL if command.is_full else limits.MAX_WRITTEN_FILE_BYTES
    ceilings = [
        "--core=0",
        f"--fsize={_within_own_limit(resource.RLIMIT_FSIZE, file_bytes)}",
        f"--nproc={_within_own_limit(resource.RLIMIT_NPROC, limits.MAX_PROCESSES)}",
    ]
    # If the machine runs out of memory between two measurements, the kernel is to end the command, not the server.
    first_to_go = 'echo 1000 2>/dev/null >/proc/self/oom_score_adj; exec "$@"'
    start = command.surroundings.prelude + first_to_go
    return ["/bin/sh", "-c", start, "sh", prlimit, *ceilings, "--", shell, "-c", "--", command.text]
