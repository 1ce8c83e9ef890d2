import pytest
from django.contrib.sessions.models import Session

from tenants.models import Invitation, Token
from tests.people.helpers import shown_once


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/settings/tokens/", {"name": "script"}),
        ("/settings/members/", {"role": "viewer"}),
        ("/instance/", {"action": "create", "slug": "blue"}),
        ("/instance/", {"action": "invite", "of": "acme"}),
    ],
)
def test_a_secret_waits_sealed_and_is_shown_once_to_its_maker(signed_in, path, fields):
    admin, elsewhere = signed_in(administrator=True), signed_in(administrator=True)
    answer = admin.post(path, fields)
    waiting = f"{[each.get_decoded() for each in Session.objects.all()]} {answer.cookies} {answer.headers}"
    elsewhere.cookies["shown_once"] = answer.cookies["shown_once"].value
    assert 'id="once"' not in elsewhere.get(path).text + admin.get("/settings/budget/").text
    secret = shown_once(answer).rstrip("/").rpartition("/")[2]
    assert secret not in waiting and secret not in admin.get(path).text


def test_a_reload_makes_no_second_token_or_link(visit, offline_api):
    page = visit("/settings/tokens/")
    page.get_by_label("Name").fill("script")
    for path, button in (("/settings/members/", "Make a token"), ("/", "Make a link")):
        page.get_by_role("button", name=button).click()
        assert page.locator("#once").input_value()
        page.reload()
        assert page.locator("#once").count() == 0
        page.goto(path)
    with offline_api.scope():
        assert (Token.objects.filter(name="script").count(), Invitation.objects.count()) == (1, 1)
