"""What a call costs, and the most that it could."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

from django.utils import timezone

from missions.brain.messages import Usage
from tenants.money import from_usd, usd_text

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

MTOK = 1_000_000
_INPUT_RATES = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
_OUTPUT_RATES = ("output_mtok", "output_reasoning_mtok")


class Price(Protocol):
    def cost(self, usage: Usage, at: datetime) -> int: ...

    def worst_case(self, input_tokens: int, output_tokens: int, at: datetime) -> int: ...


@dataclass(frozen=True)
class FlatPrice:
    input_usd_per_mtok: Decimal
    output_usd_per_mtok: Decimal

    def cost(self, usage: Usage, at: datetime) -> int:
        return self.worst_case(usage.input_tokens, usage.output_tokens, at)

    def worst_case(self, input_tokens: int, output_tokens: int, at: datetime) -> int:
        return from_usd((input_tokens * self.input_usd_per_mtok + output_tokens * self.output_usd_per_mtok) / MTOK)


FREE = FlatPrice(Decimal(0), Decimal(0))


@dataclass(frozen=True)
class ListedPrice:
    """A model's prices in the genai-prices catalogue, with its tiers, cache rates and dates."""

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
        return from_usd(self.info.get_prices(at).calc_price(counted)["total_price"])

    def worst_case(self, input_tokens: int, output_tokens: int, at: datetime) -> int:
        # A price that goes by the hour may change while the call lasts.
        return max(
            from_usd(
                input_tokens * _dearest(prices, _INPUT_RATES, input_tokens) / MTOK
                + output_tokens * _dearest(prices, _OUTPUT_RATES, input_tokens) / MTOK
                + _dearest(prices, ("requests_kcount",), input_tokens) / 1000
            )
            for prices in (self.info.get_prices(at), self.info.get_prices(at + timedelta(minutes=15)))
        )


def _dearest(prices: "ModelPrice", names: tuple[str, ...], input_tokens: int) -> Decimal:
    rates = [Decimal(0)]
    for rate in filter(None, map(vars(prices).get, names)):
        if isinstance(rate, Decimal):
            rates.append(rate)
        else:
            rates += [rate.base, *(tier.price for tier in rate.tiers if tier.start < input_tokens)]
    return max(rates)


@lru_cache(maxsize=256)
def listed_price(model: str, api_url: str) -> ListedPrice | None:
    """The price at that provider or, behind a proxy that the catalogue doesn't know, at the model's maker."""
    from genai_prices.data_snapshot import get_snapshot

    catalogue = get_snapshot()
    try:
        provider = catalogue.find_provider(model.lower(), None, api_url)
    except LookupError:
        provider = None
    try:
        info = catalogue.find_provider_model(model, provider, None, None)[1]
    except LookupError:
        return None
    prices = info.get_prices(timezone.now())
    return ListedPrice(info) if prices.input_mtok and prices.output_mtok else None


def rates(price: Price | None) -> tuple[str, str] | None:
    """Dollars for a million input tokens and for a million output tokens, in calls of an ordinary size."""
    if price is None:
        return None
    given, written = (price.cost(usage, timezone.now()) for usage in (Usage(1000, 0), Usage(0, 1000)))
    return usd_text(given * 1000), usd_text(written * 1000)
