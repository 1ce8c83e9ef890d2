"""One walk over every page of the access table, in a tenant that has something on each."""

from importlib.resources import files

from tests.pages import scenes
from tests.pages.access_table import PARAMETERS, ROUTES
from tests.support.browser import PHONE, WIDE
from tests.support.model import call, finish
from tests.ticks.support import write_to

AXE = (files("axe_playwright_python") / "axe.min.js").read_text()
SIGN_IN = "/sign-in/?next=/"
SERIOUS = """async ([runOnly, exclude]) => {
    const options = {runOnly, resultTypes: ['violations'], preload: false};
    const {violations} = await axe.run({include: [':root'], exclude}, options);
    return violations.filter(each => ['serious', 'critical'].includes(each.impact))
        .map(each => `${each.id}: ${each.nodes[0].html.slice(0, 120)}`);
}"""
WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]
UNFIT_FOR_A_PHONE = """() => [...document.querySelectorAll('a, button, summary, select, textarea, input')]
    .filter(e => e.checkVisibility() && !e.matches('p a, .notice a, .prose a'))
    .map(e => e.closest('label') ?? e)
    .filter(e => Math.min(e.offsetHeight, e.offsetWidth) < 44).map(e => `too small: ${e.outerHTML.slice(0, 120)}`)
    .concat(document.documentElement.scrollWidth > innerWidth ? ['it scrolls sideways'] : [])"""


def whole_pages(client, values):
    """The rest of the routes are the API, downloads, parts of pages, redirects, or take only a POST."""
    for path in (route.format(**values) for route in ROUTES if not route.startswith("/v1/")):
        response = client.get(path)
        if response.status_code == 200 and response.getvalue().startswith(b"<!doctype html>"):
            yield path


def test_every_page_passes_axe_light_and_dark_fits_a_phone_and_logs_no_error(api, model, webhook, signed_in, visit):
    client = signed_in(administrator=True)
    model.plan("Send " + "x" * 150)
    model.work(call("write_file", path="y" * 150, content="z" * 300), finish())
    waiting = api.run("w" * 300, level="suggest")["id"]
    with api.scope():
        values = {name: find() for name, find in PARAMETERS.items()}
    values |= {"mission_id": scenes.every_ending(api, model)["id"], "path": "brief.md"}
    write_to(api, "A **post**", "private-hive")
    paths = [*whole_pages(client, values), f"/missions/{waiting}/", "/nowhere/", SIGN_IN]
    assert len(paths) > 35

    page, faults, schemes = visit("/account/", administrator=True), [], ["light", "dark"]
    page.add_init_script(AXE)
    for path, viewport in [("/settings/budget/", WIDE), *((path, PHONE) for path in paths)]:
        if path == SIGN_IN:
            page.context.clear_cookies()
        page.set_viewport_size(viewport)
        page.goto(path)
        page.wait_for_function("() => !document.querySelector('#narrative > p')")
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        seen_before = [] if viewport == WIDE or path == "/" else [".sidebar"]
        found = page.evaluate(UNFIT_FOR_A_PHONE) if viewport == PHONE else []
        for scheme, rules in zip(schemes, (WCAG, ["color-contrast"]), strict=True):
            page.emulate_media(color_scheme=scheme)
            found += page.evaluate(SERIOUS, [rules, seen_before])
        schemes.reverse()  # a page loads in the scheme that the last one ended in, which saves drawing it once more
        faults += [f"{path}: {fault}" for fault in found]
    page.problems[:] = [text for text in page.problems if not text.endswith("/nowhere/")]
    assert not faults, "\n".join(faults)
