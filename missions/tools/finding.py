"""Finding files, and lines in them. Whatever is skipped or cut, the result says."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from missions.tools import documents
from missions.tools.editing import readable
from missions.tools.paths import PathTool
from missions.tools.plain_text import Unreadable, decode
from missions.tools.registry import Context, Effect, ToolError, register
from missions.workspace import service as workspaces
from missions.workspace.files import Entry, WorkspaceError, printable
from missions.workspace.lookalikes import pattern_for
from missions.workspace.rebuildable import Rebuildable

if TYPE_CHECKING:
    from regex import Pattern

MAX_LISTED = 500
MAX_COUNTED = 20_000
MAX_MATCHES = 100
SEARCH_SECONDS = 20
EXCERPT = 300
NAMED = 5


@register
class ListFiles(PathTool):
    """List the files in the workspace, or in one folder."""

    name = "list_files"
    effect = Effect.READ
    denied_with = ("read_file",)

    path: str = ""

    def title(self) -> str:
        return f"List the files in {self.path}" if self.target() else "List the files"

    def run(self, context: Context) -> str:
        return listing(context, self.path, min(MAX_LISTED, context.result_limit // 60)) or "There are no files."


def listing(context: Context, path: str, most: int) -> str:
    """A folder's files. If there are too many, crowded subfolders are folded, so that they don't hide the rest."""
    rebuildable = workspaces.rebuildable(context.mission.workspace)
    entries = list(islice(ListFiles.walk(context, path, rebuildable), MAX_COUNTED))
    installed = rebuildable.left_out
    folded = [f"{printable(name)}/ (installed or cached, not listed)" for name in installed[:NAMED]]
    folded += [f"[{len(installed) - NAMED} more such folders.]"] * (len(installed) > NAMED)
    if len(entries) <= most:
        return "\n".join([*(f"{printable(entry.path)} ({entry.size} bytes)" for entry in entries), *folded])
    depth = len([part for part in path.split("/") if part not in ("", ".")]) + 1
    groups: dict[str, list[str]] = {}
    for entry in entries:
        groups.setdefault("/".join(entry.path.split("/")[:depth]), []).append(printable(entry.path))
    lines = [
        line
        for name, paths in groups.items()
        for line in (paths if len(paths) <= most // 5 else [f"{printable(name)}/ ({len(paths)} files)"])
    ]
    total = f"{len(entries):,}{' or more' * (len(entries) == MAX_COUNTED)}"
    return "\n".join(
        [*lines[:most], *folded, f"[Not all {total} files are shown. List one folder, or search by glob.]"]
    )


@dataclass
class _Found:
    room: int
    lines: list[str] = field(default_factory=list)
    passed_over: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # paths, by why

    def take(self, line: str) -> bool:
        self.room -= len(line.encode()) + 1
        if fits := self.room > 0 and len(self.lines) < MAX_MATCHES:
            self.lines.append(line)
        return fits

    def notes(self) -> Iterator[str]:
        for why, paths in self.passed_over.items():
            if paths:
                names = ", ".join(printable(path)[-80:] for path in paths[:NAMED])
                yield f"[{why}: {names}{f' and {len(paths) - NAMED:,} more' * (len(paths) > NAMED)}.]"


@register
class SearchFiles(PathTool):
    """Find lines in files and documents, in any letter case. `glob`, such as *.py, picks the files; alone, it
    finds them by name."""

    name = "search_files"
    effect = Effect.READ
    denied_with = ("read_file",)

    query: str = ""
    path: str = ""
    regex: bool = False
    glob: str = ""

    @model_validator(mode="after")
    def _has_something_to_find(self) -> Self:
        if not (self.query or self.glob):
            raise ValueError("Give `query`, `glob` or both.")
        return self

    def title(self) -> str:
        return f"Search the files for “{self.query[:80]}”" if self.query else f"Find the files {self.glob[:80]}"

    def run(self, context: Context) -> str:
        found = _Found(max(context.result_limit - 1500, context.result_limit // 2))
        pattern, give_up_at = self._pattern(), time.monotonic() + SEARCH_SECONDS
        stop, rebuildable = "", workspaces.rebuildable(context.mission.workspace)
        for entry in self._files(context, rebuildable):
            try:
                lines = _matches(context, entry.path, pattern, give_up_at, found) if pattern else _named(entry)
                if not all(map(found.take, lines)):
                    stop = "There are more matches"
            except TimeoutError:
                stop = f"The search was stopped after {SEARCH_SECONDS} seconds"
            if stop:
                stop = f"[{stop}, from {printable(entry.path)} on. Narrow it with `path` or `glob`.]"
                break
        found.passed_over["Installed or cached, so searched only as `path`"] = rebuildable.left_out
        return "\n".join(filter(None, [*(found.lines or [self._nothing() * (not stop)]), stop, *found.notes()]))

    def _pattern(self) -> "Pattern[str] | None":
        import regex

        try:
            wanted = self.query if self.regex else pattern_for(self.query)
            return regex.compile(wanted, regex.IGNORECASE | regex.FULLCASE | regex.MULTILINE) if wanted else None
        except (regex.error, RecursionError) as error:
            raise ToolError(f"The query is not a regular expression: {error}.") from None

    def _files(self, context: Context, rebuildable: Rebuildable) -> Iterator[Entry]:
        from wcmatch import glob

        entries = self.walk(context, self.path, rebuildable)
        if not self.glob:
            return entries
        flags = glob.GLOBSTAR | glob.BRACE | glob.MATCHBASE | glob.DOTGLOB | glob.IGNORECASE | glob.NEGATE
        wanted = glob.compile(self.glob.removeprefix("./"), flags=flags | glob.NEGATEALL)
        top = f"{self.target()}/"
        return (each for each in entries if wanted.match(each.path) or wanted.match(each.path.removeprefix(top)))

    def _nothing(self) -> str:
        may_be_regex = not self.regex and any(sign in self.query for sign in "\\|*+?^$[")
        return "Nothing matches." + " The query was taken as plain text: set `regex` for a pattern." * may_be_regex


def _named(entry: Entry) -> Iterator[str]:
    yield f"{printable(entry.path)} ({entry.size} bytes)"


def _matches(context: Context, path: str, pattern: "Pattern[str]", give_up_at: float, found: _Found) -> Iterator[str]:
    def seconds_left() -> float:
        if context.cancelled() or (left := give_up_at - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    text = _text_of(context, path, found, lambda: context.cancelled() or time.monotonic() > give_up_at)
    if not pattern.search(text, concurrent=True, timeout=seconds_left()):
        return
    text, position, number, counted_to = context.masked(readable(text)), 0, 1, 0
    while position < len(text) and (match := pattern.search(text, position, concurrent=True, timeout=seconds_left())):
        start = text.rfind("\n", 0, match.start()) + 1
        end = text.find("\n", match.start()) % (len(text) + 1)
        number, counted_to, position = number + text.count("\n", counted_to, start), start, end + 1
        first = start if end - start <= EXCERPT else max(start, match.start() - EXCERPT // 3)
        last = min(end, first + EXCERPT)
        cut = f" [cut; read on with offset={first}]" * (last - first < end - start)
        yield f"{printable(path)}:{number}: {'…' * (first > start)}{text[first:last]}{'…' * (last < end)}{cut}"


def _text_of(context: Context, path: str, found: _Found, cancelled: Callable[[], bool]) -> str:
    try:
        content = context.folder.read(path)
        if documents.is_document(path, content):
            if documents.scanned_pages(path, content, cancelled):
                found.passed_over["Scanned pages were not searched, in"].append(path)
            return documents.to_text(path, content, cancelled)
        file = decode(content)
    except (Unreadable, WorkspaceError):
        found.passed_over["Not text or too large, so not searched"].append(path)
        return ""
    if file.is_guess:
        found.passed_over["Searched in a guessed encoding"].append(path)
    return file.text
