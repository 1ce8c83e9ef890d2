"""Writes into an .odt, .ods or .odp, as text, what a person sees in LibreOffice and anydoc leaves out."""

from lxml import etree

from missions.tools.documents.limits import ENCRYPTED
from missions.tools.documents.package import (
    LOWERED,
    RAISED,
    TRACKED_NOTE,
    Element,
    Package,
    alike,
    attribute,
    comment,
    paragraphs,
)
from missions.tools.plain_text import Unreadable

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_MANIFEST = "META-INF/manifest.xml"
_CLASS = "{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}class"


def prepare(package: Package) -> list[str]:
    """Returns notes for the reader."""
    if _MANIFEST in package.names and b":encryption-data" in package.read(_MANIFEST):
        raise Unreadable(ENCRYPTED)
    content, shared = package.tree("content.xml"), package.tree("styles.xml")
    styles = {attribute(style, "name"): style for root in (shared, content) for style in root.iter("{*}style")}

    def look(element: Element, properties: str, name: str) -> str:
        style = styles.get(attribute(element, "style-name"))
        return "" if style is None else attribute(style.find(f"{{*}}{properties}-properties"), name)

    body = content.find("{*}body/*")
    for span in list(body.iter(f"{_TEXT}span")):
        shift = look(span, "text", "text-position").partition(" ")[0]
        if shift.strip("0%"):
            _enclose(span, *(LOWERED if shift.startswith(("sub", "-")) else RAISED))
        if look(span, "text", "display") == "none":
            _enclose(span, "[Hidden text: ", "]")
    for number, page in enumerate(body.iterfind("{*}page"), 1):
        hidden = look(page, "drawing-page", "visibility") == "hidden"
        page.insert(0, _frame(page, f"[Slide {number}{' (hidden)' * hidden}]", "title"))
    for annotation in list(body.iter("{*}annotation")):
        _show_comment(annotation)
    if body.tag.endswith("}spreadsheet"):
        for sheet in body.iterfind("{*}table"):
            if look(sheet, "table", "display") == "false":
                sheet.set(alike(sheet, "name"), f"{attribute(sheet, 'name')} (hidden)")
        return _prepare_cells(body)
    if body.tag.endswith("}text"):
        for kind in ("header", "footer"):
            margins = (each for each in shared.iterfind(".//{*}master-page/*") if f"}}{kind}" in each.tag)
            for text in dict.fromkeys(filter(None, map(paragraphs, margins))):
                etree.SubElement(body, f"{_TEXT}p").text = f"[{kind.capitalize()}] {text}"
    return [TRACKED_NOTE] * any(True for _ in body.iter("{*}changed-region"))


def _prepare_cells(body: Element) -> list[str]:
    for cell in body.xpath(".//*[@*[local-name() = 'formula']][not(*)][not(@*[local-name() = 'value-type'])]"):
        etree.SubElement(cell, f"{_TEXT}p").text = f"{attribute(cell, 'formula').removeprefix('of:')} (not calculated)"
    lines = body.iter("{*}table-row", "{*}table-column")
    notes = ["Some rows or columns are hidden in the program, but shown here."] * any(
        attribute(line, "visibility") in ("collapse", "filter") for line in lines
    )
    if drawn := sum(1 for _ in body.iter("{*}frame", "{*}custom-shape")):
        notes.append(f"Charts, pictures and shapes are not shown: there {'is 1' if drawn == 1 else f'are {drawn}'}.")
    return notes


def _enclose(span: Element, before: str, after: str) -> None:
    if "".join(span.itertext()).strip():
        span.text = before + (span.text or "")
        etree.SubElement(span, f"{_TEXT}span").text = after


def _show_comment(annotation: Element) -> None:
    text, parent = comment(annotation.findtext("{*}creator") or "", paragraphs(annotation)), annotation.getparent()
    annotation.clear(keep_tail=True)
    if parent.tag.endswith("}page"):
        parent.append(_frame(parent, text, "outline"))
    elif parent.tag.endswith("table-cell"):
        etree.SubElement(parent, f"{_TEXT}p").text = text
    else:
        annotation.tag, annotation.text = f"{_TEXT}span", f" {text} "


def _frame(page: Element, text: str, role: str) -> Element:
    frame = etree.Element(alike(page, "frame"), {_CLASS: role})
    etree.SubElement(etree.SubElement(frame, alike(page, "text-box")), f"{_TEXT}p").text = text
    return frame
