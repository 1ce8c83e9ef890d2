"""HTML as lines of Markdown, with all that a browser shows of it without scripts or styles."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from missions.tools import urls
from missions.tools.plain_text import Unreadable

PICTURE = "Picture, not shown"
MERGED_NOTE = "In tables, ← and ↑ mark a cell that is merged with the one to its left or above it."
_MOST_REPEATED = 40  # characters of a merged cell, in each further row that it covers
_MOST_SPANNED = 100
_LONGEST_CELL = 2_000  # a longer one is a column of the page

Element = Any

_BLOCKS = {
    *("p", "div", "li", "tr", "dt", "dd", "dl", "pre", "blockquote", "section", "article", "header", "footer", "nav"),
    *("main", "aside", "table", "caption", "ul", "ol", "form", "fieldset", "legend", "figure", "figcaption", "hr"),
    *("details", "summary", "address", "dialog", "center", "noscript", "frame", "iframe", "td", "th", "body"),
    *(f"h{level}" for level in range(1, 7)),
}
_AROUND = {"sup": ("<sup>", "</sup>"), "sub": ("<sub>", "</sub>"), "code": ("`", "`")}
_AROUND |= dict.fromkeys(("s", "del", "strike"), ("~~", "~~")) | dict.fromkeys(("button", "label"), (" ", " "))
_WHOLE = ("select", "input", "img", "area", "svg", "math", "frame", "iframe")  # shown by their attributes


@dataclass(frozen=True, eq=False)
class Line:
    text: str
    element: Element  # the block that holds it
    own_length: int  # of its text outside links


class _Mark(NamedTuple):
    element: Element
    before: str
    after: str


def merged(text: str, *, is_below: bool) -> str:
    """What stands in a table's cell that another one covers. Each row can then be read alone."""
    if not text:
        return ""
    return (f"↑ {text}" if len(text) <= _MOST_REPEATED else "↑") if is_below else "←"


