import csv
import io
import json
import threading
import zipfile
import zlib
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from foundation.errors import Conflict
from foundation.money import from_usd
from missions.models import Action, Message, Mission, Workspace
from missions.workspace import service
from nightshift.instance.deletion import finish_deletions
from nightshift.instance.retention import REMOVED, remove_old_output
from nightshift.instance.tables import rows_of, tenant_models
from tenants import ledger
from tenants.accounts import find_tenant
from tenants.models import Charge, Invitation, Role, Secret, Tenant, Token
from tests.people.helpers import invite, join, journal, only, roles, shown_once
from tests.support.loopback import eventually
from tests.support.missions import LocalApi, outcome, run_due, statuses
from tests.support.model import call, finish, in_order, write

WRITE = write("notes.md", "Quarterly figures")


def spend(api, usd, on_allowance=True):
    charge = Charge(purpose="work", model="m", on_allowance=on_allowance, amount=from_usd(usd))
    with api.scope(), ledger.transaction() as money:
        money.reserve(charge)
        money.settle(charge, charge.amount)


def worked(api, model, **settings):
    model.work(WRITE, call("read_file", path="notes.md"), finish())
    return api.run(enabled=False, **settings)


def counts(tenant):
    return {model.__name__: count for model in tenant_models() if (count := rows_of(model, tenant).count())}


def erase(client, slug):
    assert client.post("/settings/data/", {"confirmation": f" {slug.upper()} "}).url == "/account/"
    eventually(lambda: finish_deletions() or not Tenant.objects.filter(slug=slug).exists())


def sheet(client):
    text = client.get("/instance/spend.csv").content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def test_the_switch_stops_all_but_the_backlog_and_only_in_this_tenant(api, model, signed_in):
    model.work(WRITE, finish())
    waiting = api.run(level="suggest")["id"]
    queued, paused, backlog = api.launch(), api.launch(), api.launch(start=False)
    api.post(f"/missions/{paused}/pause")
    other = LocalApi.of_new_tenant("other")
    theirs, asked = other.launch(), len(model.requests)
    assert LocalApi(api.tenant, Role.VIEWER).refusal("POST", "/tenant/halt")[0] == 403

    assert "Stopped 3 missions" in signed_in("operator").post("/settings/stop/", follow=True).text
    assert [outcome(api.mission(each)) for each in (waiting, queued, paused)] == [("finished", "stopped")] * 3
    assert (api.mission(backlog)["status"], other.mission(theirs)["status"]) == ("backlog", "queued")
    assert api.cards() == [] and journal(api.tenant, "tenant.halted") == ["Stopped everything"]
    run_due()
    assert statuses(api.mission(waiting)) == ["stopped"] and len(model.requests) == asked
    events = api.events(waiting)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert api.post("/tenant/halt")["stopped_missions"] == 0


def test_the_administrator_makes_a_tenant_invites_its_owner_and_sets_its_allowance(signed_in):
    admin = signed_in("viewer", administrator=True)
    assert {signed_in().get(path).status_code for path in ("/instance/", "/instance/spend.csv")} == {403}
    join(shown_once(admin.post("/instance/", {"action": "create", "slug": "Blue Team"})), "@blue")
    blue = LocalApi(find_tenant("blue-team"))
    assert roles(blue.tenant) == {"@blue": "owner"}
    assert "already a tenant" in admin.post("/instance/", {"action": "create", "slug": "blue-team"}).text

    allowance = {"action": "allowance", "of": "blue-team"}
    assert admin.post("/instance/", allowance | {"allowance_usd": "lots"}).status_code == 422
    admin.post("/instance/", allowance | {"allowance_usd": "$7,50"})
    assert blue.get("/tenant")["allowance_usd"] == "7.50"

    link = shown_once(admin.post("/instance/", {"action": "invite", "of": "blue-team"}))
    admin.post("/instance/", {"action": "revoke", "of": "blue-team", "invitation": only(Invitation).pk})
    assert Client().get(link).status_code == 404

    spend(blue, 2)
    spend(blue, 3, on_allowance=False)
    assert list(sheet(admin)[1].values())[1:] == ["blue-team", "active", "'@blue", "0", "2", "5.00", "2.00"]
    assert "blue-team,active,'@blue,0,0,0.00,0.00" in admin.get("/instance/spend.csv?month=2020-01").text
    assert admin.get("/instance/?month=0001-01").status_code == 404


