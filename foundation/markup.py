"""Markdown from anyone, as HTML that runs nothing and loads nothing from outside, at a cost in step with its length."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from django.utils.html import escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# A step is a try of the parser's rules, or a token of a block. Prose takes about one for every ten characters.
STEPS_A_CHARACTER, SPARE_STEPS, MAX_STEPS = 3, 500, 100_000
LINK_CHARACTERS_A_STEP = 10
MAX_IMAGES = 100
ANCHOR = "doc-"  # so that no heading takes an id of the page around it

_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|//")
_BARE_TAG = re.compile(r"<br ?/?>|</?(?:sup|sub|s|u)>")  # what Markdown has no mark for
_TASK = re.compile(r"\[([ xX])\] ")
_ALIGNED = {"text-align:right": "right", "text-align:center": "centre"}
_ATTRIBUTES = {
    "a": {"href"},
    "img": {"src", "alt", "loading"},
    "ol": {"start"},
    "span": {"class", "role", "aria-label"},
    **{tag: {"class"} for tag in ("li", "th", "td")},
    **{f"h{level}": {"id"} for level in range(1, 7)},
}


class TooIntricate(Exception):
    """A few lines can stand for millions of table cells, or for one long address many times over."""


@dataclass(frozen=True)
class Place:
    """Where a text lies among a workspace's files, and how the page around it shows it."""

    document: str
    page_of: Callable[[str], str]
    image_of: Callable[[str], str]  # nothing for a file that is no image
    top_heading: int
    has_anchors: bool = False
    highlight: Callable[[list[tuple[str, str]]], list[str]] | None = None  # languages with their code, to HTML


def to_html(text: str, place: Place | None = None) -> str:
    """HTML in it stays text, and an image is only named, unless it is a file of its place."""
    import nh3

    parser, allowed = _parser(), min(len(text) * STEPS_A_CHARACTER + SPARE_STEPS, MAX_STEPS)
    work = {"steps_left": allowed, "tokens": 0, "images_left": MAX_IMAGES, "place": place}
    tokens, room = parser.parse(text, work), allowed * LINK_CHARACTERS_A_STEP
    for token in _inline(tokens):
        if token.attrs and (room := room - len(str(token.attrs)) - len(place.document if place else "")) < 0:
            raise TooIntricate
    _mark_tasks_and_columns(tokens)
    if place:
        _fit_headings(tokens, place)
        _highlight(tokens, place)
        for token in _inline(tokens):
            if token.type == "link_open":
                token.attrs = _link(str(token.attrs["href"]), place)
    html = nh3.clean(
        parser.renderer.render(tokens, parser.options, work),
        attributes=_ATTRIBUTES,
        url_schemes={"http", "https", "mailto"},
        link_rel="noopener noreferrer nofollow",
    )
    html = html.replace("<table>", '<div class="scroll" tabindex="0"><table>').replace("</table>", "</table></div>")
    return html.replace("<pre>", '<pre tabindex="0">')


def path_from(address: str, document: str) -> str:
    """The workspace's file that an address in a document names, or nothing if it leads elsewhere."""
    if _ELSEWHERE.match(address):
        return ""
    path = re.sub("^/workspace/", "/", unquote(re.split("[?#]", address)[0]))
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
    addresses = (str(each.attrs.get("src") or each.attrs.get("href") or "") for each in _inline(tokens))
    return [path for address in addresses if (path := path_from(address, document))]


def _inline(tokens: list["Token"]) -> Iterator["Token"]:
    return (each for token in tokens for each in token.children or ())


def _link(address: str, place: Place) -> dict[str, Any]:
    """One that leads nowhere is left as its words."""
    if _ELSEWHERE.match(address):
        return {"href": address}
    file, _, heading = address.partition("#")
    anchor = f"#{ANCHOR}{quote(_slug(unquote(heading)))}" if heading else ""
    if path := path_from(file, place.document):
        return {"href": place.page_of(path + "/" * file.endswith("/")) + anchor}
    if file or not anchor or not place.document:
        return {}
    return {"href": anchor if place.has_anchors else place.page_of(place.document) + anchor}


def _slug(words: str) -> str:
    """As GitHub makes it, since that is what writers expect."""
    return re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")


def _fit_headings(tokens: list["Token"], place: Place) -> None:
    """They start at the level that the page has room for, and skip none."""
    above: list[str] = []
    seen: Counter[str] = Counter()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            above = [*(tag for tag in above if tag < token.tag), token.tag]
            token.tag = tokens[index + 2].tag = f"h{min(place.top_heading + len(above) - 1, 6)}"
            if place.has_anchors:
                slug = _slug("".join(each.content for each in tokens[index + 1].children or ()))
                token.attrs["id"] = ANCHOR + slug + (f"-{seen[slug]}" if seen[slug] else "")
                seen[slug] += 1


def _mark_tasks_and_columns(tokens: list["Token"]) -> None:
    for index, token in enumerate(tokens):
        if side := _ALIGNED.get(str(token.attrs.get("style"))):
            token.attrs["class"] = side
        words = token.children
        if words and index > 1 and tokens[index - 2].type == "list_item_open" and words[0].type == "text":
            if not (task := _TASK.match(token.content)) or not words[0].content.startswith(task[0]):
                continue
            tokens[index - 2].attrs["class"] = "task"
            look, label = ("box", "To do") if task[1] == " " else ("box ticked", "Done")
            box = f'<span class="{look}" role="img" aria-label="{label}"></span>'
            words[0].type, words[0].content = "html_inline", box + escape(words[0].content[task.end() :])


def _highlight(tokens: list["Token"], place: Place) -> None:
    fences = [token for token in tokens if token.type == "fence" and token.info.strip()]
    if fences and place.highlight:
        coloured = place.highlight([(token.info.split()[0], token.content) for token in fences])
        for token, html in zip(fences, coloured, strict=True):
            token.type, token.content = "html_block", f"<pre><code>{html}</code></pre>"


def _bare_tag(state: Any, silent: bool) -> bool:
    if not state.env.get("place") or not (tag := _BARE_TAG.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("html_inline", "", 0).content = tag[0]
    state.pos = tag.end()
    return True


def _count_step(state: Any, *_: Any) -> bool:
    """A rule that matches nothing. It comes first, so the parser calls it wherever it looks."""
    state.env["steps_left"] -= 1
    if state.env["steps_left"] < state.env["tokens"]:
        raise TooIntricate
    return False


def _count_line(state: Any, *_: Any) -> bool:
    state.env["tokens"] = len(state.tokens)
    return _count_step(state)


def _image(renderer: Any, tokens: Any, index: int, options: Any, work: dict[str, Any]) -> str:
    address, place = tokens[index].attrs["src"], work["place"]
    name = escape(tokens[index].content or address)
    path = path_from(address, place.document) if place and work["images_left"] else ""
    if path and (source := place.image_of(path)):
        work["images_left"] -= 1
        return f'<img src="{escape(source)}" alt="{name}" loading="lazy">'
    return f"<em>[image: {name}]</em>"


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    parser.add_render_rule("image", _image)
    parser.inline.ruler.before("html_inline", "bare_tag", _bare_tag)
    parser.inline.ruler.before("text", "count", _count_step)
    parser.block.ruler.before("table", "count", _count_line, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    return parser
