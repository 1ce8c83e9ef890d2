"""Which model serves a tenant: its own, the environment's, or the offline one."""

import re
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import QuerySet
from pydantic import BeforeValidator, Field, model_validator

from missions.brain.models import OwnBrain
from missions.brain.offline import Recipe
from missions.brain.prices import FREE, FlatPrice, Price, listed_price
from missions.brain.traits import Traits, known_models, store
from tenants import vault
from tenants.access import Actor
from tenants.addresses import AddressRefused, allowed_entry, host_entry
from tenants.db import write
from tenants.errors import Invalid
from tenants.guardrails import mask
from tenants.models import Role
from tenants.prepared import first, prepared
from tenants.scoping import current_tenant
from tenants.signals import announce
from tenants.values import Choice, Input, Key, Storable, Typed, Url, Usd

KEY_NAME = "brain"
SETTINGS_PATH = "/settings/model/"
DEFAULT_URLS = {"openai-compatible": "https://api.openai.com/v1", "ollama": "http://127.0.0.1:11434"}
WORKING_CONTEXT_TOKENS = 32_000
OLLAMA_DEFAULT_CONTEXT_TOKENS = 4096
_UNKNOWN = Traits()

Kind = Literal["offline", "ollama", "openai-compatible"]
ModelName = Annotated[str, Field(max_length=200), Storable]


class Unusable(Invalid):
    """The brain can't be called until someone changes its settings."""


class BrainProvider(Input):
    kind: Annotated[Kind, BeforeValidator(lambda value: re.sub(r"[\s_]+", "-", str(value).strip().lower()))]
    base_url: Url | None = None
    model: ModelName = ""
    api_key: Key | None = Field(None, exclude=True, repr=False, json_schema_extra={"writeOnly": True})
    input_usd_per_mtok: Usd | None = None
    output_usd_per_mtok: Usd | None = None
    context_tokens: Annotated[int, Field(ge=1024, le=10_000_000), Typed] | None = None
    max_output_tokens: Annotated[int, Field(ge=16, le=1_000_000), Typed] = 4096
    max_concurrency: Annotated[int, Field(ge=1, le=10_000), Typed] | None = None
    escalation_model: ModelName | None = None
    escalation_input_usd_per_mtok: Usd | None = None
    escalation_output_usd_per_mtok: Usd | None = None
    tool_calls: Annotated[Literal["auto", "native", "json"], Choice] = "auto"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind != "offline":
            self.base_url = self.base_url or DEFAULT_URLS[self.kind]
            if not self.model:
                raise ValueError("Name the model to use.")
        if (self.input_usd_per_mtok is None) != (self.output_usd_per_mtok is None):
            raise ValueError("Give both the input and the output price, or neither.")
        if (self.escalation_input_usd_per_mtok is None) != (self.escalation_output_usd_per_mtok is None):
            raise ValueError("Give both the input and the output price of the stronger model, or neither.")
        return self


