"""The XML parts of a zipped document, to be changed before anydoc reads them. The file itself is never written."""

import posixpath
import zipfile
from collections.abc import Iterable, Mapping
from functools import cached_property
from io import BytesIO
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from missions.tools.documents.limits import MAX_UNPACKED_BYTES
from missions.tools.plain_text import Unreadable

Element = Any
PARSING: dict[str, Any] = {"resolve_entities": False, "remove_comments": True, "remove_pis": True, "huge_tree": True}
RAISED, LOWERED, STRUCK = ("<sup>", "</sup>"), ("<sub>", "</sub>"), ("~~", "~~")
POSITIONS = {"superscript": RAISED, "subscript": LOWERED}
TRACKED_NOTE = "The document has tracked changes, and is shown as if they were accepted."


class Relation(NamedTuple):
    kind: str
    target: str  # a part's name, or an address outside the file


class Package:
    def __init__(self, content: bytes) -> None:
        self._zip = zipfile.ZipFile(BytesIO(content))
        # zipfile never unpacks more than the size that a part declares.
        if sum(part.file_size for part in self._zip.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"The file is too large when unpacked: the limit is {MAX_UNPACKED_BYTES // 10**6} MB.")
        self.names = set(self._zip.namelist())
        self._trees: dict[str, Element] = {}
        self._damaged: set[str] = set()

    @cached_property
    def main_part(self) -> str:
        usual = ("word/document.xml", "xl/workbook.xml", "xl/workbook.bin", "ppt/presentation.xml", "content.xml")
        return next((name for name in [*self.related("", "officeDocument"), *usual] if name in self.names), "")

    def open(self, name: str) -> IO[bytes]:
        return self._zip.open(name)

    def read(self, name: str) -> bytes:
        return self._zip.read(name)

    def tree(self, name: str) -> Element:
        """What is changed in it goes into `packed`. A lesser part that is missing or damaged is empty."""
        if name in self.names and name not in self._trees:
            try:
                self._trees[name] = etree.fromstring(self.read(name), etree.XMLParser(**PARSING))
            except etree.XMLSyntaxError:
                if name == "_rels/.rels" or name == self.main_part:
                    raise
                self._damaged.add(name)
        return self._trees.get(name, etree.Element("missing"))

    def notes(self) -> list[str]:
        return [f"Its part {name} is damaged, and what that holds may be missing." for name in sorted(self._damaged)]

    def relations(self, part: str) -> dict[str, Relation]:
        found = {}
        for each in self.tree(relations_part(part)):
            target = each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", posixpath.dirname(part), unquote(target))).lstrip("/")
            found[each.get("Id")] = Relation(each.get("Type", "").rpartition("/")[2], target)
        return found

    def related(self, part: str, *kinds: str) -> list[str]:
        return [each.target for each in self.relations(part).values() if each.kind in kinds]

    def packed(self) -> bytes:
        return zipped(
            {name: etree.tostring(self._trees[name]) if name in self._trees else self.read(name) for name in self.names}
        )


def zipped(parts: Mapping[str, bytes | str]) -> bytes:
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def relations_part(part: str) -> str:
    return posixpath.join(posixpath.dirname(part), "_rels", f"{posixpath.basename(part)}.rels")


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """In whichever namespace: the strict and the usual form of Office's XML differ in those."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), default)


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def alike(element: Element, name: str) -> str:
    """A tag in an element's own namespace."""
    return str(element.tag[: element.tag.find("}") + 1] + name)


def wrap(texts: Iterable[Element], marks: tuple[str, str]) -> None:
    for each in texts:
        if (each.text or "").strip():
            each.text = f"{marks[0]}{each.text}{marks[1]}"


def paragraphs(container: Element, *tags: str) -> str:
    """Its text on one line. `tags` are the elements that hold text, if not all do."""
    lines = ("".join(each.itertext(*tags, with_tail=not tags)) for each in container.iter("{*}p"))
    return " ".join(" ".join(lines).split())


def comment(author: str, text: str) -> str:
    return f"[Comment{f' by {author}' if author else ''}: {' '.join(text.split())}]"
