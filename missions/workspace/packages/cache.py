"""Downloads, kept under the hash of their content. Only the gateway writes here, and only what matches that hash."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from django.conf import settings

from missions.workspace.packages.listing import File, Refusal
from missions.workspace.room import DISK_RESERVE_BYTES

STRONG = ("sha512", "sha384", "sha256")
ALGORITHMS = (*STRONG, "sha1", "md5")  # two files can be made to share a weak hash, so those are checked but not kept
_UNFINISHED = "unfinished-"
_ABANDONED_SEC = 2 * 3600


def _folder() -> Path:
    return Path(settings.DATA_DIR, "packages")


def _place(file: File) -> Path | None:
    is_kept = file.algorithm in STRONG and re.fullmatch(r"[0-9a-f]{64,128}", file.digest)
    return _folder() / f"{file.algorithm}-{file.digest}" if is_kept else None


def find(file: File) -> IO[bytes] | None:
    if place := _place(file):
        with suppress(FileNotFoundError):
            os.utime(place)
            return place.open("rb")
    return None


def store(file: File, chunks: Iterable[bytes]) -> IO[bytes]:
    """The whole file, once it is known to be the one that the listing named."""
    _folder().mkdir(mode=0o700, exist_ok=True)
    digest = hashlib.new(file.algorithm or "sha256", usedforsecurity=False)
    with tempfile.NamedTemporaryFile(dir=_folder(), prefix=_UNFINISHED) as draft:
        for chunk in chunks:
            if shutil.disk_usage(_folder()).free < DISK_RESERVE_BYTES:
                raise Refusal(507, "The disk has no room for the download.")
            digest.update(chunk)
            draft.write(chunk)
        if file.digest and digest.hexdigest() != file.digest:
            raise Refusal(502, "A file does not have the hash that the registry lists for it, so it was thrown away.")
        draft.flush()
        if place := _place(file):
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                place.hardlink_to(draft.name)
        return Path(draft.name).open("rb")


def trim() -> None:
    """Drop what was used longest ago, until the rest fits."""
    files, left = [], settings.PACKAGE_CACHE_MB << 20
    with os.scandir(_folder()) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                status = entry.stat()
                if not entry.name.startswith(_UNFINISHED):
                    files.append((status.st_mtime_ns, status.st_blocks * 512, entry.path))
                elif status.st_mtime < time.time() - _ABANDONED_SEC:
                    Path(entry.path).unlink()
    for _, size, path in sorted(files, reverse=True):
        if (left := left - size) < 0:
            Path(path).unlink(missing_ok=True)