@dataclass(frozen=True)
class Brain:
    """A provider's settings, ready to be called."""

    provider: BrainProvider
    model: str
    api_key: str = field(default="", repr=False)
    allowed_host: str = ""
    from_environment: bool = False
    known: dict[str, Traits] = field(default_factory=dict, compare=False)  # by model; `learn` adds to it
    script: Recipe | None = None  # for an offline brain that follows this in place of its templates

    @property
    def offline(self) -> bool:
        return self.provider.kind == "offline"

    @property
    def api_url(self) -> str:
        url = (self.provider.base_url or "").rstrip("/")
        # Ollama's own API is under /api, and the compatible one beside it.
        return api_url(url.removesuffix("/api") if self.provider.kind == "ollama" else url)

    @property
    def has_stronger_model(self) -> bool:
        return self.provider.escalation_model not in (None, "", self.provider.model)

    def stronger(self) -> "Brain":
        return replace(self, model=self.provider.escalation_model or self.model)

    @property
    def traits(self) -> Traits:
        return self.known.get(self.model, _UNKNOWN)

    def learn(self, **changes: Any) -> None:
        if any(getattr(self.traits, name) != value for name, value in changes.items()):
            self.known[self.model] = store(self.api_url, self.model, changes)

    def supposing(self, traits: Traits) -> "Brain":
        return replace(self, known={self.model: traits})

    @property
    def request_url(self) -> str:
        return f"{self.api_url}/v1" if "unversioned_path" in self.traits.rejected else self.api_url

    @property
    def is_ollama(self) -> bool:
        return "ollama" in (self.provider.kind, self.traits.server)

    @property
    def chooses_calls(self) -> bool:
        return self.provider.tool_calls == "auto"

    @property
    def calls_as_json(self) -> bool:
        found_needed = self.traits.calls in ("trial", "json") or "tools" in self.traits.rejected
        return found_needed if self.chooses_calls else self.provider.tool_calls == "json"

    @property
    def context_tokens(self) -> int | None:
        """What a prompt and its reply must fit, or None if nothing speaks against the usual working context."""
        given, found = self.provider.context_tokens, self.traits.context_tokens
        if given:
            return min(given, found or given)
        if found:
            return found if found < WORKING_CONTEXT_TOKENS + self.provider.max_output_tokens else None
        return OLLAMA_DEFAULT_CONTEXT_TOKENS if self.is_ollama else None

    @property
    def output_limit(self) -> int:
        """A small context leaves the reply at most a quarter."""
        limits = [self.provider.max_output_tokens, self.traits.most_output_tokens, (self.context_tokens or 0) // 4]
        return min(filter(None, limits))

    def without_secrets(self, text: str) -> str:
        """Servers quote the key that they refuse, and a key that is only being tested is not in the vault yet."""
        policy = vault.policy()
        return mask(text, replace(policy, secrets=(*policy.secrets, *filter(None, [self.api_key]))))[0]

    def published_price(self) -> Price | None:
        """The model's price if the owner gives none: in the catalogue, or else in its server's own list."""
        if self.offline or self.provider.kind == "ollama":
            return FREE
        in_list = self.traits.usd_per_mtok
        return listed_price(self.model, self.api_url) or (FlatPrice(*in_list) if in_list else None)

    @property
    def assumed_price(self) -> str | None:
        """A warning, if the stronger model has no price of its own and is charged at the main model's."""
        provider, stronger = self.provider, self.stronger()
        borrows = provider.input_usd_per_mtok is not None and provider.escalation_input_usd_per_mtok is None
        if not (self.has_stronger_model and borrows) or stronger.published_price():
            return None
        return (
            f"The price of {stronger.model} is not known, so it is charged at that of {provider.model}. "
            "If it costs more, the real bill is higher than shown."
        )

    def price(self) -> Price:
        provider = self.provider
        main = _flat(provider.input_usd_per_mtok, provider.output_usd_per_mtok)
        if self.model == provider.model:
            found = main or self.published_price()
        else:
            # The main model's price stands for a stronger one only if nothing else is known.
            own = _flat(provider.escalation_input_usd_per_mtok, provider.escalation_output_usd_per_mtok)
            published = self.published_price()
            found = own or (main if main and provider.kind == "ollama" else published or main)
        if found or self.offline:
            return found or FREE
        where = (
            "The administrator sets it with AUTONOMY_INPUT_USD_PER_MTOK and AUTONOMY_OUTPUT_USD_PER_MTOK. "
            f"Or connect your own model at {settings.PUBLIC_URL}{SETTINGS_PATH}"
            if self.from_environment
            else f"Set it (0 if it is free) at {settings.PUBLIC_URL}{SETTINGS_PATH}"
        )
        raise Unusable(f"The price of {self.model} is not known, so no budget could hold. {where}")


OFFLINE = Brain(BrainProvider(kind="offline"), "offline")
_sample = OFFLINE


def script_samples(script: Recipe) -> None:
    global _sample
    _sample = replace(OFFLINE, model="sample script", script=script)


def _flat(input_usd: Decimal | None, output_usd: Decimal | None) -> FlatPrice | None:
    return None if input_usd is None or output_usd is None else FlatPrice(input_usd, output_usd)


def _connect(provider: BrainProvider, api_key: str, allowed_host: str, *, from_environment: bool = False) -> Brain:
    if re.search("[?#]", provider.base_url or ""):
        raise Unusable("Routes are added to the base URL, so leave out its ? or # and all after it.", field="base_url")
    brain = Brain(provider, provider.model, api_key, allowed_host, from_environment)
    brain.known.update(known_models(brain.api_url))
    return brain


def api_url(base_url: str) -> str:
    """The API's root, from a base URL with or without `/v1`, a last slash or the whole route."""
    url = base_url.rstrip("/").removesuffix("/chat/completions")
    return url if urlsplit(url).path not in ("", "/api") else f"{url}/v1"


@prepared
def _own_brains() -> QuerySet[OwnBrain]:
    return OwnBrain.objects.all()


def _own_brain() -> OwnBrain | None:
    return first(_own_brains())


def own_provider() -> BrainProvider | None:
    own = _own_brain()
    return BrainProvider.model_validate(own.provider) if own else None


def current_brain() -> Brain:
    if current_tenant().is_sample:
        return _sample
    if own := _own_brain():
        provider = BrainProvider.model_validate(own.provider)
        if provider.kind == "offline":
            return OFFLINE
        return _connect(provider, vault.reveal(KEY_NAME), own.allowed_host)
    return environment_brain()


def environment_brain() -> Brain:
    if not (settings.OPENAI_API_KEY or settings.OPENAI_BASE_URL):
        return OFFLINE
    if not settings.MODEL:
        raise Unusable(
            "The environment has a key or a base URL, but no model. Set AUTONOMY_MODEL, "
            f"or choose a model at {settings.PUBLIC_URL}{SETTINGS_PATH}"
        )
    priced = settings.INPUT_USD_PER_MTOK is not None and settings.OUTPUT_USD_PER_MTOK is not None
    provider = BrainProvider(
        kind="openai-compatible",
        base_url=settings.OPENAI_BASE_URL or None,
        model=settings.MODEL,
        input_usd_per_mtok=settings.INPUT_USD_PER_MTOK if priced else None,
        output_usd_per_mtok=settings.OUTPUT_USD_PER_MTOK if priced else None,
    )
    url = provider.base_url or ""
    return _connect(provider, settings.OPENAI_API_KEY, host_entry(url), from_environment=True)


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
        api_key = vault.reveal(KEY_NAME)
    return _connect(provider, api_key or "", allowed_host)


def set_brain(actor: Actor, provider: BrainProvider | None, *, allow_private: bool = False) -> None:
    """Give the tenant its own brain or, with None, go back to the environment's."""
    actor.require(Role.OWNER)
    brain = draft_brain(actor, provider, allow_private=allow_private) if provider else None
    with write():
        OwnBrain.objects.all().delete()
        vault.store(KEY_NAME, brain.api_key if brain else "")
        if brain:
            OwnBrain.objects.create(provider=brain.provider.model_dump(mode="json"), allowed_host=brain.allowed_host)
        announce("brain.changed", f"Set the model to {brain.model if brain else 'the instance’s'}", actor.name)