def table_lines(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    width = max(map(len, rows), default=0)
    for number, row in enumerate(rows):
        cells = [cell.replace("|", r"\|").replace("\n", "<br>") for cell in row]
        yield f"| {' | '.join(cells + [''] * (0 if number else width - len(row)))} |"
        if not number:
            yield "|" + " --- |" * width


def absolute(base: str, link: str) -> str:
    """The link as a full web address, or "" if it is none."""
    try:
        url = urljoin(base, link.strip()).replace(" ", "%20")
        parts = urlsplit(url)
    except ValueError:
        return ""
    usable = parts.scheme in ("http", "https") and parts.hostname and len(url) <= urls.MAX_LENGTH
    return url if usable and url.isprintable() else ""


def one_line(text: str, most: int | None = None) -> str:
    """If it is cut to `most` characters, it ends in a mark that says so."""
    line = " ".join(text.split())
    return line if most is None or len(line) <= most else f"{line[: most - 6]} [cut]"


def parse(url: str, markup: str) -> Element:
    """The page's tree, with its links made absolute and without what a reader never sees."""
    from lxml import etree, html

    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # A browser goes on after these closing tags, and libxml2 would not.
    printable = re.sub("(?i)[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|</(?:html|body)\\s*>", " ", markup)
    tree: Element = etree.fromstring(printable.encode(errors="replace") or b" ", parser)
    if any("Excessive depth" in error.message for error in parser.error_log):
        raise Unreadable("The page is nested too deeply to read.")
    if tree is None:
        return html.Element("html")
    for shadow in tree.xpath("//template[@shadowrootmode]"):
        shadow.tag = "div"
    etree.strip_elements(tree, "script", "style", "template", "noframes", "datalist", with_tail=False)
    base = absolute(url, tree.xpath("string(//base/@href)")) or url
    for element in tree.iter("a", "area", "frame", "iframe"):
        link = element.attrib.pop("href" if element.tag in ("a", "area") else "src", "#")
        element.attrib.pop("href", None)
        if not link.startswith("#") and (target := absolute(base, link)):
            element.set("href", target)
    tree.set("base", base)
    return tree


def whole_text(url: str, markup: str) -> str:
    return "\n".join(line.text for line in lines_of(parse(url, markup)))


def lines_of(root: Element) -> list[Line]:
    return _Reader(root).read()


class _Reader:
    """It walks without recursion, as pages nest deeper than Python does."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._lines: list[Line] = []
        self._blocks = [root]
        self._pieces: list[str] = []
        self._open: list[_Mark] = []
        self._marked = 0  # how many of those the line has opened
        self._links = 0  # how many are around this place
        self._lead, self._own_length = "", 0
        self._counts: dict[Element, int] = {}

    def read(self) -> list[Line]:
        from lxml import etree

        walk = etree.iterwalk(self._root, events=("start", "end"))
        for event, element in walk:
            if event == "end":
                self._leave(element)
            elif self._enter(element):
                self._add(element.text)
            else:
                walk.skip_subtree()
        self._end_line()
        return self._lines

    def _enter(self, element: Element) -> bool:
        """Whether what it holds is still to be read."""
        tag = element.tag
        if tag in _BLOCKS or tag == "br":
            self._end_line()
        if tag in _BLOCKS:
            self._blocks.append(element)
            self._lead = self._lead_of(element) or self._lead
        if marks := _marks(element):
            self._links += marks[0] == "["
            if all(mark.before != marks[0] for mark in self._open):
                self._open.append(_Mark(element, *marks))
        if tag in _WHOLE:
            self._add(_shown(element))
        elif tag == "pre":
            for line in element.iter("br"):
                line.tail = "\n" + (line.tail or "")
            self._put(element, ["```\n" + "".join(element.itertext()).strip("\n") + "\n```"])
        elif tag == "table" and _holds_data(element):
            caption = one_line(element.xpath("string(caption)"))
            self._put(element, [*[caption] * bool(caption), *table_lines(_rows(element))])
        else:
            return bool(tag != "title")
        return False

    def _leave(self, element: Element) -> None:
        self._links -= bool((marks := _marks(element)) and marks[0] == "[")
        if self._open and self._open[-1].element is element:
            if self._marked == len(self._open):
                self._close_mark()
            self._open.pop()
        if element.tag in _BLOCKS:
            self._end_line()
            self._blocks.pop()
            self._lead = ""
        if element is not self._root:
            # Styles set such neighbours apart. Without them, "2" and "40.00" would read as one number.
            if not element.tail and self._pieces and self._pieces[-1][-1].isdigit():
                after = element.getnext()
                self._add(" " * (after is not None and (after.text or "")[:1].isdigit() and not _marks(after)))
            self._add(element.tail)

    def _lead_of(self, element: Element) -> str:
        if element.tag == "li":
            parent = element.getparent()
            if parent.tag != "ol":
                return "- "
            before = self._counts.get(parent, _number(parent, "start", 1) - 1)
            self._counts[parent] = _number(element, "value", before + 1)
            return f"{self._counts[parent]}. "
        if element.tag[0] == "h" and element.tag[1].isdigit():
            return "#" * int(element.tag[1]) + " "
        return {"dd": ": ", "blockquote": "> "}.get(element.tag, "")

    def _add(self, text: str | None) -> None:
        if not text:
            return
        if not text.isspace():
            if self._marked < len(self._open):
                self._pieces += [" "] * text[0].isspace() + [mark.before for mark in self._open[self._marked :]]
                text, self._marked = text.lstrip(), len(self._open)
            self._own_length += 0 if self._links else len(text.strip())
        self._pieces.append(text)

    def _close_mark(self) -> None:
        self._marked -= 1
        after, space = self._open[self._marked].after, False
        while self._pieces[-1].isspace():
            space = bool(self._pieces.pop())
        last = self._pieces.pop()
        self._pieces += [last.rstrip(), after, *[" "] * (space or last[-1].isspace())]

    def _end_line(self) -> None:
        while self._marked:
            self._close_mark()
            if self._open[self._marked].before == "[":  # a link of several lines has its address on the first
                del self._open[self._marked]
        if text := one_line("".join(self._pieces)):
            self._lines.append(Line(self._lead + text, self._blocks[-1], self._own_length))
            self._lead = ""
        self._pieces, self._own_length = [], 0

    def _put(self, element: Element, texts: list[str]) -> None:
        self._lines += [Line(text, element, len(text)) for text in texts]


def _marks(element: Element) -> tuple[str, str] | None:
    if element.tag in ("a", "area", "frame", "iframe") and (link := element.get("href")):
        return "[", f"]({link})"
    return _AROUND["s"] if "line-through" in element.get("style", "") else _AROUND.get(element.tag)


def _shown(element: Element) -> str:
    """The text of an element that has it in its attributes."""
    get, label = element.get, element.get("aria-label") or element.get("title") or ""
    kind = get("type", "").lower()
    match element.tag:
        case "select":
            options = [
                one_line(each.text_content() or each.get("label", ""))
                + "".join(f" ({state})" for state in ("selected", "disabled") if state in each.attrib)
                for each in element.iter("option")
            ]
            return f" [Choice: {' | '.join(options)}] "
        case "input" if kind in ("checkbox", "radio"):
            return " ☒ " if "checked" in element.attrib else " ☐ "
        case "input":
            return f" [{get('value')}] " if get("value") and kind not in ("hidden", "password") else ""
        case "frame" | "iframe":
            inside = whole_text("", get("srcdoc")) if get("srcdoc") else ""
            return inside or f"Frame: {label or get('name') or 'untitled'}" * bool(get("href"))
        case "math":
            return f"${get('alttext') or element.xpath('string(.//annotation)') or ' '.join(element.itertext())}$"
        case "svg":
            return f" {label or ' '.join(element.itertext())} "
    return f" {get('alt') or label} "


def _holds_data(table: Element) -> bool:
    """Older pages and most mail use tables for their layout."""
    inner = table.iterdescendants("table", "h1", "h2", "pre", "main", "nav", "article")
    if table.get("role") == "presentation" or next(inner, None) is not None:
        return False
    cells = table.xpath(".//tr/td | .//tr/th")
    sizes = [len("".join(each.text_content().split())) for each in [table, *cells, *table.iterchildren("caption")]]
    if len(cells) < 2 or sizes[0] != sum(sizes[1:]):  # text between the cells would be lost with the grid
        return False
    return any(cell.tag == "th" for cell in cells) or max(sizes[1:]) < _LONGEST_CELL


def _rows(table: Element) -> list[list[str]]:
    rows = []
    covered: dict[int, list[str]] = {}  # for each column, what the rows that follow have there
    for each in table.iter("tr"):
        row = {column: marks.pop() for column, marks in covered.items() if marks}
        column = 0
        for cell in each.iterchildren("td", "th"):
            while column in row:
                column += 1
            text = "\n".join(line.text for line in lines_of(cell))
            across, down = (min(max(_number(cell, name, 1), 1), _MOST_SPANNED) for name in ("colspan", "rowspan"))
            if column >= _MOST_SPANNED:  # or a few cells could fill the memory
                across = down = 1
            for place in range(column, column + across):
                row[place] = merged(text, is_below=False) if place > column else text
                covered[place] = [merged(text, is_below=place == column)] * (down - 1)
        if any(row.values()):
            rows.append([row.get(column, "") for column in range(max(row) + 1)])
    return rows


def _number(element: Element, name: str, default: int) -> int:
    value = element.get(name, "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else default
