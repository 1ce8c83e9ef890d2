import gzip
import random

import brotli
import pytest

from missions.models import Rule
from missions.tools import urls
from missions.tools import web as web_tool
from tests.pure.samples import pdf
from tests.support.loopback import eventually
from tests.support.model import call, finish
from tests.support.web import Web

FEED = "<rss><channel><title>News</title><item><title>Rain</title><link>/rain</link></item></channel></rss>"


def fetch(url):
    return call("fetch_url", url=url)


def results(api, model, *addresses, **settings):
    """What the model is told of each address, all of which the person gave."""
    model.work(*map(fetch, addresses), finish())
    api.run("Read " + " ".join(addresses), **{"level": "full_auto", "doom_loop_threshold": 20, **settings})
    return model.asked("work")[-1].results


def test_a_page_a_pdf_and_a_feed_are_read_as_outside_content(api, model, web):
    page = web.serve("/a", '<title>Tides</title><p>High at six. <a href="/b">More</a></p><script>x()</script>')
    packed = web.serve("/r.pdf", gzip.compress(pdf("Revenue rose.")), "application/pdf", Content_Encoding="gzip")
    html, document, feed = results(api, model, page, packed, web.serve("/feed", FEED, "application/rss+xml"))
    assert html == (
        f'<outside_content source="{page}">\nTides\n{page}\n\nHigh at six. [More]({web.url}/b)\n</outside_content>'
    )
    assert "Revenue rose." in document
    assert f"[Rain]({web.url}/rain)" in feed


def test_a_page_opens_as_in_a_browser_without_javascript(api, model, web, allowed):
    def behind_a_cookie(status, body, headers):
        def page(handler):
            if handler.headers.get("Cookie") == "seen=1":
                return handler.answer(200, b"Welcome", "text/html")
            return handler.answer(status, body, "text/html", {"Set-Cookie": "seen=1; Path=/", **headers})

        return page

    other, banned = allowed(Web()), allowed(Web())
    with api.scope():
        Rule.objects.create(allows=False, tool="fetch_url", target=banned.host, created_by="the test")
    web.pages["/shop"] = behind_a_cookie(302, b"", {"Location": "/shop"})
    web.pages["/check"] = behind_a_cookie(200, b'<meta http-equiv="refresh" content="0">', {})
    target = web.serve("/new", brotli.compress(b"<p>Moved here"), Content_Encoding="br")
    frames = f'<frameset><frame src="/new"><frame src="/gone"><frame name="ad" src="{other.url}/"></frameset>'
    expected = {
        f"{web.url}/shop": "Welcome",
        f"{web.url}/check": "Welcome",
        web.serve("/old", """<noscript><meta http-equiv=Refresh content="0; URL='/new'"></noscript>"""): "Moved here",
        web.serve("/header", "Wait", Refresh="3;url=/new"): "Moved here",
        web.serve("/scores", '<meta http-equiv="refresh" content="60">Two all'): "Two all",
        web.serve("/story", "Words. " * 100, Refresh="600;url=/new"): f"Words.\n\n[A browser would go on to {target}",
        web.serve("/away", "", Refresh=f"0;url={banned.url}"): "A rule forbids",
        web.serve("/frames", frames): f"[Frame: ad]({other.url}/)\n\n[The frame {target}]\nMoved here\n\n"
        f"[The frame {web.url}/gone could not be read.",
    }
    for result, part in zip(results(api, model, *expected), expected.values(), strict=True):
        assert part in result
    with_cookie = [path for path, headers in zip(web.asked, web.headers, strict=True) if "cookie" in headers]
    assert (with_cookie, other.asked, banned.asked) == (["/shop", "/check"], [], [])


def test_what_can_not_be_read_names_the_cause(api, model, web, monkeypatch):
    monkeypatch.setattr(web_tool, "MAX_BYTES", 2_000_000)
    web.pages["/drop"] = lambda handler: handler.hang_up()
    causes = {
        f"{web.url}/missing": "404 Not Found",
        f"{web.url}/drop": "broke off",
        web.redirect("/loop", "/loop"): "more than 10 times",
        web.redirect("/mail", "ftp://127.0.0.1/file"): "not a web address",
        web.serve("/big", b"a" * 2_000_001): "limit is 2 MB",
        web.serve("/packed", gzip.compress(b"a" * 3_000_000), Content_Encoding="gzip"): "limit is 2 MB",
        web.serve(
            "/half", gzip.compress(random.Random(1).randbytes(9000).hex().encode())[:5000], Content_Encoding="gzip"
        ): "incomplete",
        web.serve("/photo", b"\x89PNG", "image/png"): "binary file",
        "file:notes.txt": "Give an http",
        f"http://me@{web.host}/": "no password",
    }
    for result, cause in zip(results(api, model, *causes), causes.values(), strict=True):
        assert "Error: " in result and cause in result


