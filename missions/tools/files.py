"""Tools that change the workspace's files."""

import hashlib
import re
from functools import partial

from pydantic import Field

from missions.models import Action
from missions.tools.documents import document_kind
from missions.tools.editing import Shown
from missions.tools.paths import PathTool
from missions.tools.plain_text import Decoded, Unreadable, decode, with_newlines
from missions.tools.reading import ReadFile
from missions.tools.registry import Context, Effect, Preview, ToolError, register
from tenants import vault

MAX_DIFFED_BYTES = 10 * 2**20
MAX_CARD_DIFF_BYTES = 4 * 2**20
# With these, git would take a text for binary and show no line of it.
_CONTROLS = re.compile("[\0-\x07\x0e-\x1a\x1c-\x1f\x7f]")
_MAKE_IT_WITH_A_PROGRAM = "Make or change such a file with a program, or write a text file under another name."


class FileChangingTool(PathTool):
    effect = Effect.WRITE

    def content_after(self, context: Context, before: bytes | None) -> bytes | None:
        """What the file will hold, or None if it will be gone."""
        return None

    def changes_files(self) -> list[str]:
        return [self.target()]

    def check(self, context: Context) -> None:
        self.content_after(context, context.folder.read_or_none(context.folder.changeable(self.path)))

    def preview(self, context: Context) -> Preview:
        before = context.folder.read_or_none(self.path)
        state_digest = "" if before is None else hashlib.sha256(before).hexdigest()
        after = self.content_after(context, before)
        return Preview("diff", _diff(context, self.target(), before, after), state_digest)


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


class TextChangingTool(FileChangingTool):
    puts_secrets_back = True

    def as_text(self, context: Context, content: bytes) -> Decoded:
        """The file as the model has read it. Text would destroy anything else."""
        if kind := document_kind(self.path):
            raise ToolError(f"{self.path} is the name of {kind}, which is not text.", advice=_MAKE_IT_WITH_A_PROGRAM)
        try:
            file = decode(content)
        except Unreadable:
            if not (encoding := self._encoding_read_in(context)):
                raise ToolError(f"{self.path} is not a text file.", advice=_MAKE_IT_WITH_A_PROGRAM) from None
            return decode(content, encoding)
        return decode(content, self._encoding_read_in(context)) if file.is_guess else file

    def _encoding_read_in(self, context: Context) -> str:
        context.save()
        reads = Action.objects.filter(mission=context.mission, tool=ReadFile.name, target=self.target())
        chosen = reads.filter(status=Action.Status.DONE, arguments__has_key="encoding").order_by("-number").first()
        return str(chosen.arguments["encoding"]) if chosen else ""


@register
class WriteFile(TextChangingTool):
    """Create or replace a text file, such as notes.md, or append to it."""

    name = "write_file"
    denied_with = ("edit_file",)

    content: str
    append: bool = False

    def title(self) -> str:
        return f"Add to {self.path}" if self.append else f"Write {self.path}"

    def content_after(self, context: Context, before: bytes | None) -> bytes:
        file = self.as_text(context, before or b"")
        if self.append:
            text = file.text + Shown("", vault.policy()).rewritten(self.content)
        else:
            text = Shown(file.text, vault.policy()).rewritten(self.content)
        # Line ends that the model spells out are meant, and so are those of a file that had none.
        if text == with_newlines(self.content) and file.exact == file.text and file.encoding == "utf-8":
            return self.content.encode()
        return file.encode(text)

    def run(self, context: Context) -> str:
        before = context.folder.read_or_none(self.path)
        context.folder.write(self.path, content := self.content_after(context, before))
        # It may have read only the first page.
        earlier = f", in place of {len(before)}" if before and len(before) > 2 * len(content) else ""
        return f"Wrote {self.target()} ({len(content)} bytes{earlier})."


@register
class EditFile(TextChangingTool):
    """Replace `old` with `new` in a text file: in the one place where it stands, or with `all` in every place."""

    name = "edit_file"
    denied_with = ("write_file", "read_file")  # whether `old` is found tells what the file holds

    old: str = Field(min_length=1)
    new: str
    all: bool = False

    def title(self) -> str:
        return f"Edit {self.path}"

    def content_after(self, context: Context, before: bytes | None) -> bytes:
        return self._edited(context, before)[0]

    def _edited(self, context: Context, before: bytes | None) -> tuple[bytes, int]:
        if before is None:
            raise self.missing(context, "Use write_file to create it.")
        file = self.as_text(context, before)
        text, places = Shown(file.text, vault.policy()).edited(self.old, self.new, everywhere=self.all)
        return file.encode(text), places

    def run(self, context: Context) -> str:
        content, places = self._edited(context, context.folder.read_or_none(self.path))
        context.folder.write(self.path, content)
        return f"Edited {self.target()}{f' in {places} places' * (places > 1)}."


@register
class DeleteFile(FileChangingTool):
    """Delete a file."""

    name = "delete_file"
    denied_with = ("write_file", "edit_file")

    def title(self) -> str:
        return f"Delete {self.path}"

    def content_after(self, context: Context, before: bytes | None) -> None:
        if before is None:
            raise self.missing(context)

    def run(self, context: Context) -> str:
        context.folder.delete(self.path)
        return f"Deleted {self.target()}."
