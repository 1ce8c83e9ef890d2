"""A webhook's receiver, which counts what it gets."""

import json
import threading
from dataclasses import dataclass

from tests.support.loopback import LoopbackServer


@dataclass
class Delivery:
    path: str
    headers: dict
    body: bytes

    @property
    def payload(self):
        return json.loads(self.body)


class Sink(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.received = []
        self.status, self.body, self.headers = 200, b"ok", {}
        self.hangs_up = False
        self.may_answer = threading.Event()
        self.may_answer.set()

    def handle(self, handler, body):
        self.received.append(Delivery(handler.path, {k.lower(): v for k, v in handler.headers.items()}, body))
        while not (self.may_answer.wait(0.05) or self.closed.is_set()):
            pass
        if self.hangs_up:
            handler.hang_up()
        else:
            handler.answer(self.status, self.body, "text/plain", self.headers)
