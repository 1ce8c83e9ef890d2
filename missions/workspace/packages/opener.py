"""A small program that opens a listening socket inside a sandbox's network, and hands it to the worker.

A process with threads can't enter another's namespaces, so the worker can't do this itself. It starts this program
once, and this forks for each sandbox. It imports nothing of Autonomy's, and ends when its worker does.
"""

import ctypes
import fcntl
import os
import signal
import socket
import sys

_OWNING_USER_NAMESPACE = 0xB701  # NS_GET_USERNS


def _listen_in(network: int, libc: ctypes.CDLL) -> socket.socket:
    for namespace in (fcntl.ioctl(network, _OWNING_USER_NAMESPACE), network):
        if libc.setns(namespace, 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    listener = socket.socket()
    listener.bind(("", int(sys.argv[1])))  # loopback is all that this network has, and it may not be up yet
    listener.listen(256)
    return listener


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    libc, requests = ctypes.CDLL(None, use_errno=True), socket.socket(fileno=0)
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        if os.fork() == 0:
            answers = socket.socket(fileno=descriptors[1])
            try:
                listener = _listen_in(descriptors[0], libc)
                socket.send_fds(answers, [b"."], [listener.fileno()])
            except OSError as error:
                answers.send(str(error.strerror).encode())
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    main()
