"""Turn a fetched response into text that a model can read, and the links that it may follow. No network is used."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from typing import Any
from urllib.parse import unquote, urldefrag, urlsplit

from missions.tools import markup, urls
from missions.tools.documents import is_document, parsed, to_text
from missions.tools.main_text import main_lines
from missions.tools.markup import absolute, one_line
from missions.tools.plain_text import Unreadable, decode

MAX_LINKS = 5_000
MAX_MARKUP_BYTES = 10_000_000
_MOST_PARSED_HERE = 100_000  # characters; for less, a process of its own would cost more than the parsing
_LONGEST_TITLE = 300
_MOST_ENTRIES = 200
_MOST_OTHER_LINKS = 20
_LONGEST_STUB = 500  # characters outside links; a page with no more is there for what it leads to or frames

_FEED = re.compile(r"<(?:rss|feed|rdf:RDF)[\s>]")
_HTML = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+)?(?:<!--.*?-->\s*+)?<(?:!doctype html|html|head|body)", re.I | re.S)
_REFRESH = re.compile(r"\s*[\d.]+(?:[\s;,]+(?:url\s*=\s*)?['\"]?([^'\"]*))?", re.IGNORECASE)
_NAMES = {"application/pdf": "download.pdf", "message/rfc822": "download.eml"}


@dataclass(frozen=True)
class Page:
    title: str
    text: str
    links: list[str]
    onward: str = ""  # where a browser would go by itself, if the page is only a step on the way
    frames: list[str] = field(default_factory=list)  # if they are most of the page


def readable(
    url: str,
    content_type: str,
    content: bytes,
    whole: bool = False,
    cancelled: Callable[[], bool] = lambda: False,
    refresh: str = "",
) -> Page:
    """The page in a response with these Content-Type and Refresh headers. Raises `Unreadable` with the cause."""
    from w3lib.encoding import html_to_unicode

    media_type = media_type_of(content_type)
    name = unquote(urlsplit(url).path.rpartition("/")[2])
    if is_document(as_named := _NAMES.get(media_type, name), content):
        return _plain(url, name, to_text(as_named, content, cancelled))
    if media_type.startswith(("image/", "audio/", "video/", "font/")) and not media_type.endswith("+xml"):
        raise Unreadable(f"The address leads to a binary file ({media_type}), which has no text.")
    if media_type.startswith("text/") or media_type.endswith(("xml", "json")):
        text = html_to_unicode(content_type, content, url=url)[1]  # honours what the server or the page declares
    else:
        text = decode(content).text
    text = text.replace("\0", "").replace("\r\n", "\n")
    starts_as_html = bool(_HTML.match(text, 0, 5000))
    is_feed = text.lstrip().startswith("<") and not starts_as_html and _FEED.search(text, 0, 2000)
    is_html = "html" in media_type or (starts_as_html and media_type != "text/plain")
    if (is_feed or is_html) and len(content) > MAX_MARKUP_BYTES:
        raise Unreadable(f"The page is too large: the limit is {MAX_MARKUP_BYTES // 10**6} MB.")
    read = partial(_read, url, name, text, bool(is_feed), is_html, whole, refresh)
    return parsed(read, cancelled) if len(text) > _MOST_PARSED_HERE else read()


def media_type_of(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _refreshes_to(url: str, refresh: str) -> str:
    """The address in a Refresh header, or in the meta tag that stands for one. It may be the page's own."""
    found = _REFRESH.match(refresh)
    return absolute(url, found[1] or "") if found else ""


def _read(url: str, name: str, text: str, is_feed: bool, is_html: bool, whole: bool, refresh: str) -> Page:
    if is_feed and (page := _feed(url, text, whole)):
        return page
    return _html(url, text, whole, refresh) if is_html else _plain(url, name, text)


def _page(url: str, title: str, text: str, links: Iterable[str]) -> Page:
    kept: dict[str, None] = {}
    for link in links:
        if (target := urldefrag(absolute(url, link)).url) and target not in kept:
            if len(kept) == MAX_LINKS:
                text += f"\n\n[Only the first {MAX_LINKS:,} links can be fetched without asking.]"
                break
            kept[target] = None
    return Page(one_line(title, _LONGEST_TITLE), text, list(kept))


