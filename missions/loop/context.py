"""One goal's conversation, and how much of it the model sees."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import cast

from missions.brain import prompts
from missions.brain.messages import ChatMessage, Reply
from missions.loop import doom
from missions.loop.briefing import briefing
from missions.loop.run import Run
from missions.models import Action, Goal, Message

# Shortening changes the start of the prompt, which empties the provider's cache. So it is rare, and frees a lot.
KEPT_AFTER_SHORTENING = 0.25
STUBS_SHOWN = 30


@dataclass
class Turn:
    message: Message
    actions: list[Action] = field(default_factory=list)
    shown: list[ChatMessage] = field(default_factory=list)
    size: int = 0

    def render(self, result_limit: int) -> None:
        each = max(600, min(result_limit, 2 * result_limit // max(len(self.actions), 1)))
        self.shown = [cast(ChatMessage, self.message.body), *(_result(action, each) for action in self.actions)]
        self.size = sum(len((message["content"] or "").encode()) + 40 for message in self.shown)
        self.size += len(json.dumps(self.message.body | {"content": ""}))  # its calls, and the provider's own fields


def _result(action: Action, limit: int) -> ChatMessage:
    text = prompts.shorten(action.result, limit, f" Use recall with action={action.number} to read them.")
    text = prompts.outside(text, action.outside)
    if action.edited:
        edited = prompts.shorten(json.dumps(action.arguments, ensure_ascii=False), limit)
        text = f"The owner edited this call before approving it. Its arguments were: {edited}\n{text}"
    return {"role": "tool", "tool_call_id": action.call_id, "content": text}


class Conversation:
    def __init__(self, run: Run, goal: Goal) -> None:
        self.run, self.goal = run, goal
        self.turns: list[Turn] = []
        self.trail: list[doom.Print] = []
        self._result_limit = 0
        config = run.mission.config
        self.instructions = prompts.render("work", iterative=config.iterative, promise=config.completion_promise)
        if goal.last_message:
            self._load()

    @classmethod
    def of(cls, run: Run, goal: Goal) -> "Conversation":
        if goal.id not in run.conversations:
            run.conversations[goal.id] = cls(run, goal)
        return run.conversations[goal.id]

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

    def remember(self, move: doom.Move) -> doom.Print:
        """Add a move to those that the watch for loops looks at."""
        self.trail.append(doom.fingerprint(move))
        del self.trail[: -doom.window(self.run.mission.config.doom_loop_threshold)]
        self.goal.grace = max(self.goal.grace - 1, 0)
        self.run.stage(self.goal)
        return self.trail[-1]

    def say(self, text: str) -> None:
        self._add(prompts.user(text))

    def add_reply(self, reply: Reply) -> Turn:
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

    def _add(self, body: ChatMessage) -> Turn:
        self.goal.last_message += 1
        self.turns.append(Turn(Message(goal_id=self.goal.id, number=self.goal.last_message, body=body)))
        self.run.stage(self.goal, self.turns[-1].message)
        return self.turns[-1]

    def start_afresh(self) -> None:
        """The next request holds only a new brief."""
        self.turns = []
        self.goal.first_message, self.goal.brief = self.goal.last_message + 1, ""
        self.run.stage(self.goal)

    def messages(self, room: int, result_limit: int) -> list[ChatMessage]:
        """The brief and the turns since, in at most about `room` bytes."""
        goal, notes = self.goal, self.run.mission.notes
        if not goal.brief:
            self._write_brief(room)
        if unseen := notes[goal.notes_seen :]:
            self.say(prompts.render("note", notes=unseen))
            goal.notes_seen = len(notes)
        for turn in self.turns:
            if not turn.shown or result_limit != self._result_limit:
                turn.render(result_limit)
        self._result_limit = result_limit
        if self.turns and len(goal.brief.encode()) + sum(turn.size for turn in self.turns) > room:
            self._shorten(room)
        return [prompts.user(goal.brief), *(message for turn in self.turns for message in turn.shown)]

    def _shorten(self, room: int) -> None:
        size = sum(turn.size for turn in self.turns)
        dropped: list[Action] = []
        while self.turns and size > room * (KEPT_AFTER_SHORTENING if len(self.turns) > 1 else 0.75):
            turn = self.turns.pop(0)
            size -= turn.size
            dropped += turn.actions
            self.goal.first_message = turn.message.number + 1
        self._write_brief(room, dropped[-min(STUBS_SHOWN, room // 1000) :])
        self.run.record("context.shortened", "Set older turns aside to make room", self.goal)

    def _write_brief(self, room: int, stubs: list[Action] | None = None) -> None:
        self.goal.brief = prompts.render(
            "brief",
            briefing=briefing(self.run, room),
            goal=self.goal,
            advice=prompts.shorten(self.goal.advice, room // 6),
            stubs=stubs,
        )
        self.goal.notes_seen = len(self.run.mission.notes)
        self.run.stage(self.goal)
