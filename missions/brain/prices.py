"""What a call costs, and the most that it could."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

from django.utils import timezone

from foundation.money import MAX_USD, from_usd, usd_text
from missions.brain.messages import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

MTOK = 1_000_000
# For a model that the catalogue lacks: no discount, and the surcharge of the providers that have one.
UNKNOWN_READ_RATIO, UNKNOWN_WRITE_RATIO = Decimal(1), Decimal("1.25")
# Only the shortest-lived cache is asked for, so the rates of longer ones never apply.
_INPUT_RATES = ("input_mtok", "cache_read_mtok", "cache_write_mtok")
_OUTPUT_RATES = ("output_mtok", "output_reasoning_mtok")


class Price(Protocol):
    def cost(self, usage: Usage, at: datetime) -> int: ...

    def worst_case(self, input_tokens: int, output_tokens: int, at: datetime) -> int:
        """On the standard tier, with nothing read from the cache."""


@dataclass(frozen=True, eq=False)
class CatalogueEntry:
    """A model in the genai-prices catalogue, with its tiers, cache rates and dates."""

    info: "ModelInfo"

    def cost(self, usage: Usage, at: datetime) -> int:
        from genai_prices import Usage as Counted

        counted = Counted(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
            output_reasoning_tokens=usage.reasoning_tokens,
        )
        return from_usd(self._prices(at, usage.tier).calc_price(counted)["total_price"])

    def worst_case(self, input_tokens: int, output_tokens: int, at: datetime) -> int:
        # A price that goes by the hour may change while the call lasts.
        return max(
            from_usd(
                input_tokens * _dearest(prices, _INPUT_RATES, input_tokens) / MTOK
                + output_tokens * _dearest(prices, _OUTPUT_RATES, input_tokens) / MTOK
                + _dearest(prices, ("requests_kcount",), input_tokens) / 1000
            )
            for prices in (self._prices(at), self._prices(at + timedelta(hours=1)))
        )

    @property
    def has_prices(self) -> bool:
        prices = self._prices(timezone.now())
        return bool(prices.input_mtok and prices.output_mtok)

    @property
    def has_service_tiers(self) -> bool:
        return any("service_tier" in variant.when for variant in self.info.price_variants or ())

    def ratio(self, at: datetime, rate: str = "input_mtok", tier: str = "") -> Decimal:
        """One of its rates, as a multiple of its standard rate for input."""
        standard, other = _dearest(self._prices(at), ("input_mtok",), 0), _dearest(self._prices(at, tier), (rate,), 0)
        return other / standard if other and standard else Decimal(1)

    def _prices(self, at: datetime, tier: str = "") -> "ModelPrice":
        return self.info.get_prices(at, {"service_tier": tier} if tier else None)


@dataclass(frozen=True)
class FlatPrice:
    """Dollars for a million tokens. Whatever is not given follows the ratios of the model in the catalogue."""

    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    in_catalogue: CatalogueEntry | None = None

    def cost(self, usage: Usage, at: datetime) -> int:
        read, written = self._cache_rates(at)
        fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        usd = fresh * self.input + usage.cached_tokens * read + usage.cache_write_tokens * written
        tier = self.in_catalogue.ratio(at, tier=usage.tier) if self.in_catalogue and usage.tier else 1
        return from_usd((usd + usage.output_tokens * self.output) * tier / MTOK)

    def worst_case(self, input_tokens: int, output_tokens: int, at: datetime) -> int:
        return from_usd((input_tokens * max(self.input, *self._cache_rates(at)) + output_tokens * self.output) / MTOK)

    def _cache_rates(self, at: datetime) -> tuple[Decimal, Decimal]:
        read, written = UNKNOWN_READ_RATIO, UNKNOWN_WRITE_RATIO
        if self.in_catalogue:
            read, written = (
                self.in_catalogue.ratio(at, "cache_read_mtok"),
                self.in_catalogue.ratio(at, "cache_write_mtok"),
            )
        return (
            self.input * read if self.cache_read is None else self.cache_read,
            self.input * written if self.cache_write is None else self.cache_write,
        )


FREE = FlatPrice(Decimal(0), Decimal(0))


def _dearest(prices: "ModelPrice", names: tuple[str, ...], input_tokens: int) -> Decimal:
    rates = [Decimal(0)]
    for rate in filter(None, map(vars(prices).get, names)):
        if isinstance(rate, Decimal):
            rates.append(rate)
        else:
            rates += [rate.base, *(tier.price for tier in rate.tiers if tier.start < input_tokens)]
    return max(rates)


@lru_cache(maxsize=256)
def catalogue_entry(model: str, api_url: str) -> CatalogueEntry | None:
    """At that provider or, behind a proxy that the catalogue doesn't know, at the model's maker."""
    from genai_prices.data_snapshot import get_snapshot

    catalogue = get_snapshot()
    try:
        provider = catalogue.find_provider(model.lower(), None, api_url)
    except LookupError:
        provider = None
    try:
        return CatalogueEntry(catalogue.find_provider_model(model, provider, None, None)[1])
    except LookupError:
        return None


@dataclass(frozen=True)
class Bill:
    """How one call is settled. With a cost of None its reservation is charged, as an estimate."""

    cost: int | None
    usage: Usage = field(default_factory=Usage)
    saved_by_cache: int = 0  # less than 0 while the cache is only written
    saved_by_economy: int = 0

    @property
    def counts(self) -> dict[str, int]:
        """What the ledger keeps of its usage."""
        names = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
        return {name: getattr(self.usage, name) for name in names}


def bill_for(price: Price, usage: Usage, at: datetime) -> Bill:
    cost = price.cost(usage, at)
    on_standard = replace(usage, tier="") if usage.tier == "flex" else usage
    standard = cost if on_standard is usage else price.cost(on_standard, at)
    uncached = standard
    if usage.cached_tokens or usage.cache_write_tokens:
        uncached = price.cost(replace(on_standard, cached_tokens=0, cache_write_tokens=0), at)
    booked = cost if usage.billed_usd is None else from_usd(usage.billed_usd)
    return Bill(min(booked, from_usd(MAX_USD)), usage, uncached - standard, standard - cost)


def rates(price: Price | None) -> dict[str, str] | None:
    """Dollars for a million tokens of each kind, in calls of an ordinary size."""
    if price is None:
        return None
    kinds = {
        "input": Usage(1000),
        "output": Usage(0, 1000),
        "cache_read": Usage(1000, cached_tokens=1000),
        "cache_write": Usage(1000, cache_write_tokens=1000),
    }
    return {kind: usd_text(price.cost(usage, timezone.now()) * 1000) for kind, usage in kinds.items()}
