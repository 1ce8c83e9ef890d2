"""The whole job, in Chromium, against real processes."""

import re
import threading

import pytest
from django.conf import settings
from playwright.sync_api import expect

from tests.pages.scenes import BRIEF
from tests.support.model import call, finish, say, write

STORY = "The agent wrote the brief."


def narrate(request):
    fact = re.search(r'"id": ?"(F\d+)", ?"outcome": ?"good"', request.text)[1]
    return say({"sentences": [{"text": STORY, "cites": [fact], "outcome": "good"}]})


@pytest.mark.parametrize("kind", ["cluster" if settings.ON_POSTGRES else "site"])
def test_a_first_owner_launches_approves_and_reads_the_narrative(kind, request, model, new_page):
    installation, may_plan = request.getfixturevalue(kind), threading.Event()
    model.plan("Write the brief")
    plan = model.on["plan"]
    model.on |= {"plan": lambda asked: plan(asked).but(until=may_plan), "narrative": narrate}
    model.work(
        call("read_file", path="notes.txt"), write("brief.md", BRIEF), finish("It is written.", files=["brief.md"])
    )
    installation.environment |= model.environment()
    installation.up()
    if kind == "cluster":
        installation.start("worker")
        installation.start("scheduler")

    page = new_page(base_url=installation.url, timezone_id="Asia/Calcutta")
    page.goto(installation.setup_link)
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill("correct horse battery")
    page.get_by_role("button", name="Create the owner").click()
    page.get_by_role("link", name="New mission").click()
    page.get_by_label("What should get done?").fill("Write a brief from my notes")
    page.get_by_label("Attach files").set_input_files(
        {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Rain!"}
    )
    page.get_by_role("button", name="Ask me first").click()
    expect(page.locator("#outlook")).to_contain_text("At most 3 steps and $2.00")
    with page.expect_response("**/header/"):  # the socket is open, and the page has caught up
        page.get_by_role("button", name="Launch").click()

    expect(page.get_by_text("Making a plan")).to_be_visible()
    may_plan.set()
    expect(page.locator("#mission-status")).to_have_text("Needs you", timeout=60_000)
    expect(page).to_have_title(re.compile(r"^\(1\) "))
    assert "Rain!" in model.asked("work")[1].last

    inbox = page.context.new_page()
    inbox.goto("/inbox/")
    expect(inbox.locator("#will-run")).to_contain_text("+# Water")
    inbox.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("#mission-status")).to_have_text("Completed")
    page.locator("#result").get_by_role("link", name="brief.md").click()
    expect(page.locator("#preview strong", has_text="evaporates")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == BRIEF
    expect(page.locator("#waiting")).to_be_empty()

    page.get_by_role("link", name="Today").first.click()
    expect(page.locator("#narrative")).to_contain_text(STORY)
    if kind == "site":  # with no Redis, another process has only the database to tell the page through
        model.on["plan"] = plan
        model.work(finish("Done from the terminal."))
        assert installation.run("auto", "Work from the terminal").returncode == 0
        expect(page.locator("#work")).to_contain_text("Done from the terminal.")
    page.goto("/settings/budget/")
    expect(page.get_by_label("Time zone")).to_have_value(re.compile("Asia/(Calcutta|Kolkata)"))
    assert "Traceback" not in installation.log
