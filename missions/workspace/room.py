"""Keeps a workspace, with its history and its environment, within its size, and the disk from filling.

Measuring visits every file. So one measurement grants a credit that later growth uses up, and only then is it repeated.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from missions.workspace.files import DiskFull

# Each process has a credit of its own, so this is also how far one can be wrong about another's writes.
MAX_CREDIT_BYTES = 256 * 2**20
DISK_RESERVE_BYTES = 100 * 2**20
# What the smallest file counts as, so that their number has a bound too.
BLOCK_BYTES = 4096
_SLACK_BYTES = 16 * BLOCK_BYTES  # the sandbox makes a mount point in the workspace

_DISK_IS_FULL = f"The disk has less than {DISK_RESERVE_BYTES >> 20} MB left, and the database needs those."


class Room:
    """Used under the workspace's lock."""

    def __init__(self, root: Path, history: Path, is_host_folder: bool, *environments: Path) -> None:
        self._root, self._history, self._environments = root, history, set(environments)
        self._not_counted = None if is_host_folder else 0  # what a person's own folder held before
        self._credit = self._held = 0

    def count_too(self, environment: Path) -> None:
        """That of a schedule, which its runs share."""
        if environment not in self._environments:
            self._environments.add(environment)
            self._credit = 0

    def take(self, size: int) -> None:
        """Account for bytes that are about to be written, or refuse them."""
        size = max(size, BLOCK_BYTES)
        if _free(self._root)[0] - size < DISK_RESERVE_BYTES:
            raise DiskFull(_DISK_IS_FULL)
        if not self._has(size):
            raise DiskFull(_workspace_is_full())
        self._credit -= size

    def is_full(self) -> bool:
        return _free(self._root)[0] < DISK_RESERVE_BYTES or not self._has(BLOCK_BYTES)

    def watch(self) -> Callable[[], str | None]:
        """For a command that is about to run: a quick check that says why it has to end, once it has to.

        Whatever the disk loses meanwhile uses up the credit. In a full workspace a command may delete, but not add.
        """
        self._has(BLOCK_BYTES)
        held_at_start, free = self._held, _free(self._root)

        def excess() -> str | None:
            nonlocal free
            before, free = free, _free(self._root)
            lost = max(before[0] - free[0], (before[1] - free[1]) * BLOCK_BYTES)
            if lost <= 0:
                return None
            if free[0] < DISK_RESERVE_BYTES:
                return _DISK_IS_FULL
            self._credit -= lost
            return None if self._has(0) or self._held <= held_at_start + _SLACK_BYTES else _workspace_is_full()

        return excess

    def _has(self, size: int) -> bool:
        if size > self._credit:
            files = _size_of(self._root)
            self._not_counted = files if self._not_counted is None else self._not_counted
            self._held = files - self._not_counted + _size_of(self._history)
            self._held += sum(_size_of(each, links_share=True) for each in self._environments)
            self._credit = min((settings.WORKSPACE_MB << 20) - self._held, MAX_CREDIT_BYTES + size)
        return size <= self._credit


@lru_cache(maxsize=4096)
def room_of(root: Path, history: Path, environment: Path, is_host_folder: bool) -> Room:
    return Room(root, history, is_host_folder, environment)


def _workspace_is_full() -> str:
    return (
        f"The workspace is full: with its history, its packages and /tmp it may hold {settings.WORKSPACE_MB:,} MB. "
        "Delete files, use a new workspace, or ask the administrator to raise AUTONOMY_WORKSPACE_MB."
    )


def _free(folder: Path) -> tuple[int, int]:
    """The bytes and the files that its disk still has room for."""
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize, disk.f_favail


def _size_of(top: Path, *, links_share: bool = False) -> int:
    """uv installs by hard links to its cache. With `links_share`, each counts its part of the file."""
    total, folders = 0, [str(top)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):  # a command may be removing it
                    status = entry.stat(follow_symlinks=False)
                    parts = max(status.st_nlink, 1) if links_share else 1
                    total += max(status.st_blocks * 512 // parts, BLOCK_BYTES)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
    return total
