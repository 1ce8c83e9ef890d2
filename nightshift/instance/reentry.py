"""Entering a lost secret again. What it belongs to stays as it is, with its rules, marks and schedules."""

from foundation.db import write
from foundation.errors import Conflict, Invalid
from foundation.event_kinds import EventKind
from foundation.values import Input, Key
from missions.brain.choice import own_provider, set_brain
from nightshift.health.lost_secrets import lost_secrets
from tenants import vault
from tenants.access import Actor
from tenants.connectors import SIGNED_KINDS, secret_to_keep
from tenants.models import Connector, Role
from tenants.notifications import services, wire
from tenants.notifications.models import Channel
from tenants.signals import announce


class Reentry(Input):
    name: str
    secret: Key = ""


def is_for_the_administrator(holder: Connector | Channel | None) -> bool:
    """Only they can add a program or an Apprise URL, and the secret steers either."""
    if isinstance(holder, Connector):
        return bool(holder.command)
    return holder is not None and holder.kind == Channel.Kind.APPRISE


def can_be_made(holder: Connector | Channel | None) -> bool:
    return isinstance(holder, Connector) and holder.kind in SIGNED_KINDS


def enter_again(actor: Actor, given: Reentry) -> str | None:
    """Returns the signing secret that was made, if none was given."""
    actor.require(Role.OWNER)
    with write():
        lost = next((each for each in lost_secrets() if each.name == given.name), None)
        if lost is None:
            raise Conflict("Nothing was changed: that secret has been entered already, or is no longer needed.")
        holder = lost.holder
        if is_for_the_administrator(holder):
            actor.require("administrator")
        if not (given.secret or can_be_made(holder)):
            raise Invalid("Fill this in.", field="secret")
        if holder is None:
            provider = own_provider()
            set_brain(actor, provider and provider.model_copy(update={"api_key": given.secret}))
            return None
        if isinstance(holder, Channel):
            secret = _of_channel(holder, given.secret)
        else:
            secret = secret_to_keep(holder.kind, given.secret)
        vault.store(lost.name, secret)
        announce(EventKind.SECRET_ENTERED, f"Entered the secret of {lost.in_words} again", actor.name, name=holder.name)
    return None if given.secret else secret


def _of_channel(channel: Channel, typed: str) -> str:
    """It is read as the form that added the channel reads it."""
    service = services.SERVICES[channel.kind]
    assert service.secret
    fields = {service.secret.field: typed} | ({service.address.field: channel.address} if service.address else {})
    try:
        secret, address = services.read_form(channel.kind, fields)
    except Invalid:
        raise Invalid(service.secret.advice, field="secret") from None
    if wire.client(services.apprise_url(channel.kind, secret, address)) is None:
        raise Invalid("Nothing can be sent to this. Copy it again.", field="secret")
    return secret
