from datetime import timedelta

import pytest
from django.utils import timezone
from django_scopes import ScopeError

from foundation.db import write
from journal.models import Event
from missions.models import Mission, Workspace
from tenants import statements
from tenants.accounts import get_or_create_tenant
from tenants.prepared import prepared
from tenants.scoping import in_tenant

pytestmark = pytest.mark.django_db(transaction=True)

QUERIES = [
    lambda text, now: Mission.objects.filter(text=text).order_by("pk"),
    lambda text, now: Mission.objects.filter(due_at__lte=now).select_related("workspace", "errand_for").order_by("-pk"),
    lambda text, now: Mission.objects.exclude(text=text).order_by("pk").values_list("due_at", "settings", "offline"),
    lambda text, now: Mission.objects.filter(text__contains="0%s").order_by("pk").values_list("notes", flat=True)[:2],
]


def add_missions(slug, now):
    tenant = get_or_create_tenant(slug)[0]
    with in_tenant(tenant), write():
        workspace = Workspace.objects.create(name=slug)
        for minutes, text in enumerate(["100%s ?", "x' OR 1=1 --", "100%s ?", "読む"]):
            due_at = now + timedelta(minutes=minutes - 1)
            Mission(
                text=text, settings={"of": slug}, notes=[text], offline=True, workspace=workspace, due_at=due_at
            ).save_changes()
    return tenant


def spelled_out(row):
    if not isinstance(row, Mission):
        return row
    related = {name: each and each.pk for name, each in row._state.fields_cache.items()}
    return [(value, type(value)) for value in row._stored.values()], related


@pytest.mark.parametrize("build", QUERIES)
def test_a_prepared_query_gives_what_the_orm_does_for_each_tenant_and_argument(build):
    """This fails if Django changes a private part that `prepared` uses."""
    now, fetch = timezone.now(), prepared(build)
    for tenant in (add_missions("one", now), add_missions("two", now)):
        with in_tenant(tenant):
            for arguments in (("100%s ?", now), ("x' OR 1=1 --", now + timedelta(minutes=1))):
                expected = list(build(*arguments))
                assert expected
                assert list(map(spelled_out, fetch(*arguments))) == list(map(spelled_out, expected))


def test_a_prepared_query_fails_with_no_tenant_in_scope_even_after_it_has_run_in_one():
    fetch = prepared(lambda: Mission.objects.all())
    with in_tenant(add_missions("one", timezone.now())):
        assert len(fetch()) == 4
    with pytest.raises(ScopeError):
        fetch()


def test_an_inserted_row_gets_its_own_id_and_reads_back_whole():
    now = timezone.now()
    with in_tenant(add_missions("one", now)), write():
        events = [Event(kind="note", text=text, data={"why": [text, None]}, at=now) for text in ("100%s", "", "読む")]
        for event in events:
            statements.insert(event)
        stored = Event.objects.filter(kind="note").order_by("pk").values_list("pk", "text", "data", "at")
        assert list(stored) == [(event.pk, event.text, event.data, now) for event in events]
