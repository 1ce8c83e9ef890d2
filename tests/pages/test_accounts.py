"""The first owner, signing in, the settings forms and the error pages."""

import pygit2
import pytest
from django.contrib.auth.models import User
from django.test import Client

from missions.pages import missions
from tenants.accounts import find_tenant, setup_code
from tenants.notifications.models import Channel

PASSWORD = "correct horse battery"


@pytest.mark.parametrize(("sent", "kept"), [("US/Pacific", "US/Pacific"), ("Etc/Unknown", "UTC"), ("", "UTC")])
def test_the_setup_link_makes_one_owner_in_the_browsers_time_zone(transactional_db, client, sent, kept):
    link = f"/setup/{setup_code()}/"
    weak = client.post(link, {"username": "ada", "password": "password"})
    assert 'id="id-password-error"' in weak.text and 'value="ada"' in weak.text
    assert client.post(link, {"username": "ada", "password": PASSWORD, "timezone": sent}).url == "/"
    assert "Connect a model" in client.get("/").text
    assert find_tenant().timezone == kept
    assert Client().post(link, {"username": "eve", "password": PASSWORD}).status_code == 404


def test_signing_in_goes_on_only_to_this_site_and_signing_out_ends_it(signed_in, client):
    signed_in()
    user = User.objects.get()
    user.set_password(PASSWORD)
    user.save()
    assert "don’t match" in client.post("/sign-in/", {"username": "owner", "password": "wrong"}).text
    for wanted, reached in (("/inbox/", "/inbox/"), ("//a.test/", "/"), ("https://a.test/", "/"), ("inbox", "/")):
        assert client.post(f"/sign-in/?next={wanted}", {"username": " owner ", "password": PASSWORD}).url == reached
    client.post("/sign-out/")
    assert client.get("/").url == "/sign-in/?next=/"


def test_forms_work_behind_an_https_proxy(offline_api, signed_in, settings):
    settings.CSRF_TRUSTED_ORIGINS = ["https://a.test"]
    client = signed_in()
    client.handler.enforce_csrf_checks = True
    token = client.get("/settings/budget/").context["csrf_token"]
    sent = {"csrfmiddlewaretoken": str(token), "budget_usd": "7"}
    assert client.post("/settings/budget/", sent, headers={"Origin": "https://b.test"}).status_code == 403
    assert client.post("/settings/budget/", sent, headers={"Origin": "https://a.test"}).url == "/settings/budget/"


def test_error_pages_help_and_are_json_under_v1(signed_in, monkeypatch):
    client = signed_in("viewer")
    assert "needs the operator role, and yours is viewer" in client.get("/launch/").text
    assert "There is no such mission." in client.get("/missions/nothing/").text
    assert "Nothing is at this address" in client.get("/v1/nothing").json()["detail"]
    assert "AUTONOMY_PUBLIC_URL" in client.get("/", headers={"Host": "a.test"}).text
    assert client.get("/missions/?cursor=" + "x" * 200).status_code == 400
    monkeypatch.setattr(missions, "page_of", None)
    client.raise_request_exception = False
    broken = client.get("/missions/")
    assert broken.status_code == 500 and "Something went wrong" in broken.text
    assert "default-src 'self'" in broken["Content-Security-Policy"]


def test_the_budget_and_guardrails_take_values_as_typed(offline_api, signed_in):
    client = signed_in()
    refused = client.post("/settings/budget/", {"budget_usd": "5,00", "timezone": "Mars"})
    assert 'value="5,00"' in refused.text and 'id="id-timezone-error"' in refused.text
    client.post("/settings/budget/", {"budget_usd": "$5,00", "budget_period": "day", "timezone": "asia/tokyo"})
    client.post("/settings/guardrails/", {"blocked_phrases": " one \r\n\r\ntwo", "mask_cards": ["false", "true"]})
    tenant = offline_api.get("/tenant")
    assert (tenant["budget_usd"], tenant["budget_period"], tenant["timezone"]) == ("5.00", "day", "Asia/Tokyo")
    assert (tenant["blocked_phrases"], tenant["mask_cards"]) == (["one", "two"], True)
    client.post("/settings/guardrails/", {"blocked_phrases": "", "mask_cards": "false"})
    assert offline_api.get("/tenant")["blocked_phrases"] == []
    offline_api.launch()
    assert '+09:00" title=' in client.get("/missions/").text


def test_a_registered_repository_gets_a_missions_work_as_a_branch(offline_api, signed_in, tmp_path):
    client, repository = signed_in(administrator=True), pygit2.init_repository(tmp_path / "project")
    author = pygit2.Signature("Test", "test@example.com")
    repository.create_commit("HEAD", author, author, "Start", repository.index.write_tree(), [])
    refused = client.post("/settings/workspaces/", {"name": "project", "repository": tmp_path})
    assert "is not a git repository" in refused.text
    client.post("/settings/workspaces/", {"name": "project", "repository": tmp_path / "project"})
    assert str(tmp_path) not in signed_in("viewer").get("/settings/workspaces/").text
    changes = f"/missions/{offline_api.run(workspace='project', max_steps=1)['id']}/changes/"
    assert "Apply as a branch" in client.get(changes).text
    client.post(changes, {"do": "branch", "name": "night"})
    assert "offline-outline.md" in repository.branches["night"].peel().tree


def test_a_fix_on_the_health_page_links_to_the_page_that_it_names(offline_api, signed_in):
    with offline_api.scope():
        Channel.objects.create(name="pager", kind="slack", error="Refused")
    assert 'test at <a href="/settings/notifications/"' in signed_in().get("/settings/health/").text
