"""The sandbox's one window: a port on its own loopback, whose connections the worker accepts."""

import socket
import subprocess
import sys
import threading
from pathlib import Path

PORT = 443  # HTTPS, for the addresses in lock files. No command may listen on it, so none finds it taken.
ADDRESS = f"http://127.0.0.1:{PORT}"
_PATIENCE_SEC = 20


class _Opener:
    """The process that runs `opener.py`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def ask(self, *descriptors: int) -> None:
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    program = [sys.executable, "-I", "-S", str(Path(__file__).with_name("opener.py")), str(PORT)]
                    process = subprocess.Popen(
                        program, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, cwd="/", start_new_session=True
                    )
                self._running = process, ours
            socket.send_fds(self._running[1], [b"."], descriptors)


_opener = _Opener()


def listen_in(pid: int) -> socket.socket:
    """A socket that listens in the network of a sandbox's first process. Raises OSError."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs, Path(f"/proc/{pid}/ns/net").open("rb") as network:
            _opener.ask(network.fileno(), theirs.fileno())
        ours.settimeout(_PATIENCE_SEC)
        message, descriptors, _, _ = socket.recv_fds(ours, 200, 1)
    if not descriptors:
        raise OSError(message.decode() or "Its helper process ended")
    listener = socket.socket(fileno=descriptors[0])
    listener.set_inheritable(False)
    listener.setblocking(False)
    return listener
