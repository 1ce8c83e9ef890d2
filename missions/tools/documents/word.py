"""Writes into a .docx, as text, what a person sees in Word and anydoc leaves out."""

from lxml import etree

from missions.tools.documents.package import (
    POSITIONS,
    TRACKED_NOTE,
    Element,
    Package,
    alike,
    attribute,
    comment,
    is_on,
    paragraphs,
    wrap,
)
from missions.tools.markup import PICTURE

_HIDDEN = ("[Hidden text: ", "]")
_KEEPS_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}
# Word stores these as a place in a font. Without its µ, "5 µg" would read "5 g".
_SYMBOLS = {
    "Symbol": dict(
        zip(
            b"abcdefghijklmnopqrstuvwxyzDFGLPQSWXY-\xa3\xa5\xac\xae\xb0\xb1\xb3\xb4\xb7\xb8\xb9\xbb\xd6",
            "αβχδεφγηιϕκλμνοπθρστυϖωξψζΔΦΓΛΠΘΣΩΞΨ−≤∞←→°±≥×•÷≠≈√",
            strict=True,
        )
    ),
    "Wingdings": dict(zip(b"\x6f\xa8\xdf\xe0\xfb\xfc\xfd\xfe", "☐☐←→✗✓☒☑", strict=True)),
}


def prepare(package: Package) -> list[str]:
    """Returns notes for the reader."""
    main = package.main_part
    positions = {
        attribute(style, "styleId"): attribute(style.find("{*}rPr/{*}vertAlign"), "val")
        for part in package.related(main, "styles")
        for style in package.tree(part).iter("{*}style")
    }
    for part in [main, *package.related(main, "footnotes", "endnotes", "header", "footer", "comments")]:
        _mark_runs(package.tree(part), positions)
    comments = {
        attribute(each, "id"): comment(attribute(each, "author"), paragraphs(each, "{*}t"))
        for part in package.related(main, "comments")
        for each in package.tree(part)
    }
    body = package.tree(main).find("{*}body")
    for reference in list(body.iter("{*}commentReference")):
        reference.getparent().addnext(_run(body, " " + comments.pop(attribute(reference, "id"), "")))
    for chunk in list(body.iter("{*}altChunk")):
        chunk.addnext(_paragraph(body, "[An embedded document, not shown]"))
    body.extend(_paragraph(body, text) for text in [*comments.values(), *_margins(package)])
    return [TRACKED_NOTE] * any(True for _ in body.iter("{*}ins", "{*}del", "{*}moveTo"))


def _mark_runs(root: Element, positions: dict[str, str]) -> None:
    for symbol in root.iter("{*}sym"):
        code = int(attribute(symbol, "char", "0"), 16) & 0xFF
        symbol.tag, symbol.text = alike(symbol, "t"), _SYMBOLS.get(attribute(symbol, "font"), {}).get(code, "[symbol]")
    for box in list(root.iterfind(".//{*}r/{*}fldChar/{*}ffData/{*}checkBox")):
        state = box.find("{*}checked")
        checked = is_on(box.find("{*}default") if state is None else state)
        run = next(box.iterancestors("{*}r"))
        run.addprevious(_run(run, "☒" if checked else "☐"))
    for looks in root.iterfind(".//{*}r/{*}rPr"):
        of_style = positions.get(attribute(looks.find("{*}rStyle"), "val"), "")
        if marks := POSITIONS.get(attribute(looks.find("{*}vertAlign"), "val", of_style)):
            wrap(looks.itersiblings("{*}t"), marks)
        if is_on(looks.find("{*}vanish")):
            wrap(looks.itersiblings("{*}t"), _HIDDEN)


def _margins(package: Package) -> list[str]:
    lines = []
    for kind in ("header", "footer"):
        for root in map(package.tree, package.related(package.main_part, kind)):
            etree.strip_elements(root, "{*}Fallback")  # a second copy of a text box
            picture = f" [{PICTURE}]" * any(True for _ in root.iter("{*}blip", "{*}imagedata"))
            marks = [mark.get("string", "") for mark in root.iter("{*}textpath")]  # a watermark
            if text := (" ".join([paragraphs(root, "{*}t"), *marks]) + picture).strip():
                lines.append(f"[{kind.capitalize()}] {text}")
    return list(dict.fromkeys(lines))


def _run(near: Element, text: str) -> Element:
    run = etree.Element(alike(near, "r"))
    etree.SubElement(run, alike(near, "t"), _KEEPS_SPACES).text = text
    return run


def _paragraph(near: Element, text: str) -> Element:
    paragraph = etree.Element(alike(near, "p"))
    paragraph.append(_run(near, text))
    return paragraph
