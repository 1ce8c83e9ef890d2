"""Tools for the workspace's files."""

import hashlib
import re
import time
from functools import partial
from itertools import chain, islice

from pydantic import Field

from missions.tools.control import page
from missions.tools.images import as_image
from missions.tools.paths import PathTool
from missions.tools.plain_text import Unreadable, decode, replace_once
from missions.tools.registry import Context, Effect, Preview, Result, ToolError, register
from missions.workspace.files import MissingFile, WorkspaceError, printable

MAX_LISTED = 500
MAX_MATCHES = 100
MAX_SEARCHED_FILE_BYTES = 10 * 2**20
SEARCH_SECONDS = 20
MAX_DIFFED_BYTES = 10 * 2**20
MAX_CARD_DIFF_BYTES = 4 * 2**20
# With these, git would take a text for binary and show no line of it.
_CONTROLS = re.compile("[\0-\x07\x0e-\x1a\x1c-\x1f\x7f]")
_INSTALLED = {".venv", "site-packages", "node_modules"}


@register
class ReadFile(PathTool):
    """Read a file: text, CSV, PDF, docx, xlsx or an image. Paths are relative to the workspace."""

    name = "read_file"
    effect = Effect.READ

    offset: int = 0

    def title(self) -> str:
        return f"Read {self.path}" + f" from character {self.offset:,}" * (self.offset > 0)

    def run(self, context: Context) -> str | Result:
        from missions.tools.documents import to_text

        try:
            content = context.folder.read(self.path)
        except MissingFile as error:
            raise ToolError(str(error), advice="Use list_files to see what is there.") from None
        if image := as_image(content):
            # The digest tells a redrawn chart from the same one again, for the watch for loops too.
            about = f"{image.width} × {image.height} pixels, SHA-256 {hashlib.sha256(content).hexdigest()[:8]}"
            return Result(f"{self.path} is an image ({about}).", image=image)
        text = context.masked(to_text(self.path, content, context.cancelled))
        return page(text, self.offset, context.result_limit) or "The file is empty."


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
        return listing(context, self.path, MAX_LISTED) or "There are no files."


