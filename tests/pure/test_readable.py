import random
import socket

import pytest

from missions.tools.plain_text import Unreadable
from missions.tools.readable import MAX_LINKS, MAX_MARKUP_BYTES, Page, readable
from tests.pure.samples import pdf, saved, workbook

URL = "https://site.example/news/today.html"
PROSE = "".join(
    f"<p>In year {n} of the survey the tide rose further than before, and the harbour wall had to be raised.</p>"
    for n in range(8)
)
ARTICLE = f"""<!doctype html><html><head><title>Rising
    tides</title><script>track("me")</script></head><body>
    <nav><a href="/">Home</a></nav>
    <article><h1>Rising tides</h1>{PROSE}
    <p>All of the figures come from <a href="data.html#table">the survey</a>, which runs each spring.</p></article>
    <footer>All rights reserved</footer></body></html>"""
RSS = """<?xml version="1.0" encoding="iso-8859-1"?><rss version="2.0"><channel><title>Café news</title>
    <item><title>Tea &amp; cake</title><link>/tea</link><pubDate>Sat, 02 Jan 2027 08:00:00 GMT</pubDate>
    <description>&lt;p&gt;See the &lt;a href="/menu"&gt;menu&lt;/a&gt;.&lt;/p&gt;</description></item>
    </channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>Releases</title><entry><title>2.0</title>
    <link href="https://site.example/2.0"/><updated>2027-01-02T08:00:00Z</updated>
    <content type="text">Now a &lt; b.</content></entry></feed>"""


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a name was looked up"))


@pytest.mark.parametrize("content_type", ["text/html; charset=UTF-8", "application/xhtml+xml", ""])
def test_an_article_keeps_its_links_and_loses_the_page_around_it(content_type):
    page = readable(URL, content_type, ARTICLE.encode())
    assert page.title == "Rising tides"
    assert "come from [the survey](https://site.example/news/data.html#table), which" in page.text
    assert page.text.endswith(
        "Other links:\n- [Home](https://site.example/)\n\n"
        "[Left out: 1 line of the page's menus and footer. Fetch it with whole=true to read all.]"
    )
    assert readable(URL, content_type, ARTICLE.encode(), whole=True).text.endswith("spring.\nAll rights reserved")
    assert "track" not in page.text
    assert "rights reserved" not in page.text
    assert page.links == ["https://site.example/news/data.html", "https://site.example/"]


def test_the_facts_beside_the_prose_are_kept_in_their_order():
    menu = "".join(f'<li><a href="/{n}">Aisle {n}</a>' for n in range(30))
    markup = f"""<ul>{menu}</ul><h1>Kettle</h1><div class="description">{PROSE}</div>
        <form action="/cart"><input type="hidden" value="token"><p><del>€49</del> <b>€39<sup>90</sup></b></p>
        <label>Size<select><option>1 l<option selected>2 l<option disabled>3 l</select></label>
        <p><label><input type="checkbox" checked>Gift wrap</label><input type="submit" value="Sold out"></form>
        <table><caption>Delivery</caption><tr><th colspan="2">Zone<th>Days
        <tr><td rowspan="2">EU<td>North<td>2<tr><td>South<td><svg aria-label="None"><path/></svg></table>
        <aside><dl><dt>Power<dd>2 kW</dl><span>2</span><span>40</span></aside>
        <noscript>In 3 shops</noscript><ol start="7"><li><p>Descale</ol><pre>a\n  b</pre>
        <a href="/mug"><h2>Mug</h2><p>Blue</p></a>
        <table><tr><td>Cell</td>Stray<td>Other</table><iframe src="//maps.example/" title="Map"></iframe>
        <footer><p>Free over €50<p>Imprint</footer></body></html><p>Late"""
    lines = readable(URL, "text/html", markup.encode()).text.splitlines()
    assert lines[1] == "# Kettle"
    assert lines[10 : lines.index("Other links:") - 1] == [
        "~~€49~~ €39<sup>90</sup>",
        "Size [Choice: 1 l | 2 l (selected) | 3 l (disabled)]",
        "☒ Gift wrap [Sold out]",
        *("Delivery", "| Zone | ← | Days |", "| --- | --- | --- |", "| EU | North | 2 |", "| ↑ EU | South | None |"),
        *("Power", ": 2 kW", "2 40", "In 3 shops", "7. Descale", "```", "a", "  b", "```"),
        *("## [Mug](https://site.example/mug)", "Blue", "Cell", "Stray", "Other"),
        *("[Frame: Map](https://maps.example/)", "Free over €50", "Late"),
    ]
    assert lines[-1].startswith("[Left out: 11 lines")


def test_a_menu_that_is_never_closed_does_not_take_the_page_with_it():
    assert readable(URL, "text/html", f"{PROSE}<nav>Menu<article>Kept</article>".encode()).text.endswith("Kept")


def test_a_short_index_gives_its_text_and_links():
    markup = b"""<base href="/docs/"><h1>Index</h1><ul><li><a href="a b.html">First</a> part
        <li><a href="//b.example/#x"><img alt="Second"></a></ul>
        <a href="mailto:a@b.example">Mail</a> <a href="javascript:go()">Go</a>
        <a href="http://[bad">Bad</a> <a href="#top">Top</a>"""
    assert readable(URL, "text/html", markup) == Page(
        "Index",
        "# Index\n- [First](https://site.example/docs/a%20b.html) part\n- [Second](https://b.example/#x)\n"
        "Mail Go Bad Top",
        ["https://site.example/docs/a%20b.html", "https://b.example/"],
    )


