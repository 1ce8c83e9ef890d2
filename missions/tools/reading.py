"""Reading a workspace's file: text, a document or an image."""

import hashlib

from pydantic import Field

from missions.tools import documents
from missions.tools.control import page
from missions.tools.editing import readable
from missions.tools.images import as_image
from missions.tools.paths import PathTool
from missions.tools.plain_text import decode
from missions.tools.registry import Context, Effect, Result, ToolError, register

_ROOM_FOR_NOTES = 300


@register
class ReadFile(PathTool):
    """Read text, a document (PDF, Office, e-mail) or an image. `line` and `lines` give numbered lines, and `page`
    a PDF's page as an image."""

    name = "read_file"
    effect = Effect.READ

    offset: int = 0
    line: int = Field(0, ge=0)
    lines: int = Field(0, ge=0)
    page: int = Field(0, ge=0)
    encoding: str = ""

    def title(self) -> str:
        if self.page:
            return f"Look at page {self.page} of {self.path}"
        start = f" from line {self.line:,}" if self.line > 1 else f" from character {self.offset:,}" * (self.offset > 0)
        return f"Read {self.path}{start}"

    def run(self, context: Context) -> Result:
        if (content := context.folder.read_or_none(self.path)) is None:
            raise self.missing(context, "Use list_files to see what is there.")
        if image := as_image(content):
            # The digest tells a redrawn chart from the same one again, for the watch for loops too.
            about = f"{image.width} × {image.height} pixels, SHA-256 {hashlib.sha256(content).hexdigest()[:8]}"
            return Result(f"{self.path} is an image ({about}).", image=image)
        if not documents.is_document(self.path, content):
            file = decode(content, self.encoding)
            doubt = f"[{file.doubt()} If that is wrong, read it again with `encoding`.]\n" * file.is_guess
            return Result(doubt + self._part(context, file.text, len(doubt.encode())))
        if self.page:
            image = documents.page_image(content, self.page, context.cancelled)
            return Result(f"Page {self.page} of {self.path}.", image=image)
        text = self._part(context, documents.to_text(self.path, content, context.cancelled), _ROOM_FOR_NOTES)
        scanned = documents.scanned_pages(self.path, content, context.cancelled)
        if not scanned or self.offset or self.line > 1:
            return Result(text)
        others = f" {len(scanned) - 1} more pages are scans: look at each with `page`." * (len(scanned) > 1)
        note = f"[Page {scanned[0]} is a scan, and comes as an image.{others}]"
        return Result(f"{note}\n{text}", image=documents.page_image(content, scanned[0], context.cancelled))

    def _part(self, context: Context, text: str, taken: int) -> str:
        text, limit = context.masked(readable(text)), context.result_limit - taken
        if not text:
            return "The file is empty."
        if not (self.line or self.lines):
            return page(text, self.offset, limit)
        if self.offset:
            raise ToolError("Give `offset`, which counts characters, or `line` and `lines`, but not both.")
        return _numbered(text, max(self.line, 1), self.lines, limit - _ROOM_FOR_NOTES)


def _numbered(text: str, first: int, most: int, limit: int) -> str:
    total = text.count("\n") + (not text.endswith("\n"))
    if first > total:
        raise ToolError(f"The file has {total:,} line{'s' * (total != 1)}.")
    rest = text.split("\n", first - 1)[-1]
    last = min(total, first + most - 1) if most else total
    shown: list[str] = []
    room = limit
    for number, line in zip(range(first, last + 1), rest[: limit + 1].split("\n"), strict=False):
        room -= len(f"{number}\t{line}\n".encode())
        if room < 0:
            break
        shown.append(f"{number}\t{line}")
    if not shown:
        return f"{first}\t{page(text, len(text) - len(rest), limit)}"
    end = first + len(shown) - 1
    if end < total:
        shown.append(f"[Shown to line {end} of {total}. Go on with line={end + 1}.]")
    return "\n".join(shown)
