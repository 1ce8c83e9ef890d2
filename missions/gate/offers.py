"""What "always allow" on a card would do, so that the card can say it first."""

from dataclasses import dataclass

from missions.gate import gate
from missions.lifecycle import cards
from missions.models import Approval, Rule
from missions.tools.registry import Tool

MOST_COUNTED = 1000


@dataclass(frozen=True)
class Offer:
    rule: str
    is_suspended: bool  # by what the mission has read already
    suspends_itself: bool  # by this tool's own answer
    waiting: int  # other cards that it would cover
    waiting_here: int  # those of the same mission


def offer_for(card: Approval, tool: Tool) -> Offer:
    target = tool.narrowest_rule()
    others = cards.pending().filter(kind=Approval.Kind.ACTION, tool=tool.name).exclude(pk=card.pk)
    covering = [
        mission_id
        for mission_id, theirs in others.values_list("mission", "action__target")[:MOST_COUNTED]
        if not tool.target_field or tool.model_copy(update={tool.target_field: theirs}).covered_by(target)
    ]
    return Offer(
        rule=" and ".join(
            gate.describe(Rule(tool=call.name, target=call.narrowest_rule()))
            for call in gate.calls_to_allow(tool, card.mission)
        ),
        is_suspended=gate.is_suspended(tool, card.mission.tainted_by),
        suspends_itself=gate.reaches_outside(tool) and not tool.own_source(),
        waiting=len(covering),
        waiting_here=covering.count(card.mission_id),
    )
