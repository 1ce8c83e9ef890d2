"""The one way to call a model: reserve its worst case, call, settle."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Protocol

from django.utils import timezone

from foundation.db import return_connection
from foundation.guardrails import Hit, mask_data
from missions.brain import learning, listing, prompts, sizes, wires
from missions.brain.connection import Patience
from missions.brain.failures import BadRequest, GarbledCall, Readjusted
from missions.brain.hosts import Api
from missions.brain.messages import PROBE, BrainFailure, ContextFull, Prompt, Reply, Unavailable
from missions.brain.prices import Bill, Price, bill_for
from missions.brain.provider import Brain, Unusable
from missions.brain.replies import read_reply
from tenants import ledger, vault
from tenants.models import Charge

SHORTEST_REPLY_TOKENS = 2048  # near a cap a reply is given less room, down to this
LOST_BEFORE_PROBING = 2
# A lost request is charged at its whole limit, so the one that follows it risks less.
REPLY_TOKENS_AFTER_LOSS = 8000
_ABOUT_ONE_HISTORY = {"signatures", "unsigned_calls"}


@dataclass
class Quote:
    """The most that a call can cost, which falls with the room that its reply is given."""

    charge: Charge
    price: Price
    input_tokens: int
    reply_tokens: int
    at: datetime
    may_go_uncounted: bool = False  # it would then be charged in full, so its reply gets only half of what is left

    def fit(self, left: int) -> None:
        """Set the charge's amount: within `left` if a shorter reply allows that."""
        amount, for_input = self._worst_case(self.reply_tokens), self._worst_case(0)
        spare = (left - for_input) // (2 if self.may_go_uncounted else 1)
        if (for_reply := amount - for_input) > max(spare, 0):
            affordable = spare * self.reply_tokens // for_reply - 1
            self.reply_tokens = max(affordable, min(SHORTEST_REPLY_TOKENS, self.reply_tokens))
            amount = self._worst_case(self.reply_tokens)
        self.charge.amount = amount

    def _worst_case(self, reply_tokens: int) -> int:
        return self.price.worst_case(self.input_tokens, reply_tokens, self.at)


class Payer(Protocol):
    """Whose ceilings a call counts against."""

    def reserve(self, quote: Quote, max_concurrency: int | None) -> None:
        """Fit the quote to what is left and commit its charge, or raise OverBudget or Crowded."""

    def settle(self, charge: Charge, bill: Bill, *, answered: bool) -> None: ...

    def masked(self, hits: list[Hit]) -> None: ...

    def patience(self) -> Patience: ...


class TenantPayer:
    """Pays for a call that belongs to no mission."""

    def reserve(self, quote: Quote, max_concurrency: int | None) -> None:
        with ledger.transaction() as money:
            quote.fit(money.left_for(quote.charge))
            money.reserve(quote.charge, max_concurrency)

    def settle(self, charge: Charge, bill: Bill, *, answered: bool) -> None:
        with ledger.transaction() as money:
            money.settle(charge, bill.cost, **bill.counts)

    def masked(self, hits: list[Hit]) -> None:
        """There is no mission to note them on, and the marker in the text says what matched."""

    def patience(self) -> Patience:
        return Patience()


def ask(brain: Brain, prompt: Prompt, payer: Payer | None = None) -> Reply:
    """`ask_once`, and again with more room while the reply is cut off and the model has more."""
    while (reply := ask_once(brain, prompt, payer or TenantPayer())).more_room:
        prompt = replace(prompt, reply_tokens=reply.more_room)
    return reply


def ask_once(brain: Brain, prompt: Prompt, payer: Payer) -> Reply:
    """Raises Unusable, OverBudget or Crowded before the call, and BrainFailure after it."""
    if brain.offline:
        return _ask_offline(brain, prompt, payer)
    if brain.traits.lost_calls >= LOST_BEFORE_PROBING:
        probe(brain, payer)
    if brain.traits.lost_calls:  # flex may be what is too slow
        prompt = replace(
            prompt, economy=False, reply_tokens=min(prompt.reply_tokens or brain.reply_tokens, REPLY_TOKENS_AFTER_LOSS)
        )
    try:
        reply = _ask_until_taken(brain, prompt, payer)
    except BrainFailure as failure:
        if failure.is_lost and not payer.patience().cancelled():
            brain.count_lost_call()
        raise
    brain.learn(lost_calls=0, reports_usage=reply.usage is not None)
    listing.refresh_loaded_length(brain)
    learning.note_reply(brain, prompt, reply)
    more = min(max(2 * reply.limit, brain.reply_tokens), brain.longest_reply)
    if reply.cut_off and more > reply.limit and not reply.short_of_money:
        reply.more_room = more
    return reply


