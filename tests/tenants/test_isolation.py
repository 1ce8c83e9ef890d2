from datetime import timedelta

import pytest
from django.apps import apps
from django.utils import timezone
from django_scopes import ScopeError

from journal.models import AppendOnly, Event
from missions.models import Mission
from tenants.accounts import issue_token
from tenants.models import Role, Tenant, TenantRow, Token
from tenants.scoping import in_tenant
from tests.support.api import Api
from tests.support.missions import LocalApi

OUR_MODELS = [m for m in apps.get_models() if m._meta.app_label in ("tenants", "journal", "missions", "nightshift")]


@pytest.mark.parametrize("row", [row for row in OUR_MODELS if issubclass(row, TenantRow)])
def test_no_row_is_read_or_written_without_a_tenant_in_scope(row):
    with pytest.raises(ScopeError):
        list(row.objects.all())
    with pytest.raises(ScopeError):
        row().save()


def test_none_is_not_a_scope():
    with pytest.raises(ScopeError):
        in_tenant(None)


def test_a_row_cannot_be_saved_from_another_tenants_scope(api):
    api.launch()
    with api.scope():
        mission = Mission.objects.get()
    with LocalApi.of_new_tenant("other").scope(), pytest.raises(ScopeError):
        assert not Mission.objects.exists()
        mission.save()


def test_tenants_share_no_workspace_or_idempotency_key(api):
    other = LocalApi.of_new_tenant("other")
    body, key = {"text": "Go", "workspace": "notes", "start": False}, {"Idempotency-Key": "same"}
    ours, theirs = (each.request("POST", "/missions", body, key).json()["id"] for each in (api, other))
    api.upload(ours, "a.md", b"ours")
    assert (ours != theirs, other.file(theirs, "a.md")) == (True, None)


def test_tokens_are_stored_hashed_and_expire(offline_api):
    with offline_api.scope():
        expired = issue_token(offline_api.actor, "old", Role.OWNER, timezone.now() - timedelta(seconds=1))
        assert offline_api.token not in str(list(Token.objects.values()))
    for token in (expired, offline_api.token + "x", ""):
        assert Api(token).refusal("GET", "/tenant")[0] == 401
    assert offline_api.get("/tenant")["slug"] == Tenant.objects.get().slug


def test_events_cannot_be_changed_or_removed(offline_api):
    with offline_api.scope():
        event = Event.objects.first()
        for tamper in (event.save, event.delete, Event.objects.all().delete, lambda: Event.objects.update(text="")):
            with pytest.raises(AppendOnly):
                tamper()
