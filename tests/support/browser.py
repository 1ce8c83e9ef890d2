"""Fixtures for pages: signed-in clients, the real server in this process, and Chromium."""

import asyncio
import shutil
import socket
import threading

import pytest
from django.contrib.auth.models import User
from django.db import connections
from django.test import Client

from tenants.models import Member
from tenants.scoping import in_tenant
from tests.support.loopback import eventually

PHONE = {"width": 360, "height": 740}
WIDE = {"width": 1280, "height": 860}
# Pages here live for a moment, so neither a simulated GPU nor optimised scripts repay what they cost.
THRIFTY = ["--disable-gpu", "--js-flags=--max-optimized-bytecode-size=0 --no-maglev"]
# What a browser logs for a refused form, and for a socket that a test cut on purpose.
EXPECTED_IN_CONSOLE = ("status of 422", "status of 409", "htmx:ws:error", "WebSocket connection to")


@pytest.fixture
def signed_in(offline_api):
    """`signed_in("viewer")` is a test client of a member of the `api` fixture's tenant, or of the tenant given."""

    def client_of(role="owner", tenant=offline_api.tenant, administrator=False):
        name = "admin" if administrator else role
        name = name if tenant == offline_api.tenant else f"{tenant.slug}-{name}"
        user, _ = User.objects.get_or_create(username=name, is_superuser=administrator)
        with in_tenant(tenant):
            Member.objects.get_or_create(user=user, role=role)
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return client_of


@pytest.fixture
def served(transactional_db):
    """The address of the real ASGI application, on the test's database. It runs no missions: `pool` does that."""
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        "autonomy_site.asgi:application", lifespan="off", log_config=None, timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    eventually(lambda: server.started)
    yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = True
    thread.join()


@pytest.fixture(scope="session")
def _chromium():
    """Playwright leaves its loop marked as running on this thread. Between tests it is unmarked, for the ORM's sake."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=THRIFTY)
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield chromium, loop
        asyncio._set_running_loop(loop)
        chromium.close()


@pytest.fixture
def browser(_chromium, monkeypatch):
    chromium, loop = _chromium
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    asyncio._set_running_loop(loop)
    yield chromium
    for context in chromium.contexts:
        context.close()
    connections.close_all()  # Django keeps separate ones for a thread with a loop
    asyncio._set_running_loop(None)


@pytest.fixture
def new_page(browser):
    """Makes pages, with Playwright's context options. An error in their console fails the test, unless it is
    taken out of `page.problems`."""
    problems = []

    def make(**options):
        page = browser.new_context(**{"viewport": WIDE, "reduced_motion": "reduce", **options}).new_page()
        page.problems = problems
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: line.type == "error" and problems.append(f"{line.text} {line.location['url']}"))
        return page

    yield make
    unexpected = [text for text in problems if not any(known in text for known in EXPECTED_IN_CONSOLE)]
    assert not unexpected, unexpected


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def visit(served, signed_in, new_page):
    """`visit("/inbox/", "operator", viewport=PHONE)` is a page of `served`, open and signed in."""

    def open_page(path, role="owner", administrator=False, **options):
        session = signed_in(role, administrator=administrator).cookies["sessionid"].value
        page = new_page(base_url=served, **options)
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": served}])
        page.goto(path)
        return page

    return open_page