def test_the_instance_page_shows_counts_and_no_content_in_a_fixed_number_of_queries(api, model, signed_in):
    model.work(finish("Confidential failure", "failed"))
    api.run("Confidential merger", enabled=False)
    model.work(write("confidential.md"))
    api.run("Confidential merger", level="suggest")
    invite(signed_in(), note="Confidential hire")
    admin = signed_in("owner", LocalApi.of_new_tenant("home").tenant, administrator=True)
    with CaptureQueriesContext(connection) as few:
        page = admin.get("/instance/")
    asked, acme = len(few), page.context["standings"][0]
    assert (acme.slug, acme.waiting, acme.failed, acme.spent) == ("acme", 1, 1, from_usd(model.bill))
    assert "onfidential" not in page.text
    for number in range(5):
        spend(LocalApi.of_new_tenant(f"more{number}"), 1)
    with CaptureQueriesContext(connection) as more:
        admin.get("/instance/")
    assert len(more) == asked


def test_an_export_holds_every_model_and_file_and_no_secret_or_other_tenant(api, model, sink, signed_in):
    api.launch("Use made-up-signing-key", start=False)
    api.post(
        "/connectors", name="hook", kind="webhook", url=f"{sink.url}/T0/made-up-path", secret="made-up-signing-key"
    )
    mission, owner = worked(api, model), signed_in()
    (api.root(mission) / "link").symlink_to(api.root(mission).parent)
    LocalApi.of_new_tenant("other").run("Another tenant's words", files={"theirs.md": "Another tenant's file"})
    invite(owner)
    assert signed_in("operator").post("/settings/data/export/").status_code == 403

    archive = zipfile.ZipFile(io.BytesIO(owner.post("/settings/data/export/").getvalue()))
    files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert files[f"workspaces/{api.root(mission).name}/notes.md"] == "Quarterly figures"
    for kind in set(tenant_models()) - {Secret}:
        rows = [json.loads(line) for line in files[f"rows/{kind._meta.label_lower}.jsonl"].splitlines()]
        assert [row["id"] for row in rows] == sorted(rows_of(kind, api.tenant).values_list("pk", flat=True))
    assert '"username": "owner"' in files["rows/tenants.member.jsonl"]
    with api.scope():
        private = [row.digest for kind in (Token, Invitation) for row in kind.objects.all()]
        private += [row.sealed for row in Secret.objects.all()]
    everything = "".join(files.values())
    assert [text for text in (*private, "made-up-", "Another tenant", "md5$") if text in everything] == []


def test_deleting_removes_every_row_and_file_but_nothing_of_the_host_or_of_others(api, model, signed_in, tmp_path):
    (tmp_path / "mine.txt").write_text("The administrator's")
    root = api.root(worked(api, model))
    (root / "link").symlink_to(tmp_path)
    (root / "sealed" / "inner").mkdir(parents=True)
    (root / "sealed").chmod(0)
    with api.scope():
        with service.locked(on_host := service.in_host_folder(api.actor, tmp_path)):
            on_host.history_folder.mkdir()
        paths = [path for w in Workspace.objects.all() for path in (w.own_folder, w.history_folder, w.lock_file)]
    other = LocalApi.of_new_tenant("other")
    theirs, owner = other.run(files={"theirs.md": "Kept"}), signed_in()
    before = counts(other.tenant)
    assert "Type acme to delete it" in owner.post("/settings/data/", {"confirmation": "other"}).text
    assert signed_in("operator").post("/settings/data/", {"confirmation": "acme"}).status_code == 403
    assert sum(path.exists() for path in paths) >= 3

    erase(owner, "acme")
    assert counts(api.tenant) == {} and not any(path.exists() for path in paths)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["The administrator's"]
    assert counts(other.tenant) == before and other.file(theirs["id"], "theirs.md") == b"Kept"
    assert "You belong to no tenant" in owner.get("/account/").text


def test_a_tenant_is_shut_at_once_and_erased_when_its_worker_has_left(api, model, signed_in, pool):
    model.work(WRITE.but(until=(answer := threading.Event())))
    mission, owner = api.launch(enabled=False), signed_in()
    eventually(lambda: model.asked("work"))
    with api.scope():
        workspace = Mission.objects.get(pk=mission).workspace
    with service.locked(workspace):
        owner.post("/settings/data/", {"confirmation": "acme"})
        assert api.refusal("GET", "/tenant")[0] == 401
        with pytest.raises(Conflict, match="still being deleted"):
            LocalApi.of_new_tenant("acme")
    answer.set()
    eventually(lambda: finish_deletions() or not Tenant.objects.exists())
    assert not workspace.root.exists() and len(model.requests) == 1


