"""An HTML file from anyone, as one page that holds its own images and styles and leads nowhere.

The policy that it is served with stops script and every load. No policy stops a click on a link, or a hint to connect
ahead, so those are taken out here.
"""

import re
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any

from django.forms.utils import flatatt

from foundation.markup import path_from
from foundation.media import image_type
from missions.tools.plain_text import Unreadable
from missions.workspace.apart import GaveUp, Helpers

MAX_BYTES, MAX_SECONDS = 5 * 2**20, 10
MAX_FILES, MAX_INLINED_BYTES = 100, 20 * 2**20

_CSS_ADDRESS = re.compile(r"""url\(\s{0,9}["']?([^"'()\n]{1,500})["']?\s{0,9}\)""", re.IGNORECASE)
_NEVER_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MORE_TAGS = (
    "address button fieldset font input label legend main meter optgroup option picture progress section select style "
    "textarea tfoot svg circle clipPath defs desc ellipse g image line linearGradient marker mask path pattern polygon "
    "polyline radialGradient rect stop symbol text textPath title tspan use"
)
_LEADS_AWAY = ("href", "src", "srcset", "ping", "target", "download", "formaction", "background")

_parsers = Helpers()  # odd markup takes the parsers minutes


def linked_paths(text: str, document: str) -> list[str]:
    """The images and stylesheets that it names."""
    try:
        return _parsers.run(partial(_named, text, document), MAX_SECONDS)
    except (GaveUp, Unreadable):
        return []


def self_contained(text: str, document: str, read: Callable[[str, int], bytes | None]) -> str:
    """`read` gives a file's content, unless it is missing or has more than so many bytes."""
    files: dict[str, bytes] = {}
    try:
        wanted, room = _parsers.run(partial(_named, text, document), MAX_SECONDS), MAX_INLINED_BYTES
        while wanted and len(files) < MAX_FILES:
            if (path := wanted.pop(0)) not in files:
                files[path] = read(path, room) or b""
                room -= len(files[path])
                if not image_type(path):
                    wanted += _named_by_sheet(files[path], path)
        return _parsers.run(partial(_joined, text, document, files), MAX_SECONDS)
    except GaveUp:
        raise Unreadable("This page is too intricate to show.") from None


def _named(text: str, document: str) -> list[str]:
    inliner = _Inliner({})
    inliner.fill(_parse(text), document)
    return list(inliner.asked)[:MAX_FILES]


def _named_by_sheet(content: bytes, path: str) -> list[str]:
    inliner = _Inliner({})
    inliner.sheet(content, path)
    return list(inliner.asked)[:MAX_FILES]


def _joined(text: str, document: str, files: dict[str, bytes]) -> str:
    import nh3
    from lxml import html

    tree = _parse(text)
    _Inliner(files).fill(tree, document)
    for title in tree.xpath("//title[not(ancestor::svg)]"):
        title.drop_tree()
    for link in tree.xpath("//a[@href and not(starts-with(@href, '#'))]"):
        link.set("title", link.get("href"))
    # Last, and by a parser that reads as a browser does.
    inner = nh3.clean(
        html.tostring(tree, encoding="unicode"),
        tags=nh3.ALLOWED_TAGS | set(_MORE_TAGS.split()),
        clean_content_tags={"script", "iframe"},
        generic_attribute_prefixes={""},
        attribute_filter=_harmless,
        url_schemes={"data"},
        link_rel=None,
    )
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    return f"<!DOCTYPE html><html{_looks(tree)}><head>{head}</head><body{_looks(tree.find('body'))}>{inner}"


def _looks(element: Any) -> str:
    given = {} if element is None else element.attrib
    return flatatt({name: given[name] for name in ("class", "dir", "id", "lang", "style") if name in given})


def _harmless(tag: str, name: str, value: str) -> str | None:
    if name in _LEADS_AWAY:
        is_inside = value.startswith("data:image/") if tag in ("img", "image") else value.startswith("#")
        return value if is_inside and name in ("href", "src") else None
    return None if name.startswith("on") else value


def _parse(text: str) -> Any:
    from lxml import etree, html

    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    tree = etree.fromstring(_NEVER_IN_XML.sub(" ", text).encode() or b" ", parser)
    if any("Excessive depth" in error.message for error in parser.error_log):
        raise Unreadable("This page is nested too deeply to show.")
    return html.Element("html") if tree is None else tree


class _Inliner:
    def __init__(self, files: dict[str, bytes]) -> None:
        self._files, self._room = files, MAX_INLINED_BYTES
        self.asked: dict[str, None] = {}

    def fill(self, tree: Any, document: str) -> None:
        for element in tree.iter("*"):
            if style := element.get("style"):
                element.set("style", self._styles(style, document))
            if element.tag == "style":
                element.text = self._styles(element.text or "", document)
            elif element.tag in ("img", "image"):
                for name in {"src", "href", "xlink:href"} & set(element.attrib):
                    element.set(name, self._image(element.get(name), document) or element.get(name))
            elif element.tag == "link" and "stylesheet" in element.get("rel", "").lower():
                path = path_from(element.get("href", "").strip(), document)
                if path.lower().endswith(".css") and (content := self._file(path)):
                    element.tag, element.text = "style", self.sheet(content, path)

    def sheet(self, content: bytes, path: str) -> str:
        return self._styles(_NEVER_IN_XML.sub(" ", content.decode("utf-8-sig", "replace")), path).replace("</", "<\\/")

    def _styles(self, css: str, document: str) -> str:
        def inline(match: re.Match[str]) -> str:
            return f"url({data})" if (data := self._image(match[1], document)) else match[0]

        return _CSS_ADDRESS.sub(inline, css)

    def _image(self, address: str, document: str) -> str:
        path = path_from(address.strip(), document)
        content = self._file(path) if image_type(path) else None
        return f"data:{image_type(path)};base64,{b64encode(content).decode()}" if content else ""

    def _file(self, path: str) -> bytes | None:
        """Each use counts, since each makes the page longer."""
        self.asked[path] = None
        if (content := self._files.get(path)) is None or len(content) > self._room:
            return None
        self._room -= len(content)
        return content
