"""Counts for each minute of the clock. Each web process keeps its own, in memory."""

import time
from dataclasses import dataclass

from django.core.cache import cache
from django.utils.text import slugify

from foundation.errors import Throttled


@dataclass(frozen=True)
class Rate:
    what: str
    a_minute: int

    def take(self, who: str) -> None:
        self.check(who)
        self.count(who)

    def check(self, who: str) -> None:
        if cache.get(self._key(who), 0) >= self.a_minute:
            wait = 60 - int(time.time()) % 60
            raise Throttled(f"The limit for {self.what} is {self.a_minute} a minute. Try again in {wait} s.", wait)

    def count(self, who: str) -> None:
        key = self._key(who)
        if not cache.add(key, 1, timeout=120):
            cache.incr(key)

    def _key(self, who: str) -> str:
        return f"{slugify(self.what)}:{who}:{int(time.time()) // 60}"