def probe(brain: Brain, payer: Payer) -> None:
    """The smallest request that a model answers. It raises whatever keeps the server from answering."""
    _ask_until_taken(brain, Prompt(PROBE, [prompts.user("Hi")], reply_tokens=wires.shortest_reply(brain)), payer)


def _ask_until_taken(brain: Brain, prompt: Prompt, payer: Payer) -> Reply:
    asked = brain
    while True:  # each turn of this gives up a part of the request, and there are few
        try:
            reply = _call(asked, prompt, payer)
            break
        except BrainFailure as failure:
            if isinstance(failure, Readjusted):
                asked = asked.supposing(failure.traits)
            elif isinstance(failure, GarbledCall):
                if prompt.tools:
                    learning.note_miss(brain)
                raise
            elif prompt.economy and asked.economy_saves and not (failure.billed or isinstance(failure, ContextFull)):
                prompt = replace(prompt, economy=False)  # flex is busy, or not on offer here
            elif (
                isinstance(failure, BadRequest)
                and prompt.tools
                and brain.chooses_calls
                and brain.traits.calls == "trial"
            ):
                brain.learn(calls="native")
                asked = brain
            else:
                raise
    # Kept only now that it has worked, so an error that merely names a parameter teaches nothing.
    found = asked.traits
    brain.learn(rejected=found.rejected - _ABOUT_ONE_HISTORY, most_output_tokens=found.most_output_tokens)
    brain.learn(server=reply.server or brain.traits.server)
    reply.earlier_thoughts_refused = "signatures" in found.rejected
    return reply


def _call(brain: Brain, prompt: Prompt, payer: Payer) -> Reply:
    price, policy, now = brain.price(), vault.policy(), timezone.now()
    wire, request = wires.choose(brain, prompt)
    charge = Charge(purpose=prompt.purpose, model=brain.model, on_allowance=brain.from_environment)
    charge.settings_digest = brain.digest
    quote = Quote(charge, price, sizes.most_tokens(request.prompt), request.reply_tokens, now)
    quote.may_go_uncounted = brain.api == Api.CHAT and not brain.traits.reports_usage
    payer.reserve(quote, brain.provider.max_concurrency)
    return_connection()

    def clean(value: Any, tool: str = "") -> Any:
        # A model is shown no real key, so one that it writes for a file or a command is its own example.
        stays_here = any(spec.name == tool and spec.stays_here for spec in prompt.tools)
        cleaned, hits = mask_data(value, replace(policy, mask_key_formats=False) if stays_here else policy)
        payer.masked(hits)
        return cleaned

    bill, answered = Bill(None), False
    try:
        answer = wire(brain, replace(request, reply_tokens=quote.reply_tokens), payer.patience())
        if answer.usage:
            bill = bill_for(price, answer.usage, now)
        calls_as_json = bool(prompt.tools) and brain.calls_as_json
        reply = read_reply(answer, clean, calls_as_json=calls_as_json, is_hosted=brain.is_hosted_provider)
        answered = True
    except BrainFailure as failure:
        failure.args, failure.of_probe = (brain.without_secrets(str(failure)),), prompt.purpose == PROBE
        bill = bill_for(price, failure.usage, now) if failure.usage else Bill(None if failure.billed else 0)
        raise
    except (ValueError, RecursionError) as error:
        raise Unavailable(f"The reply can't be read. {error}", billed=True) from None
    finally:
        payer.settle(charge, bill, answered=answered)
    reply.server = answer.server
    if answer.usage:
        reply.usage, reply.counted = answer.usage, sizes.count(request.prompt, answer.usage)
    reply.limit, reply.short_of_money = quote.reply_tokens, quote.reply_tokens < request.reply_tokens
    return reply


def _ask_offline(brain: Brain, prompt: Prompt, payer: Payer) -> Reply:
    if prompt.offline is None:
        raise Unusable("This needs a real model, and none is connected.")
    charge = Charge(purpose=prompt.purpose, model=brain.model)
    payer.reserve(Quote(charge, brain.price(), 0, 0, timezone.now()), None)
    payer.settle(charge, Bill(0), answered=True)
    return prompt.offline()
