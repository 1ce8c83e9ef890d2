"""Markdown from anyone, as HTML that loads nothing and runs nothing, at a cost in step with its length."""

import posixpath
import re
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from django.utils.html import escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# A step is a try of the parser's rules, or a token of a block. Prose takes about one for every ten characters.
STEPS_A_CHARACTER, SPARE_STEPS, MAX_STEPS = 3, 500, 100_000
LINK_CHARACTERS_A_STEP = 10


class TooIntricate(Exception):
    """A few lines can stand for millions of table cells, or for one long address many times over."""


def to_html(text: str) -> str:
    """HTML in it stays text, and an image is only named."""
    import nh3

    parser, allowed = _parser(), min(len(text) * STEPS_A_CHARACTER + SPARE_STEPS, MAX_STEPS)
    work = {"steps_left": allowed, "tokens": 0}
    tokens = parser.parse(text, work)
    addresses = (str(each.attrs) for token in tokens for each in token.children or () if each.attrs)
    room = allowed * LINK_CHARACTERS_A_STEP
    if any((room := room - len(address)) < 0 for address in addresses):
        raise TooIntricate
    html = nh3.clean(
        parser.renderer.render(tokens, parser.options, work),
        tags=nh3.ALLOWED_TAGS - {"img"},
        attributes={"a": {"href"}, "ol": {"start"}},
        url_schemes={"http", "https", "mailto"},
        link_rel="noopener noreferrer nofollow",
    )
    html = html.replace("<table>", '<div class="scroll" tabindex="0"><table>').replace("</table>", "</table></div>")
    return html.replace("<pre>", '<pre tabindex="0">')


def path_from(address: str, document: str) -> str:
    """The workspace's file that an address in a document names, or nothing if it leads elsewhere."""
    if re.match(r"[A-Za-z][\w+.-]*:|//", address):
        return ""
    path = unquote(re.split("[?#]", address)[0]).removeprefix("/workspace")
    joined = posixpath.normpath(
        posixpath.join("/top", posixpath.dirname(document), f"/top{path}" if path.startswith("/") else path)
    )
    return joined.removeprefix("/top/") if path and joined.startswith("/top/") else ""


def linked_paths(text: str, document: str) -> list[str]:
    """The files that a document's images and links name."""
    try:
        tokens = _parser().parse(text, {"steps_left": MAX_STEPS, "tokens": 0})
    except TooIntricate:
        return []
    inline = (each for token in tokens for each in token.children or ())
    addresses = (str(each.attrs.get("src") or each.attrs.get("href") or "") for each in inline)
    return [path for address in addresses if (path := path_from(address, document))]


def _count_step(state: Any, *_: Any) -> bool:
    """A rule that matches nothing. It comes first, so the parser calls it wherever it looks."""
    state.env["steps_left"] -= 1
    if state.env["steps_left"] < state.env["tokens"]:
        raise TooIntricate
    return False


def _count_line(state: Any, *_: Any) -> bool:
    state.env["tokens"] = len(state.tokens)
    return _count_step(state)


def _name_image(renderer: Any, tokens: Any, index: int, *_: Any) -> str:
    return f"<em>[image: {escape(tokens[index].content or tokens[index].attrs['src'])}]</em>"


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    parser.add_render_rule("image", _name_image)
    parser.inline.ruler.before("text", "count", _count_step)
    parser.block.ruler.before("table", "count", _count_line, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    return parser