def listing(context: Context, path: str, most: int) -> str:
    """A folder's files. If there are too many, crowded subfolders are folded, so that they don't hide the rest."""
    entries = list(islice(ListFiles.walk(context, path), 20_000))
    if len(entries) <= most:
        return "\n".join(f"{printable(entry.path)} ({entry.size} bytes)" for entry in entries)
    depth = len([part for part in path.split("/") if part not in ("", ".")]) + 1
    groups: dict[str, list[str]] = {}
    for entry in entries:
        groups.setdefault("/".join(entry.path.split("/")[:depth]), []).append(printable(entry.path))
    lines = [
        line
        for name, paths in groups.items()
        for line in (paths if len(paths) <= most // 5 else [f"{printable(name)}/ ({len(paths)} files)"])
    ]
    return "\n".join([*lines[:most], "[Not every file is shown. List one folder to see more.]"])


@register
class SearchFiles(PathTool):
    """Find the lines of text files that hold some text, in any letter case."""

    name = "search_files"
    effect = Effect.READ
    denied_with = ("read_file",)

    query: str = Field(min_length=1)
    path: str = ""

    def title(self) -> str:
        return f"Search the files for “{self.query[:80]}”"

    def run(self, context: Context) -> str:
        wanted = self.query.casefold()
        matches: list[str] = []
        give_up_at = time.monotonic() + SEARCH_SECONDS
        # Installed packages come last, or their matches would leave no room for the project's own.
        passes = (
            (entry for entry in self.walk(context, self.path) if _INSTALLED.isdisjoint(entry.path.split("/")) == own)
            for own in (True, False)
        )
        for entry in chain.from_iterable(passes):
            if len(matches) >= MAX_MATCHES or time.monotonic() > give_up_at or context.cancelled():
                return "\n".join([*matches[:MAX_MATCHES], "[The search stopped early. Narrow it with `path`.]"])
            if entry.size > MAX_SEARCHED_FILE_BYTES:
                matches.append(f"[{printable(entry.path)} is too large to search.]")
                continue
            try:
                text = decode(context.folder.read(entry.path)).text
            except (Unreadable, WorkspaceError):
                continue
            if wanted in text.casefold():
                numbered = enumerate(context.masked(text).split("\n"), 1)
                lines = ((n, line) for n, line in numbered if wanted in line.casefold())
                matches += [f"{printable(entry.path)}:{n}: {line[:300]}" for n, line in islice(lines, MAX_MATCHES)]
        return "\n".join(matches) or "Nothing matches."


class FileChangingTool(PathTool):
    effect = Effect.WRITE

    def content_after(self, before: bytes | None) -> bytes | None:
        """What the file will hold, or None if it will be gone."""
        return None

    def changes_files(self) -> list[str]:
        return [self.target()]

    def check(self, context: Context) -> None:
        self.content_after(context.folder.read_or_none(context.folder.changeable(self.path)))

    def preview(self, context: Context) -> Preview:
        before = context.folder.read_or_none(self.path)
        state_digest = "" if before is None else hashlib.sha256(before).hexdigest()
        return Preview("diff", _diff(context, self.target(), before, self.content_after(before)), state_digest)


def _diff(context: Context, path: str, before: bytes | None, after: bytes | None) -> str:
    from missions.workspace import diffs

    try:
        if len(before or b"") > MAX_DIFFED_BYTES:
            raise Unreadable
        old, new = (_shown_lines(context, content) for content in (before, after))
    except Unreadable:
        becomes = "is deleted" if after is None else f"is replaced by {len(after):,} bytes"
        return f"{path} ({len(before or b''):,} bytes, too large to show or not text) {becomes}."
    if old == new:
        return (
            f"{path} stays as it is." if before == after else f"{path} changes only in line ends or in a masked part."
        )
    found = diffs.to_show(partial(diffs.given, old, new), len(old) + len(new), MAX_CARD_DIFF_BYTES)
    names = ("/dev/null" if before is None else f"a/{path}", "/dev/null" if after is None else f"b/{path}")
    hunks = found.hunks.decode(errors="replace").removesuffix("\n")
    rest = f"\n@@ Only the start is shown. The file will hold {len(after or b''):,} bytes. @@" * found.cut
    return f"--- {names[0]}\n+++ {names[1]}\n{hunks}{rest}"


def _shown_lines(context: Context, content: bytes | None) -> bytes:
    text = context.masked(decode(content).text) if content else ""
    lines = text if not text or text.endswith("\n") else f"{text}\n"
    return _CONTROLS.sub("\ufffd", lines).encode(errors="replace")


@register
class WriteFile(FileChangingTool):
    """Create or replace a text file. Use a relative path, such as notes.md."""

    name = "write_file"
    denied_with = ("edit_file",)

    content: str

    def title(self) -> str:
        return f"Write {self.path}"

    def content_after(self, before: bytes | None) -> bytes:
        return self.content.encode()

    def run(self, context: Context) -> str:
        content = self.content.encode()
        context.folder.write(self.path, content)
        return f"Wrote {self.target()} ({len(content)} bytes)."


@register
class EditFile(FileChangingTool):
    """Replace the one place in a text file where `old` stands with `new`."""

    name = "edit_file"
    denied_with = ("write_file", "read_file")  # whether `old` is found tells what the file holds

    old: str = Field(min_length=1)
    new: str

    def title(self) -> str:
        return f"Edit {self.path}"

    def content_after(self, before: bytes | None) -> bytes:
        if before is None:
            raise ToolError(f"{self.path} does not exist.", advice="Use write_file to create it.")
        return replace_once(before, self.old, self.new)

    def run(self, context: Context) -> str:
        context.folder.write(self.path, self.content_after(context.folder.read_or_none(self.path)))
        return f"Edited {self.target()}."


@register
class DeleteFile(FileChangingTool):
    """Delete a file."""

    name = "delete_file"
    denied_with = ("write_file", "edit_file")

    def title(self) -> str:
        return f"Delete {self.path}"

    def content_after(self, before: bytes | None) -> None:
        if before is None:
            raise ToolError(f"{self.path} does not exist.")

    def run(self, context: Context) -> str:
        context.folder.delete(self.path)
        return f"Deleted {self.target()}."
