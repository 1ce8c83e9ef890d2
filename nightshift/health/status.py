"""A tenant's status, and status.json, which holds every tenant's and the installation's."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import Error as DatabaseFailure
from django.db.models import Max, Min
from django.urls import reverse
from django.utils import timezone
from filelock import FileLock
from pydantic import BaseModel, Field, computed_field

from foundation.event_kinds import EventKind
from foundation.guardrails import Policy, mask_data
from journal.models import Event
from missions.brain.choice import current_brain
from missions.brain.provider import SETTINGS_PATH, Brain, Unusable
from missions.services.remedies import spent_budget
from nightshift.health import instance, lost_secrets
from nightshift.health.findings import Finding
from nightshift.health.models import Probe
from nightshift.health.probes import BRAIN, FIX_BRAIN
from nightshift.schedules.models import Schedule
from nightshift.ticks.state import TickStatus, tick_status
from tenants.models import Charge, Connector, Tenant
from tenants.notifications.models import Channel
from tenants.scoping import current_tenant, in_tenant

TESTED_BEFORE_SAVING = timedelta(hours=1)


class BrainStatus(BaseModel):
    kind: str | None = None
    model: str | None = None
    reachable: bool | None = Field(None, description="By the last model call or check. Null: not known.")
    checked_at: datetime | None = None


class TenantStatus(TickStatus):
    brain_provider: BrainStatus
    next_scheduled_run_at: datetime | None
    components: dict[str, Finding]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all(finding.state != "failed" for finding in self.components.values())


def tenant_status(installation: Sequence[Finding] = ()) -> TenantStatus:
    """From rows alone, so it is the same on every machine, and waits for no model or connector."""
    probes = {probe.subject: probe for probe in Probe.objects.all()}
    brain_status, found = BrainStatus(), lost_secrets.findings()
    try:
        brain = current_brain()
        brain_status = _reachability(brain, probes.get(BRAIN))
        found.append(_brain_finding(brain, brain_status, probes.get(BRAIN)))
        if why := spent_budget(brain):
            fix = f"Raise it at {reverse('budget')} or wait until it renews."
            found.append(Finding(name="budget", state="warning", detail=f"{why} Missions pause.", fix=fix))
        if brain.names_stronger_model and not brain.has_stronger_model:
            warning = f"The price of {brain.stronger().model} is not known, so no mission turns to that model."
            fix = f"Give the stronger model's prices at {SETTINGS_PATH}"
            found.append(Finding(name="prices", state="warning", detail=warning, fix=fix))
        else:
            found.append(Finding(name="prices", state="ok", detail="The model's price is known, so budgets hold."))
    except Unusable as error:
        fix = f"Choose a model and give its prices at {SETTINGS_PATH}"
        if error.field != "api_key":  # the check of secrets tells of that
            found.append(Finding(name="prices", state="failed", detail=str(error), fix=fix))
    found += [
        _connector_finding(each, probes.get(each.id)) for each in Connector.objects.defer("tools").order_by("name")
    ]
    found += map(_channel_finding, Channel.objects.exclude(error="").order_by("name"))
    return TenantStatus(
        **dict(tick_status()),
        brain_provider=brain_status,
        next_scheduled_run_at=Schedule.objects.aggregate(at=Min("next_at"))["at"],
        components={finding.name: finding for finding in (*installation, *found)},
    )


def _channel_finding(channel: Channel) -> Finding:
    """Its error is for operators, and viewers read this."""
    detail, fix = "Its last message failed, so you may hear of nothing.", f"Send it a test at {reverse('channels')}"
    return Finding(name=f"channel {channel.name}", state="warning", detail=detail, fix=fix)


def _reachability(brain: Brain, probe: Probe | None) -> BrainStatus:
    status = BrainStatus(kind=brain.provider.kind, model=brain.model, reachable=brain.offline or None)
    if brain.offline:
        return status
    if probe:
        status.reachable, status.checked_at = probe.reachable, probe.at
    changed_at = Event.objects.filter(kind=EventKind.BRAIN_CHANGED).aggregate(at=Max("at"))["at"]
    # A test of these very settings counts, also one made just before they were saved.
    calls = Charge.objects.filter(at__gte=(changed_at or current_tenant().created_at) - TESTED_BEFORE_SAVING)
    last = calls.filter(settings_digest=brain.digest).exclude(state=Charge.State.OPEN).order_by("-at").first()
    if last is None:
        return status
    # A call that failed is settled at nothing. One that is only estimated may have been answered, or timed out.
    answered = None if last.state == Charge.State.ESTIMATE else bool(last.input_tokens or last.output_tokens)
    # A server that takes connections may still refuse every call, so that alone does not outweigh a failure.
    if probe is None or (answered is not None and (probe.reachable or last.at > probe.at)):
        status.reachable, status.checked_at = answered, last.at
    return status


def _brain_finding(brain: Brain, status: BrainStatus, probe: Probe | None) -> Finding:
    if brain.offline:
        detail = "No model is connected, so the offline brain fills in templates."
        return Finding(name=BRAIN, state="idle", detail=detail, fix=f"Connect one at {SETTINGS_PATH}")
    if probe and probe.at == status.checked_at:
        return Finding.model_validate(probe.found)
    if status.reachable is None:
        return Finding(name=BRAIN, state="idle", detail=f"It is not known yet whether {brain.model} answers.")
    if status.reachable:
        return Finding(name=BRAIN, state="ok", detail=f"{brain.model} answered the last call.")
    return Finding(name=BRAIN, state="failed", detail=f"The last call to {brain.model} failed.", fix=str(FIX_BRAIN))


def _connector_finding(connector: Connector, probe: Probe | None) -> Finding:
    if probe:
        return Finding.model_validate(probe.found)
    why = "It has not been checked yet." if connector.url else "It is a program, which only its Test button starts."
    return Finding(name=f"connector {connector.name}", state="idle", detail=why)


def status_for_tenant() -> TenantStatus:
    """Its own part, with the installation's components in words that tell nothing of the host."""
    return tenant_status(instance.of_a_running_process())


