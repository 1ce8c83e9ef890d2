"""Every page, API route and socket, as a stranger, each role, and another tenant's owner."""

import json
import re
from dataclasses import dataclass

import pytest
from django.apps import apps
from django.db import connection
from django.test import Client
from django.urls import get_resolver
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from autonomy_site import sockets
from autonomy_site.api import api as ninja_api
from tenants.models import Role
from tests.pages import scenes
from tests.pages.access_table import (
    ADMINISTRATOR,
    ANYONE,
    BODIES,
    BY_METHOD,
    OPERATOR,
    OWNER,
    PARAMETERS,
    PRIVATE,
    ROUTES,
    SOCKETS,
    VIEWER,
)
from tests.support.missions import LocalApi
from tests.support.model import say

RANKS = [ANYONE, VIEWER, OPERATOR, OWNER, ADMINISTRATOR]
TABLE = "tests/pages/access_table.py"


@dataclass(frozen=True)
class Door:
    method: str
    route: str
    declared: str

    @property
    def need(self):
        listed = BY_METHOD.get((self.method, self.route)) or ROUTES[self.route]
        return listed if isinstance(listed, str) else listed[self.method != "GET"]

    @property
    def parameters(self):
        return re.findall(r"{(\w+)}", self.route)


def spelled(pattern):
    return re.sub(r"[<{](?:\w+:)?(\w+)[>}]", r"{\1}", f"/{pattern}")


def find_doors(patterns=None, prefix=""):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        pattern = prefix + str(entry.pattern)
        if hasattr(entry, "url_patterns"):
            yield from find_doors(entry.url_patterns, pattern) if pattern != "v1/" else api_doors(entry)
        else:
            read, write = getattr(entry.callback, "needs", (VIEWER, OPERATOR))
            yield from (Door("GET", spelled(pattern), str(read)), Door("POST", spelled(pattern), str(write)))


def api_doors(resolver):
    for entry in resolver.url_patterns:
        if entry.name in ("openapi-json", "openapi-view"):
            yield Door("GET", spelled(f"v1/{entry.pattern}"), ANYONE)
    for router in ninja_api._get_bound_routers():
        for path, view in router.path_operations.items():
            for operation in view.operations:
                role = str(operation.auth_callbacks[0].role) if operation.auth_callbacks else ANYONE
                yield from (Door(method, spelled(f"v1{path}"), role) for method in operation.methods)


def listed_doors():
    return [door for door in find_doors() if door.route in ROUTES and set(door.parameters) <= set(PARAMETERS)]


def test_every_route_and_parameter_is_accounted_for():
    doors = list(find_doors())
    routes = {door.route for door in doors}
    assert not (new := sorted(routes - set(ROUTES))), f"Add a line to ROUTES in {TABLE} saying who may use: {new}"
    assert not (gone := sorted(set(ROUTES) - routes)), f"These are no longer routes. Take them out of {TABLE}: {gone}"
    unknown = sorted({name for door in doors for name in door.parameters} - set(PARAMETERS))
    assert not unknown, f"Add a line to PARAMETERS in {TABLE} that gives a real value for: {unknown}"
    assert {spelled(route.pattern) for route in sockets.ROUTES} == set(SOCKETS), f"Update SOCKETS in {TABLE}."
    assert [door for door in doors if door.declared != door.need] == [], f"The code and {TABLE} differ on the role."


class Visitor:
    def __init__(self, rank, client, token):
        self.rank, self.client, self.token = rank, client, token

    def may(self, door):
        return RANKS.index(self.rank) >= RANKS.index(door.need)

    def knock(self, door, values):
        url, body = door.route.format(**values), BODIES.get(door.route, {}) if door.method != "GET" else {}
        if not url.startswith("/v1/"):
            return self.client.get(url) if door.method == "GET" else self.client.post(url, body)
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return self.client.generic(door.method, url, json.dumps(body), "application/json", headers=headers)


def everything_stored(root):
    with connection.cursor() as cursor:
        tables = {}
        for model in apps.get_models():
            cursor.execute(f"SELECT * FROM {model._meta.db_table} ORDER BY 1")
            tables[model.__name__] = cursor.fetchall()
    return tables | {"files": {path: path.read_bytes() for path in root.iterdir()}}


