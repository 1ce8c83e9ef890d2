"""Writes into a .pptx, as text, what a person sees in PowerPoint and anydoc leaves out."""

from lxml import etree

from missions.tools.documents.package import LOWERED, RAISED, Element, Package, alike, comment, paragraphs, wrap
from missions.tools.plain_text import Unreadable

_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def prepare(package: Package) -> list[str]:
    """Returns notes for the reader."""
    relations, notes = package.relations(package.main_part), []
    if not (slides := package.tree(package.main_part).findall("{*}sldIdLst/{*}sldId")):
        raise Unreadable("The presentation has no slides.")
    for number, listed in enumerate(slides, 1):
        part = next(relations[value].target for key, value in listed.items() if key.endswith("}id"))
        slide = package.tree(part)
        shapes = slide.find("{*}cSld/{*}spTree")
        if shapes is None:
            notes.append(f"Slide {number} is damaged and left out.")
            continue
        for root in (slide, *map(package.tree, package.related(part, "notesSlide"))):
            for looks in root.iterfind(".//{*}rPr[@baseline]"):
                if shift := float(looks.get("baseline").rstrip("%")):
                    wrap(looks.itersiblings("{*}t"), RAISED if shift > 0 else LOWERED)
        shapes.insert(0, _text_box(shapes, f"[Slide {number}{' (hidden)' * (slide.get('show') in ('0', 'false'))}]"))
        for root in map(package.tree, package.related(part, "comments")):
            said = (each.findtext("{*}text") or paragraphs(each, "{*}t") for each in root)
            shapes.extend(_text_box(shapes, comment("", text)) for text in said)
    return notes


def _text_box(shapes: Element, text: str) -> Element:
    inner = box = etree.Element(alike(shapes, "sp"))
    for tag in (alike(shapes, "txBody"), f"{_DRAWING}p", f"{_DRAWING}r", f"{_DRAWING}t"):
        inner = etree.SubElement(inner, tag)
    inner.text = text
    return box