def test_links_are_bounded_in_number():
    markup = "".join(f'<li><a href="/{n}">Page {n}</a>' for n in range(MAX_LINKS + 50))
    page = readable(URL, "text/html", markup.encode())
    assert page.links == [f"https://site.example/{n}" for n in range(MAX_LINKS)]
    assert "[Page 0](https://site.example/0)" in page.text
    assert page.text.endswith("[Only the first 5,000 links can be fetched without asking.]")


@pytest.mark.parametrize(
    ("content_type", "head", "encoding"),
    [
        ("text/html; charset=koi8-r", "", "koi8-r"),
        ("text/html", '<meta charset="windows-1251">', "cp1251"),
        ("text/html; charset=nonsense", '<?xml version="1.0" encoding="utf-8"?>', "utf-8"),
        ("text/html", "", "utf-16"),
        ("text/plain; charset=koi8-r", "", "koi8-r"),
    ],
)
def test_the_declared_encoding_is_used(content_type, head, encoding):
    assert readable(URL, content_type, f"{head}Привет".encode(encoding)).text == "Привет"


@pytest.mark.parametrize("content_type", ["application/rss+xml", "text/xml", "text/html"])
def test_an_rss_feed_lists_its_entries(content_type):
    assert readable(URL, content_type, RSS.encode("latin-1")) == Page(
        "Café news",
        "## [Tea & cake](https://site.example/tea)\nSat, 02 Jan 2027 08:00:00 GMT\n"
        "See the [menu](https://site.example/menu).",
        ["https://site.example/tea", "https://site.example/menu"],
    )


def test_an_atom_feed_lists_its_entries():
    page = readable(URL, "application/atom+xml", ATOM.encode())
    assert page.text == "## [2.0](https://site.example/2.0)\n2027-01-02T08:00:00Z\nNow a < b."


def test_a_feed_says_what_it_leaves_out():
    entry = '<entry><title>T</title><summary>Short</summary><content type="text">Long</content></entry>'
    feed = f'<feed xmlns="http://www.w3.org/2005/Atom">{entry * 201}</feed>'.encode()
    text = readable(URL, "text/xml", feed).text
    assert "all but the first 200 of 201 entries, and the entries' full text. Fetch it with whole=true" in text
    assert readable(URL, "text/xml", feed, whole=True).text == "\n\n".join(["## T\nLong"] * 201)


def test_a_feed_can_not_pull_in_a_local_file(tmp_path):
    file = tmp_path / "private.xml"
    file.write_text("private words")
    feed = f'<!DOCTYPE rss [<!ENTITY x SYSTEM "{file.as_uri()}">]><rss><channel><item><title>&x;</title></item>'
    for content in (feed + "</channel></rss>", str(file)):
        assert "private words" not in readable(URL, "application/rss+xml", content.encode()).text


def test_json_and_text_come_as_they_are_with_the_addresses_in_them():
    text = r'{"n": 1.10, "next": "https:\/\/api.example\/?page=2", "see": "(https://wiki.example/Tide_(sea))."}'
    page = readable(URL, "application/json", text.encode())
    assert (page.text, page.links) == (text, ["https://api.example/?page=2", "https://wiki.example/Tide_(sea)"])


def test_documents_are_read_whatever_the_server_calls_them():
    page = readable("https://site.example/q1%20report.pdf", "text/html", pdf("See https://a.example/x."))
    assert (page.title, page.text[:9], page.links) == ("q1 report.pdf", "[Page 1]\n", ["https://a.example/x"])
    assert readable(URL, "application/octet-stream", saved(workbook(S=[[1, 2]]))).text.endswith("| 1 | 1 | 2 |")


@pytest.mark.parametrize(
    ("content_type", "make", "cause"),
    [
        ("text/html", lambda: b"<div>" * 5000 + b"Lost", "nested too deeply"),
        ("image/png", lambda: b"\x89PNG", "image/png"),
        ("application/octet-stream", lambda: random.Random(5).randbytes(2000), "binary"),
        ("application/octet-stream; charset=utf-8", lambda: random.Random(5).randbytes(2000), "binary"),
        ("text/html", lambda: b"a" * (MAX_MARKUP_BYTES + 1), "too large"),
    ],
)
def test_what_has_no_readable_text_is_refused_with_the_cause(content_type, make, cause):
    with pytest.raises(Unreadable, match=cause):
        readable(URL, content_type, make())


def test_broken_markup_never_crashes_and_gives_only_web_links():
    parts = ["", "<a href=", '"', "/x#y", "ftp://f", "http://[", "&#1;", "&#xD800;", "\x0c", ">", "<", "<p>", "</html>"]
    parts += ["<!--", "<table><td>", "<rss>", "<item>", "<link>", "<title>", "</item>", "<base href=", PROSE, "é"]
    parts += ["<sup>", "</a>", "<pre>", "<li>", "<ol>", "<tr><td rowspan=2>", "<select>", "<iframe src=/f>", " ", "<s>"]
    dice = random.Random(6)
    for _ in range(300):
        page = readable(URL, "text/html", "".join(dice.choices(parts, k=dice.randint(0, 14))).encode())
        assert all(link.startswith(("http://", "https://")) and "#" not in link for link in page.links)
