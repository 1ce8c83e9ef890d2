"""Whether a request counts as sent, and that it can be given up at any point."""

import socket
import threading
from contextlib import contextmanager

import pytest

from tenants import outbound

MORE_THAN_BUFFERS_HOLD = b"x" * 2**25


@contextmanager
def listening():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        with outbound.client(host) as client:
            yield listener, lambda body: client.post(f"http://{host}/", content=body, timeout=20)


def test_a_request_that_is_given_up_before_it_leaves_is_not_sent():
    with listening() as (listener, post), outbound.attempt(20, lambda: True) as attempt:
        with pytest.raises(outbound.Cancelled):
            post(b"{}")
        with listener.accept()[0] as server:
            assert (attempt.sent, server.recv(1)) == (False, b"")


@pytest.mark.parametrize("body", [b"{}", MORE_THAN_BUFFERS_HOLD], ids=["small", "large"])
def test_stop_interrupts_a_request_to_a_server_that_reads_nothing(body):
    with (
        listening() as (_, post),
        outbound.attempt(20, lambda: attempt.sent) as attempt,
        pytest.raises(outbound.Cancelled),
    ):
        post(body)


def test_a_refusal_that_comes_before_the_body_is_read_is_heard():
    def refuse(listener):
        with listener.accept()[0] as server:
            server.recv(1000)
            server.sendall(b"HTTP/1.1 413 Too large\r\nContent-Length: 0\r\n\r\n")

    with listening() as (listener, post), outbound.attempt(20) as attempt:
        threading.Thread(target=refuse, args=[listener]).start()
        assert (post(MORE_THAN_BUFFERS_HOLD).status_code, attempt.sent) == (413, True)
