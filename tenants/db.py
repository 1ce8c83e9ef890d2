"""The ids of public rows. Released migrations import this by its name, so it stays here."""

import secrets
import time


def new_id() -> str:
    """A unique id that sorts by the time it was made."""
    return f"{time.time_ns() // 1000:013x}{secrets.token_hex(5)}"
