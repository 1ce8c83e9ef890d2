"""Working the inbox in a browser."""

import re

from playwright.sync_api import expect


def read(page):
    """Skip the moment in which a new card takes no decision."""
    expect(page.locator("#pane")).not_to_have_attribute("aria-busy", "true")
    page.evaluate("document.getElementById('pane').getAnimations({subtree: true}).forEach((each) => each.finish())")


def press(page, key):
    read(page)
    page.keyboard.press(key)


def tap(page, name):
    read(page)
    page.locator("#card").get_by_role("button", name=name, exact=True).click()


def opened(page, card):
    expect(page.locator("#card")).to_have_attribute("data-card", f"{card['id']}:{card['version']}")
    expect(page).to_have_url(re.compile(card["id"]))
