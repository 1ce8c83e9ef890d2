import ipaddress

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenants import outbound, outbound_async
from tenants.addresses import AddressRefused, is_listed, is_public
from tests.support.sink import Sink


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 224.0.0.1 255.255.255.255 "  # noqa: SIM905
    "::1 :: fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: ::127.0.0.1".split(),
)
def test_an_address_that_is_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800:21f:cb07::1", "::ffff:93.184.215.14"])
def test_a_public_address(address):
    assert is_public(address)


@given(st.ip_addresses(v=4), st.sampled_from(["::ffff:", "64:ff9b::"]))
def test_wrapping_an_address_in_ipv6_changes_nothing(address, prefix):
    assert is_public(str(ipaddress.ip_address(f"{prefix}{address}"))) == is_public(str(address))


def test_an_entry_allows_its_host_or_its_host_and_port_alone():
    entries = [" NAS.local ", "127.0.0.1:11434", "[::1]:8080"]
    assert all(is_listed(*each, entries) for each in [("nas.local", 1), ("127.0.0.1", 11434), ("::1", 8080)])
    assert not any(is_listed(*each, entries) for each in [("127.0.0.1", 80), ("::1", 80), ("a.nas.local", 1)])


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "2130706433", "127.1"])
def test_no_spelling_of_a_private_address_is_connected_to(name):
    with Sink() as server, outbound.attempt(10), outbound.client() as client:
        with pytest.raises(AddressRefused):
            client.get(f"http://{name}:{server.port}/")
        assert server.received == []


def test_the_asynchronous_client_connects_through_the_guard_too():
    """With the test above, this fails if httpx2 stops using the pool that the guard puts in its transport."""

    async def post(url, attempt, also_allowed=""):
        async with outbound_async.client(attempt, also_allowed) as client:
            await client.post(url, json={})

    with Sink() as server, outbound.attempt(10) as attempt:
        with pytest.raises(AddressRefused):
            anyio.run(post, server.url, attempt)
        assert (attempt.sent, server.received) == (False, [])
        anyio.run(post, server.url, attempt, server.host)
        assert (attempt.sent, len(server.received)) == (True, 1)


def test_a_redirect_from_an_allowed_host_is_checked_too():
    with Sink() as allowed, Sink() as other, outbound.attempt(10), outbound.client(allowed.host) as client:
        allowed.status, allowed.headers = 302, {"Location": other.url}
        with pytest.raises(AddressRefused):
            client.get(allowed.url, follow_redirects=True)
        assert (len(allowed.received), other.received) == (1, [])
