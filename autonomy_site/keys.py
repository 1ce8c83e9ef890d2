"""Keys that the first start makes for itself."""

import base64
import os
import tempfile
from contextlib import suppress
from pathlib import Path


def stored_key(path: Path, size: int) -> str:
    """The key in this file, made if missing. It appears whole or not at all, so processes that race agree on one."""
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(base64.urlsafe_b64encode(os.urandom(size)))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
