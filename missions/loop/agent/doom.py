"""Notice when an agent keeps working and gets nowhere. docs/doom-loops.md has the rules and their measured accuracy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from missions.loop.agent.fingerprints import (
    FILE_CHANGING_TOOLS,
    SEARCH_TOOLS,
    Exchange,
    Fingerprint,
    content_words,
    fingerprint,
)

__all__ = ["Exchange", "Fingerprint", "Loop", "detect", "fingerprint", "same_goals", "window"]

LONGEST_CYCLE = 5
_MOST_EVIDENCE = 15
_MOST_PLANS = 50

Kind = Literal["repeat", "cycle", "reworded", "same_error", "no_progress", "talk", "same_goals"]


@dataclass(frozen=True)
class Loop:
    kind: Kind
    summary: str
    evidence: list[str]


def window(threshold: int = 3) -> int:
    """How many of the latest trail `detect` looks at: the longest cycle with talk before each call."""
    return 2 * LONGEST_CYCLE * max(2, threshold)


def detect(trail: Sequence[Fingerprint], threshold: int = 3) -> Loop | None:
    """The loop that the latest exchange completes, if any. `trail` are oldest first."""
    threshold = max(2, threshold)
    tail = list(trail[-window(threshold) :])
    if len(tail) < threshold:
        return None
    if not any(exchange["tool"] for exchange in tail[-threshold:]):
        return _loop("talk", f"The agent replied {threshold} times in a row without doing anything.", tail[-threshold:])
    if not tail[-1]["tool"]:
        return None
    calls = [exchange for exchange in tail if exchange["tool"]]
    return (
        _cycle(calls, threshold)
        or _same_error(calls, threshold)
        or _same_failure_after_changes(calls, threshold)
        or _nothing_new(calls, threshold)
    )


def _loop(kind: Kind, summary: str, exchanges: list[Fingerprint]) -> Loop:
    return Loop(
        kind, summary, [f"{exchange['label']} → {exchange['excerpt']}" for exchange in exchanges[-_MOST_EVIDENCE:]]
    )


def _cycle(calls: list[Fingerprint], threshold: int) -> Loop | None:
    for length in range(1, min(LONGEST_CYCLE, len(calls) // threshold) + 1):
        laps, last_lap = calls[-length * threshold :], calls[-length:]
        pairs = list(zip(laps[:-length], last_lap * (threshold - 1), strict=True))
        if not all(_repeats(*pair) for pair in pairs) or _is_polling(laps):
            continue
        if any(earlier["call"] != later["call"] for earlier, later in pairs):
            summary = f"The agent asked for the same thing {threshold} times in other words, and learnt nothing new."
            return _loop("reworded", summary, laps)
        if length == 1:
            return _loop("repeat", f"The agent made the same call {threshold} times, with the same result.", laps)
        summary = f"The agent went through the same {length} calls {threshold} times, with the same results."
        return _loop("cycle", summary, laps)
    return None


def _is_polling(calls: list[Fingerprint]) -> bool:
    return any(call["waited"] for call in calls) and not any(call["tool"] in FILE_CHANGING_TOOLS for call in calls)


def _repeats(one: Fingerprint, other: Fingerprint) -> bool:
    """Whether two calls asked for the same thing, perhaps in other words, and got the same answer."""
    if one["gist"] != other["gist"] or one["tool"] != other["tool"]:
        return False
    if one["call"] == other["call"]:
        return True
    words, other_words = set(one["asked"].split()), set(other["asked"].split())
    shared = len(words & other_words)
    if one["tool"] in SEARCH_TOOLS and one["substantial"]:
        return True
    if one["tool"] == "invoke_agent" and one["substantial"]:
        return 2 * shared >= len(words | other_words)
    # Bulk work swaps one thing for another (a file, a name, a number). Rewording only adds, drops or reorders.
    return shared > 0 and shared == min(len(words), len(other_words))


def _news(calls: list[Fingerprint]) -> list[bool]:
    """For each call, whether it is the first with these arguments and this result."""
    first: dict[tuple[str, str], int] = {}
    return [first.setdefault((call["call"], call["gist"]), place) == place for place, call in enumerate(calls)]


def _same_error(calls: list[Fingerprint], threshold: int) -> Loop | None:
    last = calls[-1]
    if not last["failed"]:
        return None
    errors: list[Fingerprint] = []
    for call, new in zip(reversed(calls), reversed(_news(calls)), strict=True):
        if call["waited"]:
            break
        if call["failed"] and _errors_match(call, last):
            errors.insert(0, call)
            if len(errors) == threshold:
                return _loop("same_error", f"{last['tool']} failed {threshold} times with the same error.", errors)
        elif new and not call["failed"]:
            break
    return None


def _errors_match(one: Fingerprint, other: Fingerprint) -> bool:
    """Whether two errors differ only in words that each took from its own arguments."""
    if one["call"] == other["call"]:
        return one["gist"] == other["gist"]
    words, other_words = (set(f"{call['error']} {call['echo']}".split()) for call in (one, other))
    # A bare exit status, as from a grep with no match, doesn't tell that the cause is the same.
    return (
        one["tool"] == other["tool"]
        and bool(one["error"] or other["error"])
        and other_words.issuperset(one["error"].split())
        and words.issuperset(other["error"].split())
    )


def _same_failure_after_changes(calls: list[Fingerprint], threshold: int) -> Loop | None:
    """A check fails as before, whatever is done in between. Its first run only found the fault, so it is no try."""
    last = calls[-1]
    if not last["failed"]:
        return None
    runs = [place for place, call in enumerate(calls) if call["call"] == last["call"] or _repeats(call, last)]
    runs = runs[-threshold - 1 :]
    since = calls[runs[0] :]
    if len(runs) <= threshold or any(calls[place]["gist"] != last["gist"] for place in runs) or _is_polling(since):
        return None
    return _loop("no_progress", f"After {threshold} more tries, {last['label']} still fails in the same way.", since)


def _nothing_new(calls: list[Fingerprint], threshold: int) -> Loop | None:
    """Going over old ground in no fixed order, or in a cycle that is too long for `_cycle`."""
    stale = calls[len(calls) - _news(calls)[::-1].index(True) :]
    if sum(call["call"] == calls[-1]["call"] for call in stale) < threshold or _is_polling(stale):
        return None
    return _loop("no_progress", f"The agent's last {len(stale)} calls all repeated earlier calls and results.", stale)


_SYNONYMS = {
    word: group.split()[0]
    for group in (
        "write draft create produce compose prepare generate make",
        "fix repair resolve correct debug",
        "research investigate explore study find search look gather collect identify",
        "check verify validate confirm ensure review",
        "summary summarise summarize overview",
        "analyse analyze analysis examine",
        "update revise improve refine polish",
        "run execute rerun",
        "fail broken failure",
        "1 one first",
        "2 two second",
        "3 three third",
    )
    for word in content_words(group)
}
_FILLER = content_words("again try retry attempt continue properly now all any into up out that this our")


def same_goals(proposed: Sequence[str], earlier_plans: Sequence[Sequence[str]], threshold: int = 3) -> Loop | None:
    """A loop if all these goals are now offered for the `threshold`th time, and nothing new came in between."""
    if not proposed:
        return None
    titles = [*earlier_plans[-_MOST_PLANS:], proposed]
    plans = [{_meaning(title) for title in plan} for plan in titles]
    offers: list[str] = []
    for place in reversed(range(len(plans))):
        if _covers(plans[place], plans[-1]):
            offers.insert(0, _short_list(titles[place]))
            if len(offers) >= max(2, threshold):
                return Loop("same_goals", f"The planner offered the same goals {len(offers)} times.", offers)
        elif not _covers(set().union(*plans[:place]), plans[place]):
            break
    return None


def _short_list(titles: Sequence[str]) -> str:
    return "Plan: " + "; ".join(titles)[:300]


def _meaning(title: str) -> frozenset[str]:
    words = content_words(re.sub(r"(?i)\bonce more\b|\bmake sure\b", "", title)) - _FILLER
    return frozenset(_SYNONYMS.get(word, word) for word in words or {title})


def _covers(offered: set[frozenset[str]], goals: set[frozenset[str]]) -> bool:
    return all(goal in offered or any(_nearly_equal(goal, other) for other in offered) for goal in goals)


def _nearly_equal(one: frozenset[str], other: frozenset[str]) -> bool:
    """One added word doesn't make a long title new, unless it is a number or a letter. A swapped word does."""
    extra = one ^ other
    return len(extra) == 1 and len(one & other) >= 4 and all(word.isalpha() and len(word) > 2 for word in extra)
