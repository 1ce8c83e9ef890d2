"""From an approval to its tool, and from an event to open pages: python -m benchmarks.live"""

import asyncio
import html
import json
import re
import time
from datetime import datetime

from websockets.asyncio.client import connect

from benchmarks.measuring import against, installation, p95, print_targets, sign_in
from tests.support.loopback import LoopbackServer, eventually
from tests.support.model import ScriptedModel, call, finish

PAGES, APPROVALS, LIMIT_MS = 100, 15, 100
# The rest of the pages each show a mission.
LISTS = ("/", "/inbox/", "/missions/", "/journal/") * 5
APART_SEC = 1.2  # longer than most regions hold a refresh back


class Hook(LoopbackServer):
    called_at = 0

    def handle(self, handler, body):
        self.called_at = time.time()
        handler.answer(200, b"{}")


class Region:
    """A part of a page that reads itself again, as static/js/live.js and its htmx attributes have it do."""

    def __init__(self, page, tag):
        named = {name: html.unescape(value) for name, value in re.findall(r'([\w-]+)="([^"]*)"', tag)}
        self.page, self.url, self.mission = page, named["hx-get"], named.get("data-mission")
        self.prefixes = tuple(named["data-live"].split(" "))
        amount, unit = re.search(r"throttle:(\d+)(m?s)", named["hx-trigger"]).groups()
        self.throttle, self.stale = int(amount) / (1000 if unit == "ms" else 1), asyncio.Event()
        self.headers, self.fetching = json.loads(named["hx-headers"]), False

    def hear(self, mission, kinds):
        if self.mission in (None, mission) and any(kind.startswith(self.prefixes) for kind in kinds):
            self.stale.set()

    async def follow(self):
        while await self.stale.wait():
            self.stale.clear()
            self.fetching, again_at = True, time.monotonic() + self.throttle
            await self.page.get(self.url, self.headers)
            self.fetching = False
            await asyncio.sleep(again_at - time.monotonic())


class Page:
    def __init__(self, site, session, path):
        self.site, self.cookie, self.path = site, f"sessionid={session}", path
        self.heard, self.regions, self.listening = {}, [], asyncio.Event()

    async def get(self, url, more_headers):
        """By hand, as an HTTP client's own work would hold up the clock of the other pages."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.site.port)
        headers = {"Host": f"127.0.0.1:{self.site.port}", "Cookie": self.cookie, "Connection": "close"} | more_headers
        writer.write("\r\n".join([f"GET {url} HTTP/1.1", *map(": ".join, headers.items()), "", ""]).encode())
        answer = await reader.read()
        writer.close()
        assert answer.startswith(b"HTTP/1.1 200"), (url, answer[:200])
        return answer.decode()

    async def stay_open(self):
        markup = await self.get(self.path, {})
        self.regions = [Region(self, tag) for tag in re.findall(r"<[^<>]*data-live=[^>]*>", markup)]
        url = self.site.url.replace("http", "ws") + html.unescape(re.search(r'hx-ws:connect="([^"]*)"', markup)[1])
        options = {"origin": self.site.url, "additional_headers": {"Cookie": self.cookie}, "proxy": None}
        async with connect(url, open_timeout=60, **options) as socket, asyncio.TaskGroup() as tasks:
            for region in self.regions:
                tasks.create_task(region.follow())
            async for message in socket:
                self.listening.set()
                for mission, kinds in json.loads(message).get("changed", {}).items():
                    for kind in kinds:
                        self.heard.setdefault((mission, kind), time.time())
                    for region in self.regions:
                        region.hear(mission, kinds)

    @property
    def is_busy(self):
        return any(region.fetching or region.stale.is_set() for region in self.regions)


def approve(api, hook, card):
    """Milliseconds from sending the decision until the tool's request arrives."""
    sent = time.time()
    api.decide(card, "approve")
    eventually(lambda: hook.called_at > sent)
    return (hook.called_at - sent) * 1000


async def approve_with_pages_open(api, hook, cards, pages):
    delays = []
    async with asyncio.TaskGroup() as tasks:
        tabs = []
        for page in pages:
            tabs.append(tasks.create_task(page.stay_open()))
            await page.listening.wait()
        for card in cards:
            delays.append(await asyncio.to_thread(approve, api, hook, card))
            await asyncio.sleep(APART_SEC)
            while any(page.is_busy for page in pages):
                await asyncio.sleep(0.1)
        for tab in tabs:
            tab.cancel()
    return delays


def delays_to_pages(api, cards, pages, kind):
    """Milliseconds from the time in each such event until each page that was told of it heard."""
    delays = []
    for key in ((card["mission_id"], kind) for card in cards):
        at = datetime.fromisoformat(api.events(*key)[0]["at"]).timestamp()
        delays += [(page.heard[key] - at) * 1000 for page in pages if key in page.heard]
    assert len(delays) >= len(cards) * len(LISTS)
    return delays


def measure(name, workers, model, hook):
    with installation(workers, AUTONOMY_PRIVATE_HOSTS=f"{model.host},{hook.host}") as site:
        site.up()
        api, session = site.tenant(), sign_in(site).cookies["sessionid"]
        api.use(model)
        api.post("/connectors", name="hook", kind="webhook", url=f"{hook.url}/hook")
        missions = [api.launch(f"Announce release {number}") for number in range(2 * APPROVALS + 1)]
        first, *cards = eventually(lambda: len(found := api.cards()) == len(missions) and found, every=0.2)
        approve(api, hook, first)
        alone = []
        for card in cards[:APPROVALS]:
            time.sleep(0.2)
            alone.append(approve(api, hook, card))
        cards = cards[APPROVALS:]
        paths = [*LISTS, *(f"/missions/{missions[n % len(missions)]}/" for n in range(PAGES - len(LISTS)))]
        pages = [Page(site, session, path) for path in paths]
        watched = asyncio.run(approve_with_pages_open(api, hook, cards, pages))
        figures = {
            "an approval to its tool, with no page open": alone,
            f"an approval to its tool, with {PAGES} open": watched,
            "the first event after quiet, to those pages": delays_to_pages(api, cards, pages, "card.decided"),
            "a later event, while they all refresh": delays_to_pages(api, cards, pages, "mission.finished"),
        }
    return [against(f"{name}: {what}, at p95", p95(delays), LIMIT_MS, " ms") for what, delays in figures.items()]


def main():
    with ScriptedModel() as model, Hook() as hook:
        model.work(call("call_webhook", connector="hook", payload={"text": "Shipped"}), finish())
        print_targets(measure("Embedded", 0, model, hook) + measure("Celery", 1, model, hook))


if __name__ == "__main__":
    main()
