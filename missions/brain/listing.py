"""What a server says about its models: their names, context lengths and prices."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django.utils import timezone

from missions.brain.loose import count, items, mapping, text_of
from missions.brain.messages import BrainFailure
from missions.brain.prices import MTOK
from missions.brain.provider import Brain
from tenants.db import storable
from tenants.errors import Invalid
from tenants.money import MAX_USD

MAX_LISTED = 2000
LOADED_LENGTH_HOLDS_FOR = timedelta(minutes=5)


@dataclass(frozen=True)
class ListedModel:
    name: str
    context_tokens: int | None
    usd_per_mtok: tuple[Decimal, Decimal] | None


def list_models(brain: Brain) -> list[ListedModel]:
    """Also notes what the list says about the brain's own models. Raises BrainFailure."""
    from missions.brain import wire

    try:
        answer = wire.look_up(brain, f"{brain.request_url}/models")
    except BrainFailure as failure:
        raise BrainFailure(brain.without_secrets(str(failure))) from None
    entries = items(answer if isinstance(answer, list) else mapping(answer).get("data"))[:MAX_LISTED]
    listed = {model.name: model for model in map(_read_model, entries) if model.name}
    for each in (brain, brain.stronger()):
        if found := listed.get(each.model):
            each.learn(usd_per_mtok=found.usd_per_mtok)
            if found.context_tokens:
                each.learn(context_tokens=found.context_tokens)
    return [listed[name] for name in sorted(listed)]


def _read_model(entry: dict[str, Any]) -> ListedModel:
    # As OpenRouter, vLLM and llama.cpp name it.
    context = entry.get("context_length") or entry.get("max_model_len") or mapping(entry.get("meta")).get("n_ctx")
    name = storable(text_of(entry.get("id"))).removeprefix("models/")[:200]
    return ListedModel(name, count(context) or None, _price(mapping(entry.get("pricing"))))


def _price(pricing: dict[str, Any]) -> tuple[Decimal, Decimal] | None:
    """OpenRouter's dollars a token. A router, whose price depends on the model that it picks, lists -1."""
    with suppress(KeyError, ArithmeticError):
        given, written = (Decimal(str(pricing[key])) * MTOK for key in ("prompt", "completion"))
        if 0 <= given <= MAX_USD and 0 <= written <= MAX_USD:
            return given.normalize(), written.normalize()
    return None


def read_loaded_length(brain: Brain) -> None:
    """Ollama cuts a prompt to the context that it loaded the model with, and tells that only while it is loaded."""
    from missions.brain import wire

    brain.learn(context_read_at=timezone.now())
    with suppress(BrainFailure):
        loaded = wire.look_up(brain, f"{brain.request_url.removesuffix('/v1')}/api/ps")
        for entry in items(mapping(loaded).get("models")):
            is_ours = text_of(entry.get("name")).lower() in (brain.model.lower(), f"{brain.model.lower()}:latest")
            if is_ours and (tokens := count(entry.get("context_length"))):
                brain.learn(context_tokens=tokens)


def refresh_loaded_length(brain: Brain) -> None:
    """Only after a connection test has read it once: an untested server gets nothing but model calls."""
    read_at = brain.traits.context_read_at
    if read_at and timezone.now() - read_at > LOADED_LENGTH_HOLDS_FOR:
        read_loaded_length(brain)


def require_prices(brain: Brain) -> None:
    """Raises Invalid unless each of the brain's models has a price of its own: given, or published."""
    provider = brain.provider
    unpriced = {"input_usd_per_mtok": brain} if provider.input_usd_per_mtok is None else {}
    if brain.has_stronger_model and provider.escalation_input_usd_per_mtok is None:
        unpriced["escalation_input_usd_per_mtok"] = brain.stronger()
    for field, each in unpriced.items():
        if each.published_price() is None:
            with suppress(BrainFailure):
                list_models(brain)
        if each.published_price() is None:
            raise Invalid(f"The price of {each.model} is not known. Enter it, or 0 if it is free.", field=field)
