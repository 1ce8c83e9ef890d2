"""What a clone holds that its first commit lacks. Changes, the patch and the branch are all made from this.

It comes from the history and never from the folder, so nothing gets into a branch without having been recorded and
shown. It is the agent's files and the attached ones, and any tracked file that someone else was seen to edit.
"""

import stat
from collections.abc import Iterator

import pygit2
from pygit2.enums import FileMode

from missions.workspace.files import MAX_FILE_BYTES, ancestors
from missions.workspace.git_rules import GitRules
from missions.workspace.index import Mark
from missions.workspace.patch import NetChange, net_changes
from missions.workspace.recorder import Recorder
from missions.workspace.repository import open_repository
from missions.workspace.versions import ABSENT, NOT_KEPT, Conflict, Version, VersionChange, git_mode, joined

Files = dict[str, Version]


class Work:
    def __init__(self, recorder: Recorder, base: str) -> None:
        self.contents, self.index = recorder.contents, recorder.index
        self.repository = open_repository(recorder.folder.root)
        self.base = self.repository[base].peel(pygit2.Commit)
        self._tree = self.base.tree
        self._rules = GitRules(recorder.folder, self.contents.git_dir)
        self._old_environments = self.index.environments(once_recorded=True)

    def ignores(self, path: str) -> bool:
        is_ignored = not self._old_environments.isdisjoint(ancestors(path)) or self._rules.matches(path)
        return is_ignored and self._tracked(path) is None

    def files(self) -> Files:
        """As they were last recorded. A deleted one is ABSENT."""
        touched = self.index.touched()
        paths = [path for path in sorted(touched) if (touched[path] and not self.ignores(path)) or self._tracked(path)]
        return {path: _file(self.index.known(path)[0]) for path in paths}

    def changes(self) -> list[NetChange]:
        """Against the first commit, in the form that git stores."""
        by_agent = {each.path: each.change for each in net_changes(self.contents, self.index.in_effect())}
        found = []
        for path, version in self.files().items():
            old, new = self._original(path), self.as_stored(path, version)
            if old != new:
                own = by_agent.get(path)
                is_agents = own and own.new == version and self.as_stored(path, own.old) == old
                found.append(NetChange(path, VersionChange(old, new), mixed=not is_agents))
        return found

    def stages(self, after: float = 0) -> Iterator[tuple[Mark, Files]]:
        """The agent's commits after a time, each without what has been undone since. One with nothing else is gone."""
        latest, unmergeable, last_change = self.files(), set(), 0
        for mark in self.index.marks():
            is_undone = self.index.is_undone_between(last_change, mark.last_change)
            last_change = mark.last_change
            if is_undone or mark.made_at <= after:
                continue
            files = {path: version for path, version in mark.files.items() if path in latest}
            for path, undone in self.index.undone_since(mark).items():
                try:
                    for old, new in reversed(joined(undone.changes)) if path in files else ():
                        files[path] = self.contents.apply(VersionChange(_file(new), _file(old)), files[path])
                except Conflict:
                    unmergeable.add(path)
            yield mark, files | {path: latest[path] for path in unmergeable}

    def as_stored(self, path: str, version: Version) -> Version:
        """The checkout may have converted line endings. This converts them back, as `git add` would."""
        if not version.blob:
            return ABSENT
        blob, tracked = version.blob, self._tracked(path)
        may_differ = version.kept and stat.S_ISREG(version.mode) and not (tracked and str(tracked.id) == blob)
        if may_differ and (convert := self._rules.conversion(path)):
            blob = self.contents.add(convert(self.contents.read(version)), version)
        return Version(git_mode(version), blob)

    def _original(self, path: str) -> Version:
        if (tracked := self._tracked(path)) is None:
            return ABSENT
        blob = str(tracked.id)
        if not self.contents.has(blob):
            is_small = self.repository.odb.read_header(blob)[1] <= MAX_FILE_BYTES
            blob = self.contents.add(tracked.data) if is_small else NOT_KEPT
        return Version(git_mode(Version(tracked.filemode, blob)), blob)

    def _tracked(self, path: str) -> pygit2.Blob | None:
        try:
            entry = self._tree[path]
        except KeyError:
            return None
        return entry if isinstance(entry, pygit2.Blob) and entry.filemode != FileMode.COMMIT else None


def _file(version: Version) -> Version:
    return version if version.blob else ABSENT
