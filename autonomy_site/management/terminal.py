"""A mission's progress, cards and results, as a terminal shows them."""

import re

from rich.console import Console
from rich.prompt import Prompt
from rich.syntax import Syntax
from rich.text import Text

from foundation.event_kinds import EventKind
from foundation.money import dollars
from journal.models import Event
from missions.lifecycle import cards
from missions.models import Approval, Mission
from missions.services.decisions import Decision, Verb, verbs_for

_MARKS: dict[str, tuple[str, str]] = {
    EventKind.GOAL_STARTED: ("▸", "bold"),
    EventKind.ACTION_DONE: ("  ✓", "dim"),
    EventKind.ACTION_FAILED: ("  ✗", "red"),
    EventKind.ACTION_REJECTED: ("  ✗", "yellow"),
    EventKind.ACTION_UNKNOWN: ("  ?", "yellow"),
    EventKind.CHECK_PASSED: ("  ✓", "green"),
    EventKind.CHECK_FAILED: ("  ✗", "red"),
    EventKind.CLAIM_CONTRADICTED: ("  !", "yellow"),
    EventKind.LOOP_DETECTED: ("  !", "yellow"),
    EventKind.MODEL_FAILED: ("  !", "yellow"),
    EventKind.MODEL_CUT_OFF: ("  !", "yellow"),
    EventKind.CAP_NEAR: ("  !", "yellow"),
    EventKind.CONTEXT_SHORTENED: ("  ·", "dim"),
    EventKind.PLAN_REJECTED: ("  !", "yellow"),
    EventKind.MISSION_ESCALATED: ("  ↑", "yellow"),
}
_GOAL_STYLES = {"done": "green", "failed": "red", "answered": "cyan"}


def _plain(text: str, style: str = "") -> Text:
    """A model's text must not be able to move the cursor, and so hide part of what is being approved."""
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text), style)


def show_event(console: Console, event: Event) -> None:
    if event.kind in _MARKS and event.data.get("tool") != "finish_goal":
        mark, style = _MARKS[event.kind]
        console.print(_plain(f"{mark} {event.text}", style))


def show_report(console: Console, mission: Mission) -> None:
    console.print()
    for place, goal in enumerate(mission.goals.all(), 1):
        style = "yellow" if goal.caveats else _GOAL_STYLES.get(goal.status, "")
        console.print(_plain(f"{place}. {goal.title} ", "bold") + _plain(f"({goal.verdict})", style))
        for caveat in goal.caveats:
            console.print(_plain(f"   {caveat}", "yellow"))
        if goal.result:
            console.print(_plain(f"   {goal.result}"))
    for card in cards.pending().filter(mission=mission, action__isnull=False).order_by("pk"):
        console.print(_plain(f"   Needs you: {card.title}", "yellow"))
    outcome = (mission.detail or "Waiting for you in the inbox").rstrip(".")
    totals = (
        f"{mission.steps} of {mission.config.max_steps} steps, {dollars(mission.spent)} of {dollars(mission.budget)}"
    )
    console.print(_plain(f"\n{outcome}. {totals}.{' No model was used: offline.' * mission.offline}"))
    console.print(_plain(f"Its files are in {mission.workspace.root}", "dim"))


def ask_about(console: Console, card: Approval) -> Decision | None:
    """The person's decision, or None to leave the card in the inbox."""
    console.print(_plain(f"\n{card.title}", "bold"), _plain(card.why_it_asks, "dim"), sep="\n")
    if shown := card.preview.get("text"):
        lexer = {"diff": "diff", "command": "bash", "json": "json"}.get(card.preview["kind"], "text")
        console.print(Syntax(_plain(shown).plain, lexer, word_wrap=True, background_color="default"))
    verbs = [verb.value for verb in verbs_for(card) if verb != Verb.EDIT]
    choice = Prompt.ask(
        "Your decision", choices=[*verbs, "later"], default="later", case_sensitive=False, console=console
    )
    if choice == "later":
        return None
    note = Prompt.ask("A note for the agent", console=console) if choice in (Verb.REJECT, Verb.RESPOND) else ""
    return Decision(version=card.version, decision=Verb(choice), note=note)
