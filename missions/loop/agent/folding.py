"""Making room in a conversation: the model writes a note, and its older turns are set aside.

A fold changes the start of the prompt, which empties the provider's cache. So it is rare, and frees a lot.
"""

from dataclasses import replace

from foundation.event_kinds import EventKind
from missions.brain import prompts, sizes, wires
from missions.brain.messages import Prompt
from missions.brain.provider import Brain
from missions.loop.agent.asking import affordable_tokens, ask, prompt_room
from missions.loop.agent.context import NOTES_SHARE, Conversation, Turn
from missions.loop.worker.paying import money_left
from missions.loop.worker.run import Run

KEPT_TOKENS = 36_000
KEPT_OF_A_SMALL_ROOM = 0.4
# Shares of the money left: a request that could cost more than the first is folded until it fits the second.
FOLD_ABOVE, FOLD_TO = 0.8, 0.6
MOST_FOR_A_NOTE = 0.4
# With less of its money than this, a mission pauses rather than forget what it will need once the cap is raised.
LAST_OF_THE_MONEY = 0.12
LONGEST_NOTE_WORDS, BYTES_PER_WORD = 1200, 10
SMALLEST_GAIN = 12_000  # in bytes


def fold_if_needed(run: Run, brain: Brain, conversation: Conversation, prompt: Prompt) -> bool:
    """Says whether it did."""
    size, in_turns = sizes.size_of(prompt), sum(turn.size for turn in conversation.turns)
    # Ollama cuts a long prompt without a word, and may not count what it has cached.
    tokens = sizes.about_tokens(size, None if brain.is_ollama else prompt.counted)
    room_tokens, opening = brain.prompt_tokens(run.mission.reply_tokens), size - in_turns
    is_full = tokens > room_tokens
    too_dear = 0 if is_full or not conversation.turns else _tokens_if_too_dear(run, brain, prompt, size)
    if not (conversation.turns and (is_full or too_dear)):
        return False
    per_token = size / tokens
    # The server has not counted the new prompt, so each of its bytes is reserved for as a token.
    keep = affordable_tokens(run, brain, FOLD_TO) - opening
    if is_full:
        keep = min(keep, int(KEPT_TOKENS * per_token), int((room_tokens * per_token - opening) * KEPT_OF_A_SMALL_ROOM))
    room = int(room_tokens * max(per_token, 2))
    most = max(room, brain.context_tokens or 0) - opening  # a large window holds more than the working room
    dropped = conversation.turns[: _first_kept(conversation.turns, keep, most)]
    after = size - sum(turn.size for turn in dropped)
    # Large latest results can leave a fold no cheaper than the request that it would replace.
    helps = after <= max(keep + opening, too_dear * FOLD_TO) and after <= min(size * FOLD_TO, size - SMALLEST_GAIN)
    if not (dropped and (is_full or helps)):
        return False
    note = _note(run, brain, conversation, prompt, room - opening)
    conversation.set_aside(len(dropped), note, prompt_room(run))
    why = "to make room" if is_full else "to make the money last"
    text = f"Set older turns aside {why}" + (", after the model had noted what it knows" if note else "")
    run.record(EventKind.CONTEXT_SHORTENED, text, conversation.goal, turns=len(dropped), output=note[:4000])
    return True


def _tokens_if_too_dear(run: Run, brain: Brain, prompt: Prompt, size: int) -> int:
    """The most tokens that the request could hold, if soon it could not be paid for. Otherwise 0."""
    left = money_left(run, brain)
    if left <= (left + run.mission.spent) * LAST_OF_THE_MONEY:
        return 0
    for_note = min(run.mission.last_call_cost / left, MOST_FOR_A_NOTE)
    affordable = affordable_tokens(run, brain, FOLD_ABOVE - for_note)
    if 2 * size < affordable:  # the usual case, which needs no closer look
        return 0
    tokens = sizes.most_tokens(wires.fitted(brain, prompt))
    return tokens if tokens > affordable else 0


def _latest_reply(turns: list[Turn]) -> int:
    return next((place for place in reversed(range(len(turns))) if turns[place].said.role == "assistant"), 0)


def _first_kept(turns: list[Turn], keep: int, most: int) -> int:
    """The model has not seen its latest results yet, so they stay unless they alone would not fit."""
    first = _latest_reply(turns)
    size = sum(turn.size for turn in turns[first:])
    if size > most:
        return first + 1
    while first and (size := size + turns[first - 1].size) <= keep:
        first -= 1
    return first


def _note(run: Run, brain: Brain, conversation: Conversation, prompt: Prompt, room: int) -> str:
    """It is asked for with the same tools, after the turns of the last request, which the provider has cached."""
    turns = conversation.turns
    seen = turns[: _latest_reply(turns)]
    while seen and sum(turn.size for turn in seen) > room:
        seen.pop()
    unseen = turns[len(seen) :]
    most_bytes = prompt_room(run) // NOTES_SHARE
    words = min(most_bytes // BYTES_PER_WORD, LONGEST_NOTE_WORDS)
    asked = prompts.render("fold", words=words, unseen=[action for turn in unseen[-3:] for action in turn.actions[:20]])
    messages = [*prompt.messages[: len(prompt.messages) - sum(len(turn.shown) for turn in unseen)], prompts.user(asked)]
    request = replace(prompt, purpose="fold", messages=messages, on_text=None)
    if brain.offline or not seen or not _can_pay_for(run, brain, request):
        return ""
    text = ask(run, request, conversation.goal, is_iteration=False).text
    return prompts.shorten(text.rpartition("<summary>")[2].partition("</summary>")[0].strip(), most_bytes)


def _can_pay_for(run: Run, brain: Brain, request: Prompt) -> bool:
    """It will cost about what the last call did, and should leave most of the money for the work."""
    is_dear = run.mission.last_call_cost > money_left(run, brain) * MOST_FOR_A_NOTE
    return not is_dear and sizes.most_tokens(wires.fitted(brain, request)) <= affordable_tokens(run, brain, 1)