def test_deleting_hands_out_no_fresh_allowance_and_the_administrator_keeps_the_bill(signed_in):
    default = LocalApi(find_tenant())
    admin = signed_in("owner", default.tenant, administrator=True)
    admin.post("/instance/", {"action": "allowance", "of": "default", "allowance_usd": "5"})
    spend(default, 4)
    erase(admin, "default")
    assert "default" in admin.get("/instance/").text  # with no tenant left, they still run the instance
    assert [(row["state"], row["on_instance_key_usd"]) for row in sheet(admin)[1:]] == [("deleted", "4.00")]

    with pytest.raises(ledger.OverBudget, match=r"\$5.00 monthly allowance"):
        spend(LocalApi(find_tenant()), 2)
    assert [(row["state"], row["on_instance_key_usd"]) for row in sheet(admin)[1:]] == [("active", "4.00")]


def clean_up():
    for thread in remove_old_output():
        thread.join()


def test_old_output_goes_only_when_the_administrator_says_so(api, model, settings, signed_in):
    old, waiting = worked(api, model)["id"], worked(api, model, level="suggest")["id"]
    before, events = counts(api.tenant), api.events(old)
    with time_machine.travel(timezone.now() + timedelta(days=31)), api.scope():
        for settings.KEEP_OUTPUT_DAYS in (None, 32):
            clean_up()
            assert counts(api.tenant) == before
        settings.KEEP_OUTPUT_DAYS = 30
        clean_up()
        clean_up()
        assert set(Message.objects.values_list("goal__mission", flat=True)) == {waiting}
        assert set(Action.objects.filter(mission=old).values_list("result", flat=True)) == {REMOVED}
    assert api.events(old) == events and counts(api.tenant)["Charge"] == before["Charge"]
    assert journal(api.tenant, "output.") == ["Removed output older than 30 days"]
    assert ["were removed" in signed_in().get(f"/missions/{each}/").text for each in (old, waiting)] == [True, False]


def test_old_history_is_pruned_and_newer_work_in_the_same_workspace_can_still_be_undone(
    api, model, settings, signed_in
):
    def rewrite(*versions):
        model.work(*(write("a.md", version) for version in versions), finish())
        return api.run(workspace="shared", snapshot=True)["id"]

    def kept():
        return {zlib.decompress(each.read_bytes()).partition(b"\0")[2] for each in history.glob("objects/??/*")}

    settings.KEEP_OUTPUT_DAYS = 30
    old = rewrite("first", "second")
    with api.scope():
        workspace = Workspace.objects.get()
    history = workspace.history_folder
    with time_machine.travel(timezone.now() + timedelta(days=31)) as clock:
        new = rewrite("third")
        with service.locked(workspace):
            clean_up()
        assert kept() == {b"first", b"second", b"third"}
        clean_up()
        assert kept() == {b"second", b"third"}
        for method, route in (("GET", "diff"), ("GET", "patch"), ("POST", "undo"), ("POST", "restore")):
            status, detail = api.refusal(method, f"/missions/{old}/{route}")
            assert (status, "older than the administrator keeps" in detail) == (409, True)
        assert "older than the administrator keeps" in signed_in().get(f"/missions/{old}/changes/").text
        assert (api.post(f"/missions/{new}/undo")["changed"], api.file(new, "a.md")) == (["a.md"], b"second")

        clock.shift(timedelta(days=31))
        clean_up()
        assert (b"third" in kept(), api.file(new, "a.md")) == (False, b"second")
        latest = rewrite("fourth")
        assert (api.post(f"/missions/{latest}/undo")["changed"], api.file(new, "a.md")) == (["a.md"], b"second")


def test_a_goal_whose_conversation_was_removed_goes_on_from_a_new_brief(api, model, settings):
    settings.KEEP_OUTPUT_DAYS = 1
    model.on["work"] = in_order(call("wait", seconds=7200), finish())
    mission = api.run(enabled=False, max_hours=1)
    with time_machine.travel(timezone.now() + timedelta(hours=1.5)) as clock:
        assert outcome(api.go_on(mission)) == ("finished", "deadline")
        clock.shift(timedelta(days=2))
        clean_up()
        api.patch(f"/missions/{mission['id']}", max_hours=5)
        assert outcome(api.go_on(mission)) == ("finished", "completed")
    assert model.asked("work")[-1].turn == 0
