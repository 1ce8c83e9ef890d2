"""Takes what agents wrote out of a file, and leaves what people did."""

import stat
from itertools import groupby

from missions.workspace.recorder import Recorder
from missions.workspace.versions import ABSENT, Conflict, Contents, Version, VersionChange, joined

_PLAIN = stat.S_IFREG | 0o644


def without_agents(recorder: Recorder, path: str, present: bytes | None) -> bytes | None:
    contents, index = recorder.contents, recorder.index
    # A command's change is noted twice if it was also recorded as an action's.
    changes = [each for each, _ in groupby(VersionChange(*map(_plain, both)) for both in index.changes_of(path))]
    if any(scope is None or path in scope for _, scope in index.under_way()):
        version = _plain(index.known(path)[0])  # what is there now may be that action's
    elif changes:
        version = ABSENT if present is None else Version(_PLAIN, contents.add(present))
    else:
        return present
    for old, new in reversed(joined(changes)):
        try:
            version = contents.apply(VersionChange(new, old), version)
        except Conflict:
            version = _without_added_lines(contents, version, changes)
    return None if version == ABSENT else contents.read(version)


def _plain(version: Version) -> Version:
    return Version(_PLAIN, version.blob) if stat.S_ISREG(version.mode) and version.kept else ABSENT


def _without_added_lines(contents: Contents, version: Version, changes: list[VersionChange]) -> Version:
    """A person has since edited the same place. That does not make the agent's lines theirs."""
    added: set[bytes] = set()
    for change in changes:
        before, after = ({line.strip() for line in contents.read(side).splitlines()} for side in change)
        added |= after - before - {b""}
    kept = b"".join(line for line in contents.read(version).splitlines(keepends=True) if line.strip() not in added)
    return Version(_PLAIN, contents.add(kept)) if kept.strip() else ABSENT
