"""Fixtures for the outside world. Each server is on loopback, and is allowed as a private host."""

import pytest

from tests.support.remotes import McpServer
from tests.support.web import Web


@pytest.fixture
def allowed(settings):
    """`allowed(server)` lets tenants reach it, and closes it after the test."""
    servers = []

    def allow(server):
        servers.append(server)
        settings.PRIVATE_HOSTS = [*settings.PRIVATE_HOSTS, server.host]
        return server

    yield allow
    for server in servers:
        server.close()


@pytest.fixture
def web(allowed):
    return allowed(Web())


@pytest.fixture
def tickets(api, allowed):
    """An MCP server, registered as the connector `desk`."""
    server = allowed(McpServer())
    server.connector = api.post("/connectors", name="desk", kind="mcp", url=server.url, secret="desk-secret-1234")
    server.path = f"/connectors/{server.connector['id']}"
    return server
