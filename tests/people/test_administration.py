from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import time_machine
from django.test import Client
from django.utils import timezone

from nightshift.instance.deletion import finish_deletions
from tenants.accounts import find_tenant
from tenants.models import Tenant
from tenants.notifications import links
from tenants.scoping import in_tenant
from tests.people.helpers import PASSWORD, add_to, invite, join, journal, shown_once
from tests.support.loopback import eventually

NEW_PASSWORD = "another long phrase"


def reset_link(admin, name):
    return shown_once(admin.post("/instance/", {"action": "reset", "username": name}))


def sign_in(password):
    return Client().post("/sign-in/", {"username": "émile", "password": password}).status_code


def test_a_reset_link_works_once_and_ends_sessions_and_a_lock_out(signed_in, offline_api):
    admin, earlier, browser = signed_in(administrator=True), join(invite(signed_in()), "Émile"), Client()
    assert [sign_in("wrong") for _ in range(6)][-1] == 429
    assert "reset link" in browser.get("/sign-in/").text
    assert "Nobody has that name" in admin.post("/instance/", {"action": "reset", "username": "emil"}).text
    link = reset_link(admin, " ÉMILE")
    assert "For émile" in browser.get(link).text
    assert browser.post(link, {"password": "password"}).status_code == 422
    assert earlier.get("/account/").status_code == 200

    assert browser.post(link, {"password": NEW_PASSWORD}).url == "/"
    assert (browser.get("/account/").status_code, earlier.get("/account/").status_code) == (200, 302)
    assert Client().post(link, {"password": PASSWORD}).status_code == 404
    assert (sign_in(PASSWORD), sign_in(NEW_PASSWORD)) == (422, 302)
    assert journal(offline_api.tenant, "member.")[-2:] == [
        "Made a link that resets the password of émile",
        "émile chose a new password through a reset link",
    ]


def test_a_reset_link_is_for_one_user_and_one_day(signed_in):
    admin, other = signed_in(administrator=True), signed_in("viewer").session["_auth_user_id"]
    signed_in()
    link = reset_link(admin, "owner")
    assert Client().get(link).status_code == 200
    assert Client().get(f"/reset/{other}.{link.rpartition('.')[2]}").status_code == 404
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        assert Client().get(link).status_code == 404


def test_a_tenant_may_have_any_letters_in_its_name_and_the_administrator_can_delete_it(signed_in):
    admin = signed_in(administrator=True)
    assert "a letter or a digit" in admin.post("/instance/", {"action": "create", "slug": "?!"}).text
    link = shown_once(admin.post("/instance/", {"action": "create", "slug": "Müller GmbH"}))
    tenant = find_tenant("Mu\u0308ller GmbH")
    owner = join(link, "max")
    assert "filename*=utf-8''autonomy-m%C3%BCller-gmbh" in owner.post("/settings/data/export/")["Content-Disposition"]
    add_to(tenant, "admin")
    with in_tenant(tenant):
        mailed = links.to_page("/settings/members/")
    assert (
        mailed.isascii() and "Members of müller-gmbh" in admin.get(f"/settings/members/?{urlsplit(mailed).query}").text
    )

    delete = {"action": "delete", "of": tenant.slug}
    assert "Type müller-gmbh to delete" in admin.post("/instance/", delete | {"confirmation": "acme"}).text
    after = admin.post("/instance/", delete | {"confirmation": "Müller GmbH"}, follow=True)
    assert "Deleted müller-gmbh" in after.text
    eventually(lambda: finish_deletions() or not Tenant.objects.filter(pk=tenant.pk).exists())
    assert [row.slug for row in admin.get("/instance/").context["standings"]] == ["acme"]


@pytest.mark.parametrize("path", ["/settings/", "/settings/budget/", "/settings/model/"])
def test_settings_in_the_sample_night_lead_to_ones_own(signed_in, path):
    owner = signed_in()
    owner.post("/sample/", follow=True)
    page = owner.get(path).text
    assert "an owner" not in page and f'href="{path}?tenant=acme"' in page
    assert "sample-banner" not in owner.get(f"{path}?tenant=acme").text
