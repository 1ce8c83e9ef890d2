"""Which model serves a tenant: its own, the environment's, or the offline one."""

import re
from dataclasses import replace

from django.conf import settings
from django.db.models import QuerySet

from foundation.db import write
from foundation.errors import Invalid
from foundation.event_kinds import EventKind
from missions.brain import listing
from missions.brain.hosts import ANTHROPIC_URL, api_url
from missions.brain.models import OwnBrain
from missions.brain.offline import Recipe
from missions.brain.provider import SETTINGS_PATH, Brain, Unusable
from missions.brain.settings import BrainProvider
from missions.brain.traits import known_models
from tenants import vault
from tenants.access import Actor
from tenants.addresses import AddressRefused, allowed_entry, host_entry
from tenants.models import Role
from tenants.prepared import first, prepared
from tenants.scoping import current_tenant
from tenants.signals import announce

KEY_NAME = "brain"
OFFLINE = Brain(BrainProvider(kind="offline"), "offline")
_sample = OFFLINE


def script_samples(script: Recipe) -> None:
    global _sample
    _sample = replace(OFFLINE, model="sample script", script=script)


def _connect(provider: BrainProvider, api_key: str, allowed_host: str, *, from_environment: bool = False) -> Brain:
    if re.search("[?#]", provider.base_url or ""):
        raise Unusable("Routes are added to the base URL, so leave out its ? or # and all after it.", field="base_url")
    brain = Brain(provider, provider.model, api_key, allowed_host, from_environment)
    brain.known.update(known_models(brain.api_url))
    return brain


@prepared
def _own_brains() -> QuerySet[OwnBrain]:
    return OwnBrain.objects.all()


def _own_brain() -> OwnBrain | None:
    return first(_own_brains())


def own_provider() -> BrainProvider | None:
    own = _own_brain()
    return BrainProvider.model_validate(own.provider) if own else None


def _stored_key() -> str:
    try:
        return vault.reveal(KEY_NAME)
    except vault.Unreadable as error:
        raise Unusable(str(error), field="api_key") from None


def current_brain() -> Brain:
    if current_tenant().is_sample:
        return _sample
    if own := _own_brain():
        provider = BrainProvider.model_validate(own.provider)
        if provider.kind == "offline":
            return OFFLINE
        return _connect(provider, _stored_key(), own.allowed_host)
    return environment_brain()


def environment_brain() -> Brain:
    base_url, key = settings.OPENAI_BASE_URL, settings.OPENAI_API_KEY
    if settings.ANTHROPIC_API_KEY and settings.MODEL.lower().startswith("claude") and not base_url:
        base_url, key = ANTHROPIC_URL, settings.ANTHROPIC_API_KEY
    if not (key or base_url):
        return OFFLINE
    if not settings.MODEL:
        raise Unusable(
            "The environment has a key or a base URL, but no model. Set AUTONOMY_MODEL, "
            f"or choose a model at {settings.PUBLIC_URL}{SETTINGS_PATH}"
        )
    prices = {}
    if settings.INPUT_USD_PER_MTOK is not None and settings.OUTPUT_USD_PER_MTOK is not None:
        kinds = ("input", "output", "cache_read", "cache_write")
        prices = {f"{kind}_usd_per_mtok": getattr(settings, f"{kind.upper()}_USD_PER_MTOK") for kind in kinds}
    provider = BrainProvider(
        kind="openai-compatible",
        base_url=base_url or None,
        protocol=settings.PROTOCOL,
        model=settings.MODEL,
        effort=settings.EFFORT,
        **prices,
    )
    return _connect(provider, key, host_entry(provider.base_url or ""), from_environment=True)


def draft_brain(actor: Actor, provider: BrainProvider, *, allow_private: bool = False) -> Brain:
    """The brain that these settings would give, to be tested or saved. A stored key stays only while its URL does."""
    actor.require(Role.OWNER)
    if provider.kind == "offline":
        return OFFLINE
    url, before = provider.base_url or "", _own_brain()
    try:
        allowed_host = allowed_entry(
            url,
            may_allow=allow_private and actor.is_administrator,
            allowed_before=before.allowed_host if before else "",
        )
    except AddressRefused as error:
        raise Invalid(str(error), field="base_url") from None
    api_key = provider.api_key
    if api_key is None and before and api_url(before.provider.get("base_url") or "") == api_url(url):
        api_key = _stored_key()
    return _connect(provider, api_key or "", allowed_host)


def set_brain(actor: Actor, provider: BrainProvider | None, *, allow_private: bool = False) -> None:
    """Give the tenant its own brain or, with None, go back to the environment's."""
    actor.require(Role.OWNER)
    brain = draft_brain(actor, provider, allow_private=allow_private) if provider else None
    if brain and brain.names_stronger_model:
        listing.require_price(brain.stronger(), "escalation_input_usd_per_mtok")
    with write():
        OwnBrain.objects.all().delete()
        vault.store(KEY_NAME, brain.api_key if brain else "")
        if brain:
            OwnBrain.objects.create(provider=brain.provider.model_dump(mode="json"), allowed_host=brain.allowed_host)
        announce(EventKind.BRAIN_CHANGED, f"Set the model to {brain.model if brain else 'the instance’s'}", actor.name)
