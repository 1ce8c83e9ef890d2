"""The checks of a tenant that need the network. They open a connection and send nothing, unless told to test."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.urls import reverse_lazy
from django.utils import timezone
from django.utils.text import format_lazy

from foundation.db import return_connection, write
from foundation.event_kinds import EventKind
from foundation.money import dollars
from missions.brain.checkup import check_brain
from missions.brain.choice import current_brain
from missions.brain.provider import SETTINGS_PATH, Brain, Unusable
from nightshift.health.findings import Finding
from nightshift.health.models import Heartbeat, Probe
from tenants.access import Actor
from tenants.addresses import AddressRefused, endpoint, permitted_addresses
from tenants.models import Connector, Role

BRAIN = "brain"
CONNECT_SEC = 3
AT_ONCE = 16
FIX_BRAIN = format_lazy("Start the model's server, or correct its address, key and name at {}", SETTINGS_PATH)
FIX_CONNECTOR = format_lazy(
    "Start that service, or add the connector again at {}, where Test tries it in full.", reverse_lazy("connectors")
)


def probe(actor: Actor) -> None:
    """Whether the brain and each connector take a connection."""
    actor.require(Role.OWNER)
    targets = [
        (each.id, f"connector {each.name}", each.url, each.allowed_host, str(FIX_CONNECTOR))
        for each in Connector.objects.exclude(url="")
    ]
    with suppress(Unusable):  # the check of prices tells of that
        if not (brain := current_brain()).offline:
            targets.append((BRAIN, BRAIN, brain.api_url, brain.allowed_host, str(FIX_BRAIN)))
    return_connection()
    with ThreadPoolExecutor(AT_ONCE) as threads:
        troubles = list(threads.map(lambda target: _trouble_reaching(target[2], target[3]), targets))
    with write():
        Probe.objects.exclude(subject__in=[target[0] for target in targets]).delete()
        for (subject, name, _, _, fix), trouble in zip(targets, troubles, strict=True):
            _keep(subject, not trouble, _finding(name, trouble, fix))


def _finding(name: str, trouble: str, fix: str) -> Finding:
    """A connection says nothing of the key, and without its model a night does nothing at all."""
    if trouble:
        return Finding(name=name, state="failed" if name == BRAIN else "warning", detail=trouble, fix=fix)
    if name == BRAIN:
        detail = "Its server takes connections. Whether it takes the key is not known yet."
        return Finding(name=name, state="idle", detail=detail, fix=f"Test it at {SETTINGS_PATH}")
    return Finding(name=name, state="ok", detail="Its server takes connections. Nothing was sent.")


def _trouble_reaching(url: str, allowed_host: str) -> str:
    """It names no address, as every member may read it."""
    host, port = endpoint(url)
    try:
        addresses = permitted_addresses(host, port, allowed_host)
    except AddressRefused:
        return "Its address is private, and not allowed. The administrator can add it to AUTONOMY_PRIVATE_HOSTS."
    except OSError:
        return "Its host name can't be looked up."
    for address in addresses[:4]:
        with suppress(OSError), socket.create_connection((address, port), CONNECT_SEC):
            return ""
    return "Its server takes no connection."


def examine_brain(actor: Actor, brain: Brain) -> list[Finding]:
    """The connection test: a few small calls, which the tenant pays for."""
    checkup = check_brain(actor, brain)
    states = {"good": "ok", "warning": "warning", "bad": "failed"}
    found = [
        Finding.model_validate({"name": f"brain {each.topic}", "state": states[each.verdict], "detail": each.text})
        for each in checkup.findings
    ]
    for each in found:
        if each.state == "failed" or brain.offline:
            each.fix = str(FIX_BRAIN) if each.name == "brain answers" and not brain.offline else f"See {SETTINGS_PATH}"
    if checkup.calls:
        detail = f"The test cost {dollars(checkup.cost)}. Model calls: {checkup.calls}."
        found.append(Finding(name="brain cost", state="ok", detail=detail))
    return found


def _keep(subject: str, reachable: bool, found: Finding) -> None:
    values = {"at": timezone.now(), "reachable": reachable, "found": found.model_dump()}
    Probe.objects.update_or_create(subject=subject, defaults=values)


def follow_settings(kind: EventKind, **_: object) -> None:
    if kind == EventKind.BRAIN_CHANGED:
        Probe.objects.filter(subject=BRAIN).delete()
    elif kind == EventKind.BACKUP_RESTORED:  # the processes that ran as it was made did not crash
        Heartbeat.objects.all().delete()
