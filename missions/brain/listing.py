"""What a server says about its models: their names, context lengths and prices."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import reduce
from typing import Any, cast
from urllib.parse import urlencode

from django.utils import timezone

from foundation.db import storable
from foundation.errors import Invalid
from foundation.money import MAX_USD
from missions.brain.connection import Patience, look_up
from missions.brain.hosts import Api
from missions.brain.loose import count, items, listed, mapping, text_of
from missions.brain.messages import BrainFailure
from missions.brain.prices import MTOK
from missions.brain.provider import Brain

MAX_LISTED, MAX_PAGES = 2000, 20
LOOK_UP = Patience(whole_sec=15)
LOADED_LENGTH_HOLDS_FOR = timedelta(minutes=5)


@dataclass(frozen=True)
class ListedModel:
    name: str
    traits: dict[str, Any]  # those that the list gives


def list_models(brain: Brain, patience: Patience = LOOK_UP) -> list[ListedModel]:
    """Also notes what the list says about the brain's own models. Raises BrainFailure."""
    try:
        entries = _entries(brain, patience)
    except BrainFailure as failure:
        failure.args = (brain.without_secrets(str(failure)),)
        raise
    models = {model.name: model for model in map(_read_model, entries) if model.name}
    for each in (brain, brain.stronger()):
        if found := models.get(each.model) or models.get(f"{each.model}:latest"):
            each.learn(**found.traits)
    return [models[name] for name in sorted(models)]


def _entries(brain: Brain, patience: Patience) -> list[dict[str, Any]]:
    """Anthropic's list comes in pages."""
    url, entries = f"{brain.request_url}/models", []
    if brain.api == Api.MESSAGES:
        url = f"{brain.request_url.removesuffix('/v1')}/v1/models"
    query = ""
    for _ in range(MAX_PAGES):
        page = look_up(brain, url + query, patience)
        entries += items(page if isinstance(page, list) else mapping(page).get("data"))
        last = text_of(mapping(page).get("last_id"))
        if not (mapping(page).get("has_more") and last) or len(entries) >= MAX_LISTED:
            break
        query = f"?{urlencode({'after_id': storable(last), 'limit': 1000})}"
    return entries[:MAX_LISTED]


def _read_model(entry: dict[str, Any]) -> ListedModel:
    def at(*paths: str) -> Any:
        """The first of these fields that the entry has."""
        values = (reduce(lambda node, key: mapping(node).get(key), path.split("."), cast(Any, entry)) for path in paths)
        return next((value for value in values if value is not None), None)

    # As Anthropic, OpenRouter, Groq, Mistral, vLLM and llama.cpp name them.
    context = at(
        "max_input_tokens", "context_length", "context_window", "max_context_length", "max_model_len", "meta.n_ctx"
    )
    longest = at("max_tokens", "top_provider.max_completion_tokens", "max_completion_tokens")
    vision = at("capabilities.image_input.supported", "capabilities.vision")
    if takes := listed(at("architecture.input_modalities")):
        vision = "image" in takes
    traits = {
        "context_tokens": count(context) or None,
        "most_output_tokens": count(longest) or None,
        "vision": vision if isinstance(vision, bool) else None,
        "server": {"library": "ollama", "llamacpp": "llama.cpp"}.get(text_of(entry.get("owned_by"))),
    }
    name = storable(text_of(entry.get("id"))).removeprefix("models/")[:200]
    given = {key: value for key, value in traits.items() if value is not None}
    return ListedModel(name, given | {"usd_per_mtok": _price(mapping(entry.get("pricing")))})


def _price(pricing: dict[str, Any]) -> tuple[Decimal, Decimal] | None:
    """OpenRouter's dollars a token. A router, whose price depends on the model that it picks, lists -1."""
    with suppress(KeyError, ArithmeticError):
        given, written = (Decimal(str(pricing[key])) * MTOK for key in ("prompt", "completion"))
        if 0 <= given <= MAX_USD and 0 <= written <= MAX_USD:
            return given.normalize(), written.normalize()
    return None


def read_loaded_length(brain: Brain) -> None:
    """Ollama cuts a prompt to the context that it loaded the model with, and tells that only while it is loaded."""
    brain.learn(context_read_at=timezone.now())
    with suppress(BrainFailure):
        loaded = look_up(brain, f"{brain.request_url.removesuffix('/v1')}/api/ps", LOOK_UP)
        for entry in items(mapping(loaded).get("models")):
            is_ours = text_of(entry.get("name")).lower() in (brain.model.lower(), f"{brain.model.lower()}:latest")
            if is_ours and (tokens := count(entry.get("context_length"))):
                brain.learn(context_tokens=tokens)


def refresh_loaded_length(brain: Brain) -> None:
    """Only after a connection test has read it once: an untested server gets nothing but model calls."""
    read_at = brain.traits.context_read_at
    if read_at and timezone.now() - read_at > LOADED_LENGTH_HOLDS_FOR:
        read_loaded_length(brain)


def require_price(brain: Brain, field: str) -> None:
    """Raises Invalid unless the model has a price of its own: given, published, or in its server's list."""
    if brain.known_price() is None:
        with suppress(BrainFailure):
            list_models(brain)
    if brain.known_price() is None:
        raise Invalid(price_wanted(brain), field=field)


def price_wanted(brain: Brain) -> str:
    return f"The price of {brain.model} is not known. Enter it, or 0 if it is free."
