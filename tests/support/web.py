"""A web site, and a search engine, on loopback."""

import json
from urllib.parse import urlsplit

from tests.support.loopback import LoopbackServer


class Web(LoopbackServer):
    """`pages` maps a path to a function of the handler. Any other path is a 404."""

    def __init__(self):
        super().__init__()
        self.pages, self.asked, self.headers = {}, [], []

    def serve(self, path, body, content_type="text/html", status=200, **headers):
        body = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = lambda handler: handler.answer(status, body, content_type, headers)
        return self.url + path

    def redirect(self, path, to):
        return self.serve(path, "", status=302, Location=to)

    def searxng(self, *addresses):
        results = [{"url": url, "title": f"Result {n}", "content": "An excerpt."} for n, url in enumerate(addresses)]
        self.serve("/search", {"query": "q", "results": results, "unresponsive_engines": []}, "application/json")

    def handle(self, handler, body):
        self.asked.append(handler.path)
        self.headers.append({name.lower(): value for name, value in handler.headers.items()})
        self.pages.get(urlsplit(handler.path).path, lambda handler: handler.answer(404))(handler)