def test_a_trickle_ends_at_the_time_limit(api, model, web, monkeypatch):
    def trickle(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n")
        while not web.closed.wait(0.02):
            handler.wfile.write(b"a")
            handler.wfile.flush()

    monkeypatch.setattr(web_tool, "TIMEOUT_SEC", 0.2)
    web.pages["/slow"] = trickle
    assert "took too long" in results(api, model, f"{web.url}/slow")[0]


def test_a_private_address_is_refused_directly_and_after_a_redirect(api, model, web):
    with Web() as private:
        hidden = private.serve("/", "Hidden")
        told = results(api, model, hidden, web.redirect("/away", hidden))
    assert (["private address" in result for result in told], private.asked) == ([True, True], [])


def test_a_deny_rule_holds_after_a_redirect(api, model, web, allowed):
    banned = allowed(Web())
    with api.scope():
        Rule.objects.create(allows=False, tool="fetch_url", target=banned.host, created_by="the test")
    told = results(api, model, banned.url, web.redirect("/away", banned.url), web.redirect("/in", web.serve("/", "Hi")))
    assert (["A rule forbids" in result for result in told], banned.asked) == ([True, True, False], [])
    assert "Hi" in told[2]


def test_the_middle_of_a_long_page_is_reached_through_recall(api, model, web):
    page = web.serve("/long", "Filler. " * 20_000 + "The code is 4711. " + "Filler. " * 20_000, "text/plain")
    model.work(fetch(page), call("recall", action=1, offset=159_000), finish())
    api.run(f"Read {page}", level="full_auto")
    first, second = model.asked("work")[-1].results
    assert ("4711" in first, "recall with action=1" in first) == (False, True)
    assert "The code is 4711." in second and second.startswith("<outside_content")


def test_stop_interrupts_a_fetch(api, model, web, pool):
    web.pages["/slow"] = lambda handler: web.closed.wait()
    model.work(fetch(f"{web.url}/slow"))
    mission = api.launch(f"Read {web.url}/slow", level="full_auto")
    eventually(lambda: web.asked)
    api.post(f"/missions/{mission}/stop")
    (ended,) = eventually(lambda: api.events(mission, "action.failed"), timeout=web_tool.TIMEOUT_SEC / 2)
    assert ("interrupted" in ended["data"]["result"], api.cards()) == (True, [])


def search(api, model, web, path="", secret=None):
    api.post("/connectors", name="find", kind="search", url=web.url + path, secret=secret)
    model.work(call("web_search", query="tides & moon"), finish())
    api.run(level="full_auto")
    return model.asked("work")[-1].last


@pytest.mark.parametrize("path", ["", "/search/"])
def test_searxng_is_asked_for_json(api, model, web, path):
    web.searxng("https://a.example/1", "javascript:x()", None)
    told = search(api, model, web, path)
    assert "\nResult 0\nhttps://a.example/1\nAn excerpt.\n\n[Results with no web address are left out: 2.]" in told
    assert web.asked == ["/search?q=tides+%26+moon&format=json"]


def test_a_search_says_what_it_cut(api, model, web):
    hits = [{"url": f"https://a.example/{n}", "content": "word " * 100} for n in range(9)]
    web.serve("/search", {"results": hits, "unresponsive_engines": [["a", "timeout"]]}, "application/json")
    told = search(api, model, web)
    assert (told.count(" [cut]"), "first 8 results" in told, "1 of the search's engines" in told) == (8, True, True)


def test_brave_gets_its_key_in_a_header(api, model, web):
    hit = {"url": "https://a.example/", "title": "Q&amp;A", "description": "It&#x27;s high."}
    web.serve("/res/v1/web/search", {"type": "search", "query": {}, "web": {"results": [hit]}}, "application/json")
    assert "Q&A\nhttps://a.example/\nIt's high." in search(api, model, web, "/res/v1/web/search", "brave-key-123")
    assert web.headers[0]["x-subscription-token"] == "brave-key-123"


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (403, "", "search.formats"),
        (200, "<html>", "did not answer as SearXNG"),
        (200, {"results": [], "unresponsive_engines": [["a", "timeout"]]}, "engines did not answer"),
    ],
)
def test_a_failed_search_is_not_mistaken_for_no_results(api, model, web, status, body, cause):
    web.serve("/search", body, status=status)
    assert cause in search(api, model, web)


@pytest.mark.parametrize(
    ("typed", "fetched"),
    [
        ("See Example.com/Docs.", "https://example.com/Docs/"),
        ("(https://a.example/x?y=1#top),", "https://A.example:443/x?y=1"),
        ("“www.a.example”", "https://www.a.example/"),
        ("[it](https://a.example/Foo_(bar))", "https://a.example/Foo_(bar)"),
        ("https://bücher.example/größe", "https://xn--bcher-kva.example/gr%C3%B6%C3%9Fe"),
    ],
)
def test_an_address_is_recognised_as_people_type_it(typed, fetched):
    assert urls.key(fetched) in urls.keys(urls.typed_in(typed)).split()


def test_an_address_with_anything_added_is_another_address():
    dice, given = random.Random(5), "https://a.example/docs/page?id=7"
    for _ in range(500):
        place = dice.randrange(len("https://"), len(given) + 1)
        added = dice.choice(["x", "%41", "?a", "&", "x@", "//", "\\"])
        assert urls.key(given[:place] + added + given[place:]) != urls.key(given)


@pytest.mark.parametrize(
    ("address", "target", "allows", "forbids"),
    [
        ("https://A.example./x", "a.example", True, True),
        ("https://a.example:8443/", "https://A.example/", True, True),
        ("https://a.example/", "a.example:8443", False, False),
        ("https://b.a.example/", "a.example", False, True),
        ("https://b.a.example/", "*.a.example", True, True),
        ("https://ba.example/", "a.example", False, False),
        ("https://a.example.b.example/a.example", "a.example", False, False),
        ("https://a.example/docs/x", "a.example/docs", True, True),
        ("https://a.example/docs/../x", "a.example/docs", False, False),
    ],
)
def test_what_a_rule_for_a_host_covers(address, target, allows, forbids):
    tool = web_tool.FetchUrl(url=address)
    assert (tool.covered_by(target), tool.forbidden_by(target)) == (allows, forbids)
