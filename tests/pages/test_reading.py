"""The viewer, for files as they are and as they were handed over."""

from io import BytesIO

import lxml.html
from docx import Document
from PIL import Image
from playwright.sync_api import expect

from tests.pure.samples import pdf, picture, saved, workbook
from tests.support.browser import PHONE
from tests.support.model import finish
from tests.support.web import Web

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20">{}</svg>'
TRIED = """(() => {
    const all = what => [...document.querySelectorAll(what)], heading = getComputedStyle(all('h1')[0]);
    const click = each => each.dispatchEvent(new MouseEvent('click', {bubbles: true}));
    let cookie;
    try { cookie = document.cookie } catch (error) { cookie = error.name }
    return {
        looks: [heading.color, heading.backgroundImage.slice(0, 19), own.naturalWidth],
        clicked: all('p > a, button, svg text').map(click).length,
        left: all('#ran, link, base, title, meta[http-equiv], [*|href]').length,
        origin, cookie,
    };
})()"""
SEALED = {
    "looks": ["rgb(1, 2, 3)", 'url("data:image/svg', 40],
    "clicked": 3,
    "left": 0,
    "origin": "null",
    "cookie": "SecurityError",
}


def test_each_kind_of_deliverable_is_read_as_it_was_handed_over(api, model, signed_in):
    letter = Document()
    letter.add_paragraph("Pay with 4242 4242 4242 4242")
    handed = {
        "out/brief.md": "# Friday\n![Rain](rain.png) [Notes](../notes.txt) [Later](later.md)\n```python\nimport a\n```",
        "book.xlsx": saved(workbook(Long=[["n"], *([n] for n in range(300))], Last=[["town"], ["Oslo"]])),
        "letter.docx": saved(letter),
        "paper.pdf": pdf("First page", "Second page"),
        "locked.pdf": pdf("Hidden", password="secret"),
        "page.html": '<link rel="stylesheet" href="look.css"><img src="logo.svg">4242 4242 4242 4242',
    }
    linked = {"out/rain.png": picture(), "notes.txt": "Old", "look.css": "p{top:0}", "logo.svg": "Old", "a.py": "pass"}
    model.work(finish("See [the script](a.py).", files=list(handed)))
    mission = api.run(files=handed | linked)["id"]
    api.patch("/tenant", mask_cards=True)
    for path in [*handed, *linked, "out/later.md"]:
        api.upload(mission, path, b"Monday")
    client, home = signed_in("viewer"), f"/missions/{mission}/"

    def read(address):
        response = client.get(address if address.startswith("/") else f"{home}deliverables/{address}", follow=True)
        assert response.status_code == 200
        return lxml.html.fromstring(response.text).get_element_by_id("content")

    def behind(page, words):
        return read(page.xpath("//a[contains(., $words)]/@href", words=words)[0])

    brief = read("out/brief.md")
    assert brief.get_element_by_id("doc-friday").tag == "h2" and brief.find_class("hl-keyword")[0].text == "import"
    assert client.get(brief.find(".//img").get("src")).getvalue() == picture()
    assert client.get(f"{home}handed/download/notes.txt").getvalue() == b"Old"
    assert behind(brief, "Notes").findtext(".//pre/code") == "Old"
    assert "Monday" in behind(brief, "as it is now").text_content()
    assert "No copy of this file was kept" in behind(brief, "Later").text_content()
    assert client.get(f"{home}handed/download/out/later.md").status_code == 404
    assert read("a.py").find_class("hl-keyword")[0].text == "pass"
    assert "As handed over" in behind(read(home), "the script").text_content()

    book = behind(brief, "book.xlsx")
    assert book.xpath("//td[last()]/text()")[-3:] == ["198", "town", "Oslo"]
    assert "not shown here: 101" in book.text_content()
    words = read("letter.docx").text_content()
    assert "Pay with" in words and "Masked here" in words and "4242 4242" not in words
    paper = read("paper.pdf")
    _, second = paper.xpath("//img[@loading='lazy']/@src")
    assert Image.open(BytesIO(client.get(second).content)).convert("L").getextrema()[0] < 100  # it has ink
    assert [client.get(second + more).status_code for more in ("0", "x")] == [404, 404]
    assert "Second page" in behind(paper, "Text").text_content()
    assert "The PDF is encrypted" in read("locked.pdf").text_content()
    framed = client.get(read("page.html").find(".//iframe").get("src")).text
    assert "p{top:0}" in framed and "base64,T2xk" in framed and "4242 4242" not in framed


def test_html_and_svg_run_nothing_reach_nothing_and_have_no_cookie(api, visit):
    with Web() as web:
        away, mission = web.url, api.launch(start=False)
        script = f"<script>document.documentElement.id = 'ran'; fetch('{away}/script')</script>"
        html = f"""<!doctype html><title>Unseen</title><meta http-equiv="refresh" content="0; url={away}/refresh">
            <base href="{away}/"><link rel="stylesheet" href="css/look.css"><link rel="stylesheet" href="{away}/css">
            <link rel="preconnect" href="{away}"><link rel="prefetch" href="{away}/prefetch">
            <style>@import "{away}/import"; p {{ background: url({away}/background) }}</style>
            <body class="report" onload="fetch('{away}/onload')">{script}<h1>Rain</h1><img id="own" src="chart.svg">
            <img src="{away}/image"><iframe src="{away}/frame"></iframe><object data="{away}/object"></object>
            <p><a href="{away}/link" ping="{away}/ping">Link</a></p>
            <form action="{away}/form"><button formaction="{away}/button">Send</button></form>
            <svg viewBox="0 0 90 20" width="90"><a xlink:href="{away}/drawn"><text y="15">Drawn</text></a></svg>"""
        files = {
            "page.html": html,
            "css/look.css": ".report > h1 { color: rgb(1, 2, 3); background: url('../chart.svg') }",
            "chart.svg": SVG.format(f'{script}<image href="{away}/in-svg"/><style>@import "{away}/svg-css";</style>'),
        }
        for path, text in files.items():
            api.upload(mission, path, text.encode())
        home = f"/missions/{mission}/"
        page = visit(f"{home}files/page.html", viewport=PHONE)

        assert page.frames[1].evaluate(TRIED) == SEALED
        page.get_by_role("link", name="Fill the window").click()
        page.wait_for_load_state()
        # Playwright's own evaluate never answers in a window that may run no script.
        told = page.context.new_cdp_session(page).send("Runtime.evaluate", {"expression": TRIED, "returnByValue": True})
        assert told["result"]["value"] == SEALED and page.url.endswith("/frame/page.html")

        page.goto(f"{home}files/chart.svg")
        expect(page.locator("#preview img")).to_have_js_property("naturalWidth", 40)
        with page.expect_download() as opened:
            page.evaluate("location = document.querySelector('#preview img').src")
        assert opened.value.suggested_filename == "chart.svg" and page.url.endswith("/files/chart.svg")

        assert web.asked == []
        page.goto(web.serve("/reachable", '<link rel="icon" href="data:,">'))
        assert web.asked == ["/reachable"]
    page.problems[:] = [text for text in page.problems if "Content Security Policy" not in text]
