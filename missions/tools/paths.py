"""What tools that take a workspace path share: its canonical form, and which rules cover it."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Self

from pydantic import Field

from missions.tools.registry import Context, Tool, ToolError
from missions.workspace import lookalikes
from missions.workspace.files import Entry, path_parts
from missions.workspace.rebuildable import Rebuildable

# Shown to servers that enforce schemas, which then keep a weak model from making up an absolute path.
RELATIVE_PATH = r'^[^/"\\\n][^"\\\n]*$'


def folded(path: str) -> str:
    """The same for all names that some file system takes for one: macOS ignores case, composition and more."""
    letters = unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())
    return letters if letters.isascii() else "".join(c for c in letters if unicodedata.category(c) != "Cf")


def _is_within(path: str, rule_target: str) -> bool:
    folder = rule_target.removeprefix("./").rstrip("/")
    return not folder or path == folder or path.startswith(f"{folder}/")


class PathTool(Tool):
    target_field = "path"

    path: str = Field(json_schema_extra={"pattern": RELATIVE_PATH})

    @classmethod
    def rule_target(cls, typed: str, context: Context) -> str:
        path = re.sub(r"(?<=/)\*{1,2}$", "", typed)
        if "*" in path or "\\" in path:
            raise ToolError("Name one file or folder, such as docs/, with no wildcard and no backslash.")
        clean = "/".join(path_parts(path))
        return f"{clean or '.'}/" if path.endswith("/") or not clean else clean

    @classmethod
    def walk(cls, context: Context, path: str, installed: Rebuildable) -> Iterator[Entry]:
        """The files under a path, but for those that a rule denies and the folders that can be rebuilt."""
        denied = [folded(target) for target in context.denied_targets(cls)]
        entries = context.folder.walk(path, installed)
        return (entry for entry in entries if not any(_is_within(folded(entry.path), each) for each in denied))

    def as_meant(self, context: Context) -> Self:
        saved = lookalikes.as_saved(context.folder, self.path)
        return self if saved == self.path else self.model_copy(update={"path": saved})

    def missing(self, context: Context, advice: str = "") -> ToolError:
        near = lookalikes.nearest(context.folder, self.path)
        return ToolError(f"{self.path} does not exist.", advice=f"Did you mean {near}?" if near else advice)

    def target(self) -> str:
        """The canonical path, so that no other spelling of it gets past a rule."""
        return "/".join(part for part in self.path.split("/") if part not in ("", "."))

    def narrowest_rule(self) -> str:
        folder = self.target().rpartition("/")[0]
        return f"{folder or '.'}/"

    def covered_by(self, rule_target: str) -> bool:
        return _is_within(self.target(), rule_target)

    def forbidden_by(self, rule_target: str) -> bool:
        return _is_within(folded(self.target()), folded(rule_target))
