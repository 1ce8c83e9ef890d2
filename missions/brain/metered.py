"""The one way to call a model: reserve its worst case, call, settle."""

import hashlib
from typing import Any, Protocol

from django.utils import timezone

from missions.brain.messages import BrainFailure, Prefix, Prompt, Reply, Unavailable, Usage
from missions.brain.provider import Brain, Unusable
from missions.brain.replies import read_reply, read_usage
from tenants import ledger, vault
from tenants.db import return_connection
from tenants.guardrails import Hit, mask, mask_data
from tenants.models import Charge
from tenants.money import MAX_USD, from_usd

_BODY_END = len(b"]}")


class Payer(Protocol):
    """Whose ceilings a call counts against."""

    def reserve(self, charge: Charge, max_concurrency: int | None) -> None:
        """Commit the reservation, or raise OverBudget or Crowded."""

    def settle(self, charge: Charge, cost: int | None, usage: Usage | None) -> None:
        """A cost of None charges the reservation as an estimate. A request that was refused has 0 and no usage."""

    def masked(self, hits: list[Hit]) -> None: ...

    def cancelled(self) -> bool: ...


class TenantPayer:
    """Pays for a call that belongs to no mission."""

    def reserve(self, charge: Charge, max_concurrency: int | None) -> None:
        with ledger.open_book() as book:
            book.reserve(charge, max_concurrency)

    def settle(self, charge: Charge, cost: int | None, usage: Usage | None) -> None:
        usage = usage or Usage()
        with ledger.open_book() as book:
            book.settle(charge, cost, usage.input_tokens, usage.output_tokens)

    def masked(self, hits: list[Hit]) -> None:
        """There is no mission to note them on, and the marker in the text says what matched."""

    def cancelled(self) -> bool:
        return False


def ask(brain: Brain, prompt: Prompt, payer: Payer | None = None) -> Reply:
    """Raises Unusable, OverBudget or Crowded before the call, and BrainFailure after it."""
    payer = payer or TenantPayer()
    if brain.offline:
        return _ask_offline(prompt, payer)
    from missions.brain import wire

    while True:  # each turn of this drops a parameter, and there are few
        try:
            return _ask_server(brain, prompt, payer)
        except wire.Readjusted:
            continue


def output_limit(brain: Brain) -> int:
    """A small context leaves the reply at most a quarter, unless an owner chose a lower limit."""
    provider = brain.provider
    return min(provider.max_output_tokens, (provider.context_tokens or 10**9) // 4)


def _ask_server(brain: Brain, prompt: Prompt, payer: Payer) -> Reply:
    from missions.brain import wire

    price, policy, now = brain.price(), vault.policy(), timezone.now()
    body = wire.request_body(brain, prompt, output_limit(brain))
    worst_case = price.worst_case(_most_input_tokens(body, prompt.prefix), output_limit(brain), now)
    charge = Charge(purpose=prompt.purpose, model=brain.model, on_allowance=brain.from_environment, amount=worst_case)
    payer.reserve(charge, brain.provider.max_concurrency)
    return_connection()

    def clean(value: Any) -> Any:
        cleaned, hits = mask_data(value, policy)
        payer.masked(hits)
        return cleaned

    cost: int | None = None
    usage = None
    try:
        completion = wire.complete(brain, body, prompt.on_text, payer.cancelled)
        if usage := read_usage(completion.get("usage") if isinstance(completion, dict) else None):
            cost = min(price.cost(usage, now), from_usd(MAX_USD))
        reply = read_reply(completion, clean)
    except BrainFailure as failure:
        failure.args = (mask(str(failure), policy)[0],)  # servers quote the key that they refuse
        cost = cost if failure.billed else 0
        raise
    except ValueError as error:
        raise Unavailable(f"The reply can't be read. {error}", billed=True) from None
    finally:
        payer.settle(charge, cost, usage)
    if usage:
        reply.prefix = Prefix(len(body) - _BODY_END, _digest(body, len(body) - _BODY_END), usage.input_tokens)
    return reply


def _ask_offline(prompt: Prompt, payer: Payer) -> Reply:
    if prompt.offline is None:
        raise Unusable("This needs a real model, and none is connected.")
    charge = Charge(purpose=prompt.purpose, model="offline", amount=0)
    payer.reserve(charge, None)
    payer.settle(charge, 0, Usage())
    return prompt.offline()


def _most_input_tokens(body: bytes, known: Prefix | None) -> int:
    """No token is shorter than a byte, and the server has already counted the part that has not changed."""
    if known and _digest(body, known.size) == known.digest:
        return known.tokens + len(body) - known.size
    return len(body)


def _digest(body: bytes, size: int) -> str:
    return hashlib.sha1(memoryview(body)[:size], usedforsecurity=False).hexdigest()
