"""One goal's conversation, and the prompt that shows it to the model."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from xxhash import xxh3_128_hexdigest

from missions.brain import prompts
from missions.brain.messages import Prompt, Reply
from missions.brain.parts import CallResult, ChatMessage
from missions.brain.provider import Brain
from missions.loop.agent import doom
from missions.loop.agent.briefing import briefing
from missions.loop.agent.setting import setting
from missions.loop.worker.run import Run
from missions.models import Action, Goal, Message

LARGEST_RESULT = 36_000  # in bytes: about 10,000 tokens
MOST_STUBS = 100
NOTES_SHARE = 6  # a note or an advice takes at most this part of the room


@dataclass
class Turn:
    message: Message
    actions: list[Action] = field(default_factory=list)
    shown: list[ChatMessage] = field(default_factory=list)
    size: int = 0

    @cached_property
    def said(self) -> ChatMessage:
        return ChatMessage.from_stored(self.message.body)

    def render(self, room: int, *, with_thoughts: bool) -> None:
        self.shown = [self.said if with_thoughts else self.said.without_opaque()]
        if self.actions:
            each = self.result_limit(room)
            self.shown.append(ChatMessage("user", tuple(_result(action, each) for action in self.actions)))
        self.size = sum(message.size for message in self.shown)

    def result_limit(self, room: int) -> int:
        """Its results share half the room."""
        return max(600, min(room // 4, LARGEST_RESULT, room // 2 // len(self.actions)))


def _result(action: Action, limit: int) -> CallResult:
    text = prompts.shorten(action.result, limit, f" Use recall with action={action.number} to read them.")
    text = prompts.outside(text, action.outside)
    if action.edited:
        edited = prompts.shorten(json.dumps(action.arguments, ensure_ascii=False, sort_keys=True), limit)
        text = f"The owner edited this call before approving it. Its arguments were: {edited}\n{text}"
    return CallResult(
        action.call_id, action.tool, text, action.image, action.status == Action.Status.DONE, action.target
    )


class Conversation:
    def __init__(self, run: Run, goal: Goal) -> None:
        self.run, self.goal = run, goal
        self.turns: list[Turn] = []
        self.trail: list[doom.Fingerprint] = []
        self._opening: tuple[object, ...] = ()
        self._start: list[ChatMessage] = []
        if goal.last_message:
            self._load()

    @classmethod
    def of(cls, run: Run, goal: Goal) -> "Conversation":
        return run.kept(goal.id, lambda: cls(run, goal))

    def _load(self) -> None:
        """What the model sees, and as far back as the watch for loops looks."""
        goal = self.goal
        first = min(
            goal.first_message, goal.last_message - 2 * doom.window(self.run.mission.config.doom_loop_threshold)
        )
        actions = defaultdict(list)
        for action in Action.objects.filter(goal=goal, message_number__gte=first).order_by("number"):
            actions[action.message_number].append(action)
        for message in Message.objects.filter(goal=goal, number__gte=first).order_by("number"):
            turn = Turn(message, actions[message.number])
            self.trail += filter(None, [message.fingerprint, *(action.fingerprint for action in turn.actions)])
            if message.number >= goal.first_message:
                self.turns.append(turn)

    def open_action(self) -> Action | None:
        return next((a for turn in self.turns[-1:] for a in turn.actions if a.status in Action.OPEN), None)

    def remember(self, exchange: doom.Exchange) -> doom.Fingerprint:
        """Add an exchange to those that the watch for loops looks at."""
        self.trail.append(doom.fingerprint(exchange))
        del self.trail[: -doom.window(self.run.mission.config.doom_loop_threshold)]
        self.goal.unwatched_for = max(self.goal.unwatched_for - 1, 0)
        self.run.stage(self.goal)
        return self.trail[-1]

    def say(self, text: str) -> None:
        self._add(prompts.user(text))

    def add_reply(self, reply: Reply) -> Turn:
        if reply.earlier_thoughts_refused:
            self._show_thoughts_from(self.goal.last_message + 1)
        if reply.counted:
            self.goal.counted = reply.counted
        mission, turn = self.run.mission, self._add(reply.message)
        for call in reply.calls:
            mission.last_action += 1
            action = Action(
                mission_id=mission.id,
                goal_id=self.goal.id,
                number=mission.last_action,
                message_number=turn.message.number,
                call_id=call.id,
                tool=call.name,
                arguments=call.arguments,
                title=f"Call {call.name}",
                result=call.error,
            )
            turn.actions.append(action)
            self.run.stage(action)
        return turn

    def _add(self, said: ChatMessage) -> Turn:
        self.goal.last_message += 1
        turn = Turn(Message(goal_id=self.goal.id, number=self.goal.last_message, body=said.stored()))
        turn.said = said
        self.turns.append(turn)
        self.run.stage(self.goal, turn.message)
        return turn

    def start_afresh(self) -> None:
        """The next request holds only a new brief."""
        goal, self.turns = self.goal, []
        goal.first_message, goal.brief, goal.note, goal.warned_of = goal.last_message + 1, "", "", []
        self.run.stage(goal)

    def set_aside(self, count: int, note: str, room: int) -> None:
        """The oldest turns give way to a note, or else to the last one, and to stubs."""
        goal, dropped, self.turns = self.goal, self.turns[:count], self.turns[count:]
        goal.first_message, goal.note, goal.warned_of = dropped[-1].message.number + 1, note or goal.note, []
        actions = [action for turn in dropped for action in turn.actions]
        self.write_brief(room, actions[-min(MOST_STUBS, room // 1000) :])

    def write_brief(self, room: int, stubs: list[Action] | None = None) -> None:
        goal, mission = self.goal, self.run.mission
        text = briefing(self.run, room)
        # The note may repeat a stranger's words, and must not come to read as the owner's.
        source = "your note, written after you had read outside content" if mission.tainted_by and goal.note else ""
        note, advice = (prompts.shorten(each, room // NOTES_SHARE) for each in (goal.note, goal.advice))
        goal.brief = prompts.render(
            "brief",
            briefing=text,
            setting=setting(self.run, room),
            goal=goal,
            advice=advice,
            note=prompts.outside(note, source),
            stubs=stubs,
        )
        goal.notes_seen = len(mission.notes)
        self.run.stage(goal)

    def prompt(self, brain: Brain, room: int) -> Prompt:
        """The instructions, the brief and the turns since. `room` is the bytes that the model's prompts may fill."""
        goal, notes, tools = self.goal, self.run.mission.notes, self.run.tools
        if unseen := notes[goal.notes_seen :]:
            self.say(prompts.render("note", notes=unseen))
            goal.notes_seen = len(notes)
        if (opening := (brain.model, brain.api, brain.sees, room, goal.brief)) != self._opening:
            self._open(opening, brain)
        for turn in self.turns:
            if not turn.shown:
                turn.render(room, with_thoughts=turn.message.number >= goal.thoughts_from)
        messages = [*self._start, *(message for turn in self.turns for message in turn.shown)]
        return Prompt("work", messages, tools=tools.specs, counted=goal.counted, cache_key=goal.id)

    def _open(self, opening: tuple[object, ...], brain: Brain) -> None:
        """Reasoning is signed for its model and for all that came before it, so a change of either ends it."""
        goal, config = self.goal, self.run.mission.config
        instructions = prompts.render("work", small=brain.is_small, promise=config.completion_promise)
        self._opening, self._start = opening, [prompts.system(instructions), prompts.user(goal.brief)]
        tools = b"".join(tool.readable for tool in self.run.tools.specs)
        digest = xxh3_128_hexdigest(f"{opening}{instructions}".encode() + tools)
        has_changed = goal.opening not in ("", digest)
        if has_changed and goal.counted:  # another model may count the same text differently
            goal.counted = goal.counted._replace(digest="")
        self._show_thoughts_from(goal.last_message + 1 if has_changed else goal.thoughts_from)
        goal.opening = digest

    def _show_thoughts_from(self, number: int) -> None:
        self.goal.thoughts_from = number
        self.run.stage(self.goal)
        for turn in self.turns:
            turn.shown = []
