"""Turn a fetched response into text that a model can read, and the links that it may follow. No network is used."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from missions.tools import urls
from missions.tools.documents import Unreadable, decode, is_document, parsed, to_text

MAX_LINKS = 5_000
MAX_MARKUP_BYTES = 10_000_000
_MOST_PARSED_HERE = 100_000  # characters; for less, a process of its own would cost more than the parsing
_LONGEST_TITLE = 300
_MOST_ENTRIES = 200
_MOST_OTHER_LINKS = 40
# Past this, looking for the article takes many seconds, so the whole page is given.
_MOST_ARTICLE_ELEMENTS = 20_000
# Less than this is no article, but what was left of an index, a form or a notice.
_SHORTEST_ARTICLE = 400

_FEED = re.compile(r"<(?:rss|feed|rdf:RDF)[\s>]")
_HTML = re.compile(r"\s*<(?:!doctype html|html|head|body)", re.IGNORECASE)
_BLOCK = re.compile(r"p|div|br|li|tr|dt|dd|h\d|pre|blockquote|section|article|header|footer|nav|main|table|ul|ol")
_BREAK = "\u2029"


@dataclass(frozen=True)
class Page:
    title: str
    text: str
    links: list[str]


def readable(url: str, content_type: str, content: bytes) -> Page:
    """The page in a response whose Content-Type header is `content_type`. Raises `Unreadable` with the cause."""
    from w3lib.encoding import html_to_unicode

    media_type = content_type.partition(";")[0].strip().lower()
    name = unquote(urlsplit(url).path.rpartition("/")[2])
    if is_document(content) or media_type == "application/pdf":
        return _plain(url, name, to_text("download.pdf" if media_type == "application/pdf" else name, content))
    if media_type.startswith(("image/", "audio/", "video/", "font/")) and not media_type.endswith("+xml"):
        raise Unreadable(f"The address leads to a binary file ({media_type}), which has no text.")
    if media_type.startswith("text/") or media_type.endswith(("xml", "json")):
        text = html_to_unicode(content_type, content, url=url)[1]  # honours what the server or the page declares
    else:
        text = decode(content).text
    text = text.replace("\0", "").replace("\r\n", "\n")
    is_feed = text.lstrip().startswith("<") and not _HTML.match(text) and _FEED.search(text, 0, 2000)
    is_html = "html" in media_type or (media_type in ("", "application/octet-stream") and _HTML.match(text))
    if (is_feed or is_html) and len(content) > MAX_MARKUP_BYTES:
        raise Unreadable(f"The page is too large: the limit is {MAX_MARKUP_BYTES // 10**6} MB.")
    read = partial(_read, url, name, text, bool(is_feed), bool(is_html))
    return parsed(read) if len(text) > _MOST_PARSED_HERE else read()


def _read(url: str, name: str, text: str, is_feed: bool, is_html: bool) -> Page:
    if is_feed and (page := _feed(url, text)):
        return page
    return _html(url, text) if is_html else _plain(url, name, text)


def _page(url: str, title: str, text: str, links: Iterable[str]) -> Page:
    kept: dict[str, None] = {}
    for link in links:
        if len(kept) == MAX_LINKS:
            break
        if target := urldefrag(_absolute(url, link)).url:
            kept[target] = None
    return Page(_one_line(title)[:_LONGEST_TITLE], text, list(kept))


def _absolute(base: str, link: str) -> str:
    """The link as a full web address, or "" if it is none."""
    try:
        url = urljoin(base, link.strip()).replace(" ", "%20")
        parts = urlsplit(url)
    except ValueError:
        return ""
    return url if parts.scheme in ("http", "https") and parts.hostname and len(url) <= urls.MAX_LENGTH else ""


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _plain(url: str, name: str, text: str) -> Page:
    return _page(url, name, text, urls.in_text(text))


def _parse(url: str, markup: str) -> Any:
    """The page's tree, with its links made absolute and without what a reader never sees."""
    from lxml import etree, html

    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    printable = re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", markup).encode(errors="replace")
    tree: Any = etree.fromstring(printable or b" ", parser)
    if any("Excessive depth" in error.message for error in parser.error_log):
        raise Unreadable("The page is nested too deeply to read.")
    if tree is None:
        return html.Element("html")
    etree.strip_elements(tree, "script", "style", "template", "svg", with_tail=False)
    base = _absolute(url, tree.xpath("string(//base/@href)")) or url
    for anchor in list(tree.iter("a")):
        link = anchor.attrib.pop("href", "#")
        if not link.startswith("#") and (target := _absolute(base, link)) and target.isprintable():
            anchor.set("href", target)
        else:
            anchor.tag = "span"
    return tree


