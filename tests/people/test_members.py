import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.utils import timezone

from foundation.errors import Refused
from tenants import invitations
from tenants.access import actor_for_user
from tenants.accounts import NewUser
from tenants.members import RoleChange, change_role, remove_member
from tenants.models import Invitation, Token
from tenants.scoping import in_tenant
from tests.people.helpers import PASSWORD, invite, join, journal, member_url, only, roles, shown_once
from tests.support.api import Api
from tests.support.missions import LocalApi


@pytest.fixture
def acme(offline_api):
    return offline_api.tenant


def at_once(tenant, *calls):
    """Whether each call was taken, when all start together."""
    start = threading.Barrier(len(calls))

    def attempt(call):
        start.wait()
        try:
            with in_tenant(tenant):
                call()
        except Refused:
            return False
        finally:
            connection.close()
        return True

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(attempt, calls))


def token_of(client, role, **more):
    return Api(shown_once(client.post("/settings/tokens/", {"name": "script", "role": role, **more})))


def test_a_link_admits_one_new_user_once_and_is_stored_only_as_a_hash(signed_in, acme):
    link = invite(signed_in(), "viewer", note="the auditor")
    assert link.split("/")[-2] not in str(vars(only(Invitation))) + str(journal(acme))
    assert "Join acme" in Client().get(link).text
    weak = Client().post(link, {"username": "newcomer", "password": "password"})
    assert weak.status_code == 422 and "too common" in weak.text and 'value="newcomer"' in weak.text
    taken = Client().post(link, {"username": "OWNER", "password": PASSWORD})
    assert taken.status_code == 422 and "That name is taken" in taken.text

    assert "Viewer of acme" in join(link, " Newcomer ").get("/account/").text
    assert Client().post(link, {"username": "second", "password": PASSWORD}).status_code == 404
    assert roles(acme) == {"owner": "owner", "newcomer": "viewer"}
    assert journal(acme)[-2:] == ["Invited the auditor as viewer", "newcomer joined as viewer, invited by owner"]


def test_a_user_joins_a_second_tenant_and_a_member_cannot_use_a_link_up(signed_in, acme):
    link = invite(signed_in(), "owner")
    assert "already a member" in signed_in("viewer").post(link).text
    outsider = signed_in("owner", LocalApi.of_new_tenant("other").tenant)
    assert outsider.post(link).url == "/?tenant=acme"
    assert roles(acme) == {"owner": "owner", "viewer": "viewer", "other-owner": "owner"}


def test_an_expired_or_revoked_link_admits_nobody(signed_in):
    owner = signed_in()
    link = invite(owner)
    with time_machine.travel(timezone.now() + timedelta(days=7, seconds=1)):
        assert Client().get(link).status_code == 404
    assert Client().get(link).status_code == 200
    owner.post(f"/settings/invitations/{only(Invitation).pk}/revoke/")
    assert "no longer works" in Client().post(link, {"username": "late", "password": PASSWORD}).text
    assert not User.objects.filter(username="late").exists()


def test_of_several_who_use_one_link_at_once_one_joins(signed_in, acme):
    code = invite(signed_in()).split("/")[-2]
    users = [NewUser(username=f"user{n}", password=PASSWORD) for n in range(4)]
    assert sum(at_once(acme, *(lambda new=new: invitations.accept_as_new_user(code, new) for new in users))) == 1
    assert User.objects.count() == 2


def test_the_last_owner_can_be_neither_demoted_nor_removed_nor_leave(signed_in, acme):
    owner, url = signed_in(), member_url("owner", acme)
    for target, form in ((url, {"role": "viewer"}), (url, {"remove": "true"}), ("/account/leave/", {})):
        assert "is the only owner" in owner.post(target, form, follow=True).text
    assert roles(acme) == {"owner": "owner"}


@pytest.mark.parametrize("whom", ["each other", "themselves"])
def test_two_owners_who_act_at_once_leave_an_owner(signed_in, acme, whom):
    join(invite(signed_in(), "owner"), "second")
    one, two = (actor_for_user(user, None) for user in User.objects.all())
    first, second = (two, one) if whom == "each other" else (one, two)
    taken = at_once(
        acme,
        lambda: remove_member(one, first.member.pk),
        lambda: change_role(two, second.member.pk, RoleChange(role="viewer")),
    )
    assert sum(taken) == 1
    assert list(roles(acme).values()).count("owner") == 1


def test_demotion_lowers_tokens_and_removal_ends_them_and_either_ends_invitations(signed_in, acme):
    owner = signed_in()
    second = join(invite(owner, "owner"), "second")
    url, script, link = member_url("second", acme), token_of(second, "owner"), invite(second)
    assert script.get("/connectors")["items"] == []

    owner.post(url, {"role": "operator"})
    assert script.refusal("GET", "/connectors")[0] == 403
    assert Client().get(link).status_code == 404

    owner.post(url, {"role": "owner"})
    link = invite(second)
    owner.post(url, {"remove": "true"})
    assert script.refusal("GET", "/tenant")[0] == 401
    assert Client().get(link).status_code == 404
    assert "You belong to no tenant" in second.get("/settings/members/", follow=True).text
    assert journal(acme, "member.")[1:] == [
        "Changed the role of second from owner to operator",
        "Changed the role of second from operator to owner",
        "Removed second",
    ]


def test_a_token_expires_is_revoked_and_is_never_above_its_maker(signed_in, acme):
    operator, viewer, owner = signed_in("operator"), signed_in("viewer"), signed_in()
    assert operator.post("/settings/tokens/", {"name": "script", "role": "owner"}).status_code == 403
    script = token_of(operator, "operator", days="7")
    with time_machine.travel(timezone.now() + timedelta(days=7, seconds=1)):
        assert script.refusal("GET", "/tenant")[0] == 401

    revoke = f"/settings/tokens/{only(Token, name='script').pk}/revoke/"
    assert revoke not in viewer.get("/settings/tokens/").text
    assert viewer.post(revoke).status_code == 404
    assert script.get("/tenant")["slug"] == "acme"
    listed = owner.get("/settings/tokens/").text
    assert revoke in listed and script.token not in listed
    owner.post(revoke)
    assert script.refusal("GET", "/tenant")[0] == 401
    assert journal(acme, "token.")[-1] == "Revoked the API token “script”"


def test_only_an_owner_of_this_tenant_changes_its_people(signed_in, acme):
    invite(signed_in())
    operator, outsider = signed_in("operator"), signed_in("owner", LocalApi.of_new_tenant("other").tenant)
    assert operator.post("/settings/members/", {"role": "viewer"}).status_code == 403
    for url in (member_url("operator", acme), f"/settings/invitations/{only(Invitation).pk}/revoke/"):
        assert operator.post(url, {"role": "owner"}).status_code == 403
        assert outsider.post(url, {"role": "owner"}).status_code == 404
