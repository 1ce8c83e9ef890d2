"""A model with its settings and all that is known of it, ready to be called."""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.urls import reverse_lazy
from django.utils import timezone
from xxhash import xxh3_64_hexdigest

from foundation.errors import Invalid
from foundation.guardrails import mask
from missions.brain import hosts
from missions.brain.hosts import Api
from missions.brain.offline import Recipe
from missions.brain.prices import FREE, CatalogueEntry, FlatPrice, Price, catalogue_entry
from missions.brain.settings import BrainProvider
from missions.brain.traits import Traits, store
from tenants import vault

SETTINGS_PATH = reverse_lazy("model")
# A model gets these unless something that is known of it speaks against them.
WORKING_TOKENS, REPLY_TOKENS, LONGEST_REPLY_TOKENS = 96_000, 32_000, 128_000
UNCOUNTED_REPLY_TOKENS = 4096  # where no usage is reported, every reply is charged at its limit
OLLAMA_DEFAULT_CONTEXT_TOKENS = 4096
SMALL_CONTEXT_TOKENS = 20_000  # with less, a model gets shorter instructions
_UNKNOWN = Traits()


class Unusable(Invalid):
    """The brain can't be called until someone changes its settings."""


@dataclass(frozen=True)
class Brain:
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
    def digest(self) -> str:
        """Of all that decides whether its server lets it in."""
        return xxh3_64_hexdigest(
            f"{self.provider.base_url} {self.provider.protocol} {self.model} {self.api_key}".encode()
        )

    def with_settings(self, **changes: Any) -> "Brain":
        return replace(self, provider=self.provider.model_copy(update=changes))

    def without_secrets(self, text: str) -> str:
        """Servers quote the key that they refuse, and a key that is only being tested is not in the vault yet."""
        policy = vault.policy()
        return mask(text, replace(policy, secrets=(*policy.secrets, *filter(None, [self.api_key]))))[0]

    # What calls and tests have shown.

    @property
    def traits(self) -> Traits:
        return self.known.get(self.model, _UNKNOWN)

    def learn(self, **changes: Any) -> None:
        if any(getattr(self.traits, name) != value for name, value in changes.items()):
            self.known[self.model] = store(self.api_url, self.model, lambda traits: traits.but(**changes))

    def count_lost_call(self) -> None:
        self.known[self.model] = store(self.api_url, self.model, lambda now: now.but(lost_calls=now.lost_calls + 1))

    def supposing(self, traits: Traits) -> "Brain":
        return replace(self, known={self.model: traits})

    # Where it is, and how it is asked.

    @property
    def api_url(self) -> str:
        url = (self.provider.base_url or "").rstrip("/")
        # Ollama's own API is under /api, and the compatible one beside it.
        return hosts.api_url(url.removesuffix("/api") if self.provider.kind == "ollama" else url)

    @property
    def request_url(self) -> str:
        return f"{self.api_url}/v1" if "unversioned_path" in self.traits.rejected else self.api_url

    @property
    def api(self) -> Api:
        return hosts.api_of(self.api_url, self.provider.protocol, self.traits.rejected)

    @property
    def is_hosted_provider(self) -> bool:
        return hosts.provider_at(self.api_url) is not None

    @property
    def is_ollama(self) -> bool:
        """It runs on an Ollama of the owner's. Ollama passes some models on to its own servers, and charges."""
        in_cloud = self.model.lower().endswith((":cloud", "-cloud")) or hosts.is_at(self.api_url, "ollama.com")
        return "ollama" in (self.provider.kind, self.traits.server) and not in_cloud

    @property
    def is_local(self) -> bool:
        return self.is_ollama or self.traits.server == "llama.cpp"

    @property
    def chooses_calls(self) -> bool:
        return self.provider.tool_calls == "auto"

    @property
    def calls_as_json(self) -> bool:
        found_needed = self.traits.calls in ("trial", "json") or "tools" in self.traits.rejected
        return found_needed if self.chooses_calls else self.provider.tool_calls == "json"

    @property
    def sees(self) -> bool:
        if self.offline or self.calls_as_json or "images" in self.traits.rejected:
            return False
        return next(each for each in (self.provider.vision, self.traits.vision, not self.is_local) if each is not None)

    # Its room.

    @property
    def in_catalogue(self) -> CatalogueEntry | None:
        """None on Ollama, whatever the model is called: its owner's copy has its own limits and no price."""
        return None if self.offline or self.provider.kind == "ollama" else catalogue_entry(self.model, self.api_url)

    @property
    def context_tokens(self) -> int | None:
        """What a prompt and its reply must fit, if that is known."""
        if told := min(filter(None, [self.provider.context_tokens, self.traits.context_tokens]), default=None):
            return told
        if self.is_ollama:
            return OLLAMA_DEFAULT_CONTEXT_TOKENS
        return entry.info.context_window if (entry := self.in_catalogue) else None

    @property
    def is_small(self) -> bool:
        return (self.context_tokens or WORKING_TOKENS) < SMALL_CONTEXT_TOKENS

    @property
    def reply_tokens(self) -> int:
        """The limit of a reply's first try. It leaves the prompt three quarters of the context."""
        is_charged_in_full = self.traits.reports_usage is False and self.known_price() != FREE
        return self._reply_limit(UNCOUNTED_REPLY_TOKENS if is_charged_in_full else REPLY_TOKENS, share_of_context=4)

    @property
    def longest_reply(self) -> int:
        return self._reply_limit(LONGEST_REPLY_TOKENS, share_of_context=2)

    def _reply_limit(self, usual: int, share_of_context: int) -> int:
        limits = [self.traits.most_output_tokens, (self.context_tokens or 0) // share_of_context]
        return min([self.provider.max_output_tokens or usual, *filter(None, limits)])

    def prompt_tokens(self, reply_tokens: int | None = None) -> int:
        """The most that a prompt should hold. A twentieth stays free, as only the server can count exactly."""
        if (context := self.context_tokens) is None:
            return WORKING_TOKENS
        return min((context - min(reply_tokens or self.reply_tokens, self.longest_reply)) * 19 // 20, WORKING_TOKENS)

    # Its price.

    def published_price(self) -> Price | None:
        """The model's price if the owner gives none: in the catalogue, or else in its server's own list."""
        if self.offline or (self.provider.kind == "ollama" and self.is_ollama):
            return FREE
        if (entry := self.in_catalogue) and entry.has_prices:
            return entry
        return FlatPrice(*in_list) if (in_list := self.traits.usd_per_mtok) else None

    def known_price(self) -> Price | None:
        provider = self.provider
        if self.model == provider.model:
            given = provider.input_usd_per_mtok, provider.output_usd_per_mtok
            cache = provider.cache_read_usd_per_mtok, provider.cache_write_usd_per_mtok
        else:
            given, cache = (
                (provider.escalation_input_usd_per_mtok, provider.escalation_output_usd_per_mtok),
                (None, None),
            )
        if given[0] is not None and given[1] is not None and not self.offline:
            return FlatPrice(given[0], given[1], *cache, self.in_catalogue)
        published = self.published_price()
        # An Ollama that charges for one model does not give another away.
        return None if published is FREE and provider.output_usd_per_mtok and not self.offline else published

    def price(self) -> Price:
        if price := self.known_price():
            return price
        where = (
            "The administrator sets it with AUTONOMY_INPUT_USD_PER_MTOK and AUTONOMY_OUTPUT_USD_PER_MTOK. "
            f"Or connect your own model at {settings.PUBLIC_URL}{SETTINGS_PATH}"
            if self.from_environment
            else f"Set it (0 if it is free) at {settings.PUBLIC_URL}{SETTINGS_PATH}"
        )
        raise Unusable(f"The price of {self.model} is not known, so no budget could hold. {where}")

    @property
    def economy_saves(self) -> Decimal:
        """The share of the price that the flex tier takes off. It is 0 for a model or a server that has none."""
        if self.in_catalogue is None or self.api == Api.MESSAGES or "service_tier" in self.traits.rejected:
            return Decimal(0)
        return 1 - self.in_catalogue.ratio(timezone.now(), tier="flex")

    # The stronger model.

    @property
    def names_stronger_model(self) -> bool:
        return self.provider.escalation_model not in (None, "", self.provider.model)

    @property
    def has_stronger_model(self) -> bool:
        """One with no known price is never called, since its bill could pass a cap."""
        return self.names_stronger_model and self.stronger().known_price() is not None

    def stronger(self) -> "Brain":
        return replace(self, model=self.provider.escalation_model or self.model)
