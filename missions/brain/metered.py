"""The one way to call a model: reserve its worst case, call, settle."""

from typing import Any, Protocol

from django.utils import timezone
from xxhash import xxh3_128_hexdigest

from missions.brain import learning, listing
from missions.brain.failures import BadRequest, GarbledCall, Readjusted, failure_in
from missions.brain.messages import BrainFailure, Prefix, Prompt, Reply, Unavailable, Usage
from missions.brain.provider import Brain, Unusable
from missions.brain.replies import read_reply, read_usage
from missions.brain.request import request_body
from tenants import ledger, vault
from tenants.db import return_connection
from tenants.guardrails import Hit, mask_data
from tenants.models import Charge
from tenants.money import MAX_USD, from_usd

_BODY_END = len(b"]}")
_ABOUT_ONE_HISTORY = {"signatures", "unsigned_calls"}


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
        return _ask_offline(brain, prompt, payer)
    asked = brain
    while True:  # each turn of this gives up a part of the request, and there are few
        try:
            reply, completion = _ask_server(asked, prompt, payer)
            break
        except Readjusted as refusal:
            asked = asked.supposing(refusal.traits)
        except GarbledCall:
            if prompt.tools:
                learning.note_miss(brain)
            raise
        except BadRequest:
            if not (prompt.tools and brain.chooses_calls and brain.traits.calls == "trial"):
                raise
            brain.learn(calls="native")
            asked = brain
    # Kept only now that it has worked, so an error that merely names a parameter teaches nothing.
    brain.learn(rejected=asked.traits.rejected - _ABOUT_ONE_HISTORY, most_output_tokens=asked.traits.most_output_tokens)
    learning.note_server(brain, completion)
    listing.refresh_loaded_length(brain)
    learning.note_reply(brain, prompt, reply)
    return reply


def _ask_server(brain: Brain, prompt: Prompt, payer: Payer) -> tuple[Reply, Any]:
    from missions.brain import wire

    price, policy, now = brain.price(), vault.policy(), timezone.now()
    body, as_json = request_body(brain, prompt), bool(prompt.tools) and brain.calls_as_json
    worst_case = price.worst_case(_most_input_tokens(body, prompt.prefix), brain.output_limit, now)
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
        completion = wire.complete(brain, body, None if as_json else prompt.on_text, payer.cancelled)
        if usage := read_usage(completion):
            cost = price.cost(usage, now) if usage.billed_usd is None else from_usd(usage.billed_usd)
            cost = min(cost, from_usd(MAX_USD))
        if reported := failure_in(brain, body, completion):
            raise reported
        reply = read_reply(completion, clean, calls_as_json=as_json)
    except BrainFailure as failure:
        failure.args = (brain.without_secrets(str(failure)),)
        cost = cost if failure.billed else 0
        raise
    except (ValueError, RecursionError) as error:
        raise Unavailable(f"The reply can't be read. {error}", billed=True) from None
    finally:
        payer.settle(charge, cost, usage)
    if usage:
        reply.usage = usage
        reply.prefix = Prefix(len(body) - _BODY_END, _digest(body, len(body) - _BODY_END), usage.input_tokens)
    return reply, completion


def _ask_offline(brain: Brain, prompt: Prompt, payer: Payer) -> Reply:
    if prompt.offline is None:
        raise Unusable("This needs a real model, and none is connected.")
    charge = Charge(purpose=prompt.purpose, model=brain.model, amount=0)
    payer.reserve(charge, None)
    payer.settle(charge, 0, Usage())
    return prompt.offline()


def _most_input_tokens(body: bytes, known: Prefix | None) -> int:
    """No token is shorter than a byte, and the server has already counted the part that has not changed."""
    if known and _digest(body, known.size) == known.digest:
        return known.tokens + len(body) - known.size
    return len(body)


def _digest(body: bytes, size: int) -> str:
    return xxh3_128_hexdigest(memoryview(body)[:size])
