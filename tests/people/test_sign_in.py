from datetime import timedelta
from io import StringIO

import httpx2
import pytest
import time_machine
from axes.models import AccessAttempt
from django.core.management import CommandError, call_command
from django.test import Client, RequestFactory
from django.utils import timezone
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tenants.passwords import counted_address
from tests.people.helpers import PASSWORD, add_to, hidden_fields, invite, join, journal, member_url
from tests.support.missions import LocalApi


@pytest.fixture
def browser_of_member(signed_in):
    return join(invite(signed_in()), "Émile")


def sign_in(client, password=PASSWORD, name="émile", **extra):
    return client.post("/sign-in/", {"username": name, "password": password}, **extra).status_code


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def socket_of(client, served, query=""):
    cookie = {"Cookie": f"sessionid={client.cookies['sessionid'].value}"}
    return connect(f"{served.replace('http', 'ws')}/live/{query}", origin=served, additional_headers=cookie, proxy=None)


def test_a_name_is_taken_in_any_case_and_a_password_is_not(browser_of_member):
    assert {sign_in(Client(), name=name) for name in ("ÉMILE", " Émile ", "e\u0301mile")} == {302}
    assert {sign_in(Client(), PASSWORD.upper()), sign_in(Client(), name="é\0" * 500)} == {422}


def test_wrong_passwords_lock_out_one_name_at_one_address_for_five_minutes(browser_of_member):
    stranger = Client()
    assert [sign_in(stranger, "wrong", name) for name in ("émile", "Émile", "ÉMILE", "émile ", "éMile")][3:] == [
        422,
        429,
    ]
    assert sign_in(stranger) == 429
    assert sign_in(Client(), REMOTE_ADDR="192.0.2.7") == 302
    browser_of_member.post("/sign-out/")
    assert sign_in(browser_of_member) == 302  # at the stranger's address, as behind a proxy that hides it
    with time_machine.travel(timezone.now() + timedelta(minutes=4)) as clock:
        assert sign_in(stranger, "wrong") == 429
        clock.shift(timedelta(minutes=1, seconds=1))
        assert sign_in(stranger) == 302


def test_behind_a_proxy_the_address_that_it_saw_is_counted(browser_of_member, served):
    with httpx2.Client(base_url=served, trust_env=False) as proxy:
        form = hidden_fields(proxy.get("/sign-in/")) | {"username": "émile", "password": "wrong"}
        proxy.post("/sign-in/", data=form, headers={"X-Forwarded-For": "198.51.100.1, 192.0.2.7"})
    assert AccessAttempt.objects.get().ip_address == "192.0.2.7"


@pytest.mark.parametrize(
    ("address", "counted"),
    [("2001:db8:1:2:3::9", "2001:db8:1:2::"), ("::ffff:192.0.2.7", "192.0.2.7"), ("unknown", "0.0.0.0")],
)
def test_one_client_is_counted_under_one_address(address, counted):
    assert counted_address(RequestFactory().get("/", REMOTE_ADDR=address)) == counted


def test_changing_a_password_ends_the_other_sessions(browser_of_member, offline_api):
    sign_in(phone := Client())
    change = {"current_password": "my mistyped phrase", "password": "another long phrase"}
    assert "not your current password" in browser_of_member.post("/account/", change).text
    assert "phrase" not in str(AccessAttempt.objects.values().get())
    assert is_signed_in(phone)

    browser_of_member.post("/account/", change | {"current_password": PASSWORD})
    assert is_signed_in(browser_of_member) and not is_signed_in(phone)
    assert (sign_in(phone), sign_in(phone, "another long phrase")) == (422, 302)
    assert journal(offline_api.tenant)[-1] == "émile changed their password"


def test_a_reset_from_the_command_line_ends_sessions_and_lock_outs(browser_of_member):
    assert [sign_in(Client(), "wrong") for _ in range(5)][-1] == 429
    call_command("password", "reset", "ÉMILE", stdout=(printed := StringIO()))
    assert not is_signed_in(browser_of_member)
    assert sign_in(Client(), printed.getvalue().split()[-1]) == 302
    with pytest.raises(CommandError, match="no user named nobody"):
        call_command("password", "reset", "nobody")


def test_a_user_of_no_tenant_signs_in_to_a_page_that_says_what_to_do(browser_of_member):
    browser_of_member.post("/account/leave/")
    page = Client().post("/sign-in/", {"username": "émile", "password": PASSWORD}, follow=True)
    assert "You belong to no tenant" in page.text and "invitation link" in page.text


@pytest.mark.parametrize("ended_by", ["removal", "reset"])
def test_an_open_socket_is_closed_and_not_let_in_again(browser_of_member, signed_in, offline_api, served, ended_by):
    query = f"?in_tenant={offline_api.tenant.pk}"
    add_to(LocalApi.of_new_tenant("other").tenant, "émile")
    with socket_of(browser_of_member, served, query) as socket:
        socket.recv(30)
        if ended_by == "removal":
            signed_in().post(member_url("émile", offline_api.tenant), {"remove": "true"})
        else:
            call_command("password", "reset", "émile", stdout=StringIO())
        with pytest.raises(ConnectionClosed):
            socket.recv(30)
    with pytest.raises(InvalidStatus):
        socket_of(browser_of_member, served, query)
