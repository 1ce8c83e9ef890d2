"""The /v1 API as a user's script would call it: in this process, or on a running server."""

import json

import httpx2
from django.test import Client

from tests.support.loopback import eventually


class Api:
    def __init__(self, token, url=None):
        self.token, self.url = token, url
        self._handler = None if url else Client().handler
        self._headers = {"Authorization": f"Bearer {token}"}
        self._http = httpx2.Client(base_url=url, timeout=60, trust_env=False, verify=False) if url else None

    def request(self, method, path, body=None, headers=None):
        content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        headers = self._headers | (headers or {})
        if self._http:
            headers["Content-Type"] = "application/json"
            return self._http.request(method, f"/v1{path}", content=content, headers=headers)
        client = Client()
        client.handler = self._handler  # a new one would list all static files again
        return client.generic(method, f"/v1{path}", content, "application/json", headers=headers)

    def _json(self, method, path, body=None):
        response = self.request(method, path, body)
        assert response.status_code < 300, f"{method} {path}: {response.status_code} {response.content[:500]}"
        return response.json() if response.content else None

    def get(self, path):
        return self._json("GET", path)

    def post(self, path, **body):
        return self._json("POST", path, body)

    def put(self, path, **body):
        return self._json("PUT", path, body)

    def patch(self, path, **body):
        return self._json("PATCH", path, body)

    def delete(self, path):
        return self._json("DELETE", path)

    def refusal(self, method, path, **body):
        """The status and the detail of a request that has to be refused."""
        response = self.request(method, path, body if method != "GET" else None)
        assert response.status_code >= 400, response.content
        return response.status_code, response.json()["detail"]

    def all(self, path):
        page = self.get(path)
        items = page["items"]
        while page["next"]:
            page = self.get(f"{path}{'&' if '?' in path else '?'}cursor={page['next']}")
            items += page["items"]
        return items

    def use(self, model, /, **changes):
        self.put("/autonomy/config", brain_provider=model.provider(**changes))

    def launch(self, text="Write the report", **settings):
        """Returns the mission's id. The level is auto_edit unless given."""
        return self.post("/missions", text=text, **{"level": "auto_edit", **settings})["id"]

    def mission(self, mission_id):
        return self.get(f"/missions/{mission_id}")

    def settled(self, mission_id):
        """Wait until a mission that runs in the background has finished, is paused, or waits for a person."""
        return eventually(lambda: (m := self.mission(mission_id))["status"] not in ("queued", "running") and m)

    def events(self, mission_id, kind=None):
        return [event for event in self.all(f"/missions/{mission_id}/events") if kind in (None, event["kind"])]

    def cards(self):
        return self.all("/approvals")

    def card(self):
        (only,) = self.cards()
        return only

    def decide(self, card, decision, **more):
        return self.post(f"/approvals/{card['id']}/decision", version=card["version"], decision=decision, **more)

    def file(self, mission_id, path):
        """The file's bytes, or None if there is none."""
        response = self.request("GET", f"/missions/{mission_id}/files/{path}")
        if response.status_code == 404:
            return None
        assert response.status_code == 200
        return response.content if self._http else response.getvalue()

    def upload(self, mission_id, path, content):
        response = self.request("PUT", f"/missions/{mission_id}/files/{path}", content)
        assert response.status_code == 200, response.content