def _plain(url: str, name: str, text: str) -> Page:
    return _page(url, name, text, urls.in_text(text))


def _html(url: str, source: str, whole: bool, refresh: str) -> Page:
    tree = markup.parse(url, source)
    title = tree.xpath("string(//title[not(ancestor::svg)])") or tree.xpath("string(//h1)")
    lines = markup.lines_of(tree)
    kept = lines if whole else main_lines(tree, lines)
    text = "\n".join(line.text for line in kept)
    if "| ← |" in text or "| ↑ " in text:
        text = f"[{markup.MERGED_NOTE}]\n{text}"
    shown = dict.fromkeys(urls.in_text(text))
    if len(kept) < len(lines):
        in_text = set(kept)
        text += _left_out([line for line in lines if line not in in_text])
    meta = tree.xpath("string(//meta[translate(@http-equiv, 'REFSH', 'refsh') = 'refresh']/@content)")
    if (onward := _refreshes_to(tree.get("base", url), meta or refresh)) not in ("", url):
        text += f"\n\n[A browser would go on to {onward} by itself.]"
    targets = tree.xpath("(//a | //area | //frame | //iframe)/@href", smart_strings=False)
    page = _page(url, title, text, [*shown, *filter(None, [onward]), *targets])
    if sum(line.own_length for line in lines) > _LONGEST_STUB:
        return page
    return replace(page, onward=onward, frames=tree.xpath("(//frame | //iframe)/@href", smart_strings=False))


def _left_out(lines: list[markup.Line]) -> str:
    """Some of the menu's links are given, as the next page is often what the reader came for."""
    links = list(dict.fromkeys(line.text.lstrip("-# ") for line in lines if not line.own_length))
    listed = "".join(f"\n- {link}" for link in links[:_MOST_OTHER_LINKS])
    others = f"\n\nOther links:{listed}" if listed else ""
    if not (rest := len(lines) - len(links[:_MOST_OTHER_LINKS])):
        return others
    count = f"{rest:,} line{'s' * (rest > 1)}"
    return f"{others}\n\n[Left out: {count} of the page's menus and footer. Fetch it with whole=true to read all.]"


def _feed(url: str, source: str, whole: bool) -> Page | None:
    import feedparser  # type: ignore[import-untyped]

    # A stream, because feedparser takes a string for an address to fetch, and bytes for a file to open.
    stream = BytesIO(source.encode(errors="replace"))
    headers = {"content-location": url, "content-type": "application/xml; charset=utf-8"}
    try:
        feed = feedparser.parse(stream, response_headers=headers)
    except (ValueError, OverflowError):  # a broken character reference or address: the source is still worth reading
        return None
    if not feed.entries:
        return None
    sections, links, has_more = [], [], False
    for entry in feed.entries[: None if whole else _MOST_ENTRIES]:
        title = _feed_text(url, entry.get("title_detail")) or "(No title)"
        link = absolute(url, entry.link) if entry.get("link") else ""
        summary, full = entry.get("summary_detail"), entry.get("content", [None])[0]
        has_more |= bool(summary and full and summary.value != full.value)
        lines = [f"## [{title}]({link})" if link else f"## {title}", entry.get("published") or entry.get("updated")]
        lines.append(_feed_text(url, (full or summary) if whole else (summary or full)))
        lines += [f"Attached: {absolute(url, each.href)}" for each in entry.get("enclosures", ()) if each.get("href")]
        sections.append("\n".join(filter(None, lines)))
        links += [link] if link else []
    lacks = [f"all but the first {_MOST_ENTRIES} of {len(feed.entries):,} entries"] * (
        len(sections) < len(feed.entries)
    )
    if lacks := lacks + ["the entries' full text"] * (has_more and not whole):
        sections.append(f"[Left out: {', and '.join(lacks)}. Fetch it with whole=true to read all.]")
    text = "\n\n".join(sections)
    return _page(url, _feed_text(url, feed.feed.get("title_detail")), text, [*links, *urls.in_text(text)])


def _feed_text(url: str, detail: Any) -> str:
    if not detail:
        return ""
    return markup.whole_text(url, detail.value) if "html" in detail.type else str(detail.value)