def status_file() -> Path:
    return Path(settings.DATA_DIR, "status.json")


def document(installation: Sequence[Finding], tenants: Mapping[str, TenantStatus]) -> dict[str, Any]:
    parts = {
        slug: status.model_dump(mode="json")
        | {"components": {name: each.in_full() for name, each in status.components.items()}}
        for slug, status in tenants.items()
    }
    whole = {
        "written_at": timezone.now().isoformat(),
        "ok": all(each.state != "failed" for each in installation) and all(each.ok for each in tenants.values()),
        "components": {finding.name: finding.in_full() for finding in installation},
        "tenants": parts,
    }
    masked: dict[str, Any] = mask_data(whole, Policy(secrets=settings.INSTANCE_SECRETS))[0]
    return masked


def write_file(fresh: dict[str, Any]) -> None:
    """Replace status.json in one step. Tenants that `fresh` leaves out keep their part, unless they were deleted."""
    file, living = status_file(), set()
    if fresh["components"].get("migrations", {}).get("state") == "ok":
        with suppress(DatabaseFailure):
            living = set(Tenant.objects.filter(deleted_at=None).values_list("slug", flat=True))
    with FileLock(file.parent / "locks" / "status.lock", timeout=10):
        kept = {}
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # someone may have edited it
            earlier = json.loads(file.read_bytes())["tenants"]
            kept = {slug: part for slug, part in earlier.items() if slug in living and part["ok"] in (True, False)}
        tenants = kept | fresh["tenants"]
        whole = fresh | {"tenants": tenants, "ok": fresh["ok"] and all(part["ok"] for part in tenants.values())}
        draft = file.with_suffix(".new")
        draft.touch(0o600)
        with draft.open("w") as out:
            out.write(json.dumps(whole))  # not indented, which with many tenants is several times slower
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)


def write_at_start() -> None:
    statuses = {}
    for tenant in Tenant.objects.filter(deleted_at=None):
        with in_tenant(tenant):
            statuses[tenant.slug] = tenant_status()
    write_file(document(instance.of_a_running_process(), statuses))


def write_after_tick(**_: object) -> None:
    tenant = current_tenant()
    is_living = Tenant.objects.filter(pk=tenant.pk, deleted_at=None).exists()
    write_file(document(instance.of_a_running_process(), {tenant.slug: tenant_status()} if is_living else {}))