def _html(url: str, markup: str) -> Page:
    from trafilatura import extract

    tree = _parse(url, markup)
    title = tree.findtext(".//title") or tree.xpath("string(//h1)")
    anchors = tree.xpath("//a[@href]")
    anchors.sort(key=lambda anchor: any(True for _ in anchor.iterancestors("nav", "header", "footer", "aside")))
    targets = [anchor.get("href") for anchor in anchors]
    text = ""
    if tree.xpath("count(//*)") <= _MOST_ARTICLE_ELEMENTS:
        text = extract(tree, output_format="markdown", include_links=True, favor_recall=True) or ""
    if len(text) < _SHORTEST_ARTICLE:
        text = _whole_text(tree)
        return _page(url, title, text, [*targets, *urls.in_text(text)])
    # trafilatura drops lists of links, and those are often what the reader came for.
    in_article = dict.fromkeys(urls.in_text(text))
    others = {anchor.get("href"): anchor for anchor in anchors if anchor.get("href") not in in_article}
    if listed := [f"- {_markdown_link(anchor)}" for anchor in list(others.values())[:_MOST_OTHER_LINKS]]:
        text += "\n\nOther links:\n" + "\n".join(listed)
    return _page(url, title, text, [*in_article, *targets])


def _markdown_link(anchor: Any) -> str:
    label = _one_line(" ".join(anchor.itertext()) or anchor.xpath("string(.//img/@alt)"))
    return f"[{label[:_LONGEST_TITLE]}]({anchor.get('href')})"


def _whole_text(tree: Any) -> str:
    from lxml import etree

    pieces = []
    for event, element in etree.iterwalk(tree, events=("start", "end")):
        link = element.get("href") if element.tag == "a" else None
        gap = _BREAK if _BLOCK.fullmatch(element.tag) else " " if element.tag in ("td", "th") else ""
        if event == "end":
            pieces += [f"]({link})" if link else gap, element.tail or ""]
        elif element.tag != "title":
            text = element.text or element.get("alt") or ""
            if element.tag == "pre" or (element.getparent() is not None and element.getparent().tag == "pre"):
                text = text.replace("\n", _BREAK)
            pieces += ["[" if link else gap, text]
    return "\n".join(filter(None, map(_one_line, "".join(pieces).split(_BREAK))))


def _feed(url: str, markup: str) -> Page | None:
    import feedparser  # type: ignore[import-untyped]

    # A stream, because feedparser takes a string for an address to fetch, and bytes for a file to open.
    stream = BytesIO(markup.encode(errors="replace"))
    headers = {"content-location": url, "content-type": "application/xml; charset=utf-8"}
    try:
        feed = feedparser.parse(stream, response_headers=headers)
    except (ValueError, OverflowError):  # a broken character reference or address: the source is still worth reading
        return None
    if not feed.entries:
        return None
    sections, links = [], []
    for entry in feed.entries[:_MOST_ENTRIES]:
        title = _feed_text(url, entry.get("title_detail")) or "(No title)"
        link = _absolute(url, entry.link) if entry.get("link") else ""
        heading = f"## [{title}]({link})" if link else f"## {title}"
        lines = [heading, entry.get("published") or entry.get("updated")]
        lines.append(_feed_text(url, entry.get("summary_detail") or entry.get("content", [None])[0]))
        sections.append("\n".join(filter(None, lines)))
        links += [link] if link else []
    if len(feed.entries) > _MOST_ENTRIES:
        sections.append(f"(The first {_MOST_ENTRIES} of {len(feed.entries)} entries.)")
    text = "\n\n".join(sections)
    return _page(url, _feed_text(url, feed.feed.get("title_detail")), text, [*links, *urls.in_text(text)])


def _feed_text(url: str, detail: Any) -> str:
    if not detail:
        return ""
    return _whole_text(_parse(url, detail.value)) if "html" in detail.type else str(detail.value)