def test_each_visitor_gets_only_what_they_may(api, model, webhook, signed_in):
    mission, other = scenes.asking_to_write(api, model, PRIVATE), LocalApi.of_new_tenant("rival")
    scenes.with_deliverable(api, mission["id"], "picture.png", PRIVATE.encode())
    model.on["actions"] = say({"actions": []})
    stranger = Visitor(ANYONE, Client(), None)
    members = [Visitor(role, signed_in(role), LocalApi(api.tenant, Role(role)).token) for role in RANKS[1:4]]
    outsider = Visitor(OWNER, signed_in(OWNER, other.tenant), other.token)
    with api.scope():
        values = {name: find() for name, find in PARAMETERS.items()}
    doors, wrong = listed_doors(), []

    def check(visitor, door, allowed):
        response = visitor.knock(door, values)
        if response.status_code not in allowed:
            who = "another tenant's owner" if visitor is outsider else visitor.rank
            wrong.append(f"{door.method} {door.route} gave {who} {response.status_code}, not {allowed}")
        return response

    before = everything_stored(api.root(mission))
    for door in doors:
        if not stranger.may(door):
            response = check(stranger, door, [401] if door.route.startswith("/v1/") else [302])
            assert response.get("Location", "/sign-in/").startswith("/sign-in/"), door
        for visitor in [*members, outsider]:
            if not visitor.may(door):
                check(visitor, door, [403])
        if door.parameters and outsider.may(door):
            check(outsider, door, [404, 405])  # a 422 means that the route needs a line in BODIES
    assert wrong == []
    assert everything_stored(api.root(mission)) == before

    secrets = [PRIVATE, *(value for value in values.values() if len(str(value)) == len(mission["id"]))]
    for door in (door for door in doors if door.method == "GET" and door.need != ANYONE):
        if least := next((member for member in members if member.may(door)), None):
            check(least, door, [200, 302, 405])  # so the ids are real, and the 404s above mean something
        if not door.parameters and outsider.may(door):
            shown = check(outsider, door, [200, 302, 405]).getvalue().decode(errors="replace")
            wrong += [f"{door.route} shows {secret} to another tenant" for secret in secrets if secret in shown]
    assert wrong == []


def test_a_session_is_no_token_and_a_post_needs_its_csrf_token(api, signed_in):
    client = signed_in()
    assert client.get("/v1/missions").status_code == 401
    client.handler.enforce_csrf_checks = True
    assert "This form has expired" in client.post("/launch/", {"text": "x"}).text
    assert api.all("/missions") == []


@pytest.mark.parametrize("route", SOCKETS)
def test_a_socket_is_for_members_on_this_site_and_tells_only_of_their_tenant(route, api, served, signed_in, settings):
    other, mission = LocalApi.of_new_tenant("rival"), api.launch(start=False)

    def socket(client, origin=served):
        cookie = {"Cookie": f"sessionid={client.cookies['sessionid'].value}"} if client else {}
        url = f"{served.replace('http', 'ws')}{route}?mission={mission}"
        return connect(url, origin=origin, additional_headers=cookie, proxy=None)

    viewer = signed_in(SOCKETS[route])
    for client, origin in ((None, served), (viewer, None), (viewer, "http://127.0.0.1:1"), (viewer, "https://a.test")):
        with pytest.raises(InvalidStatus, match="403"), socket(client, origin):
            pass
    settings.PUBLIC_URL = "https://a.test"
    with socket(viewer, "https://a.test") as own, socket(signed_in(OWNER, other.tenant)) as foreign:
        assert json.loads(own.recv(30)) == json.loads(foreign.recv(30)) == {"catch_up": True}
        api.launch("Another mission, which does not concern this page")
        api.post(f"/missions/{mission}/messages", text="hello")
        assert json.loads(own.recv(30)) == {"changed": {mission: ["message.sent"]}}
        signed_in(OWNER, other.tenant).post("/sign-out/")
        with pytest.raises(ConnectionClosed, match="1012"):  # the first thing that it hears
            foreign.recv(30)
