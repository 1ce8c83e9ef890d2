"""Makes a mission's handover."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from foundation import markup, media
from foundation.db import storable
from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from missions.lifecycle import notices
from missions.lifecycle.change import Change
from missions.models import Action, Goal, Handover, Mission
from missions.models.handovers import Deliverable, Evidence, NetChange, kept_name
from missions.models.values import HandoverDue, News
from missions.services import account
from missions.tools import html_page
from missions.tools.plain_text import Unreadable, decode
from missions.workspace import service as workspaces
from missions.workspace.files import WorkspaceError
from tenants import vault

log = logging.getLogger(__name__)

Reason, State = Mission.Reason, Handover.State
MAX_SUMMARY = 20_000
EXCERPT = 1500
PATCHES_KEPT = 6000  # in characters. Changes has the rest.
MAX_LINKED_FILES = 50
MAX_MARKDOWN_BYTES = 2**20
LOCK_WAIT_SEC = 0.5
OLD_AFTER = timedelta(days=2)
_PROSE = (".md", ".markdown", ".txt", ".csv", ".tsv")


def draft(mission: Mission, goals: Sequence[Goal]) -> Handover:
    """All of it but the ending. This reads files, so no transaction is open. Raises Busy if the workspace is."""
    told, change = account.telling_order(goals), account.net_change(mission)
    handover = Handover(
        mission=mission,
        schedule_id=mission.schedule_id,
        headline=told[0].headline if told else "",
        summary=told[0].result[:MAX_SUMMARY] if told else "",
        change=_with_short_patches(change),
        evidence=Evidence(account.checks(mission), account.last_commands(mission), mission.reviewed),
    )
    if (paths := account.deliverables(mission, goals, change)) or markup.linked_paths(handover.summary, ""):
        try:
            _keep_files(handover, paths)
        except WorkspaceError as error:
            log.warning("The deliverables of the mission %s were not kept: %s", mission.id, error)
            handover.caveats = [f"Its deliverables could not be kept. {error}"]
    return handover


def _with_short_patches(change: NetChange) -> NetChange:
    room = PATCHES_KEPT
    files = [each if (room := room - len(each.patch)) >= 0 else replace(each, patch="") for each in change.files]
    return replace(change, files=[replace(each, patch=storable(each.patch)) for each in files])


def _keep_files(handover: Handover, paths: list[str]) -> None:
    """With the images and files that its Markdown, its HTML and its summary name."""
    mission = handover.mission
    history, name = workspaces.history(mission.workspace), kept_name(mission.id)
    is_late = bool(mission.handover_due)  # it has ended already, and a later run may have written over them since
    by = list(Action.objects.filter(mission=mission).values_list("pk", flat=True)) if is_late else []
    with workspaces.locked(mission.workspace, LOCK_WAIT_SEC):
        sizes = history.keep(name, paths, as_left_by=by)
        prose = [path for path in sizes if path.lower().endswith(_PROSE) and sizes[path] <= MAX_MARKDOWN_BYTES]
        texts = {path: _text_of(history.kept(name, path)) for path in prose[: account.UNNAMED_DELIVERABLES]}
        pages = [path for path in sizes if path.lower().endswith(media.HTML) and sizes[path] <= html_page.MAX_BYTES]
        linked = []
        for path, text in texts.items():
            linked += markup.linked_paths(text, path) if path.lower().endswith(media.MARKDOWN) else []
        for path in pages[: account.UNNAMED_DELIVERABLES]:
            linked += html_page.linked_paths(_text_of(history.kept(name, path)), path)
        linked += markup.linked_paths(handover.summary, "")
        if more := [path for path in dict.fromkeys(linked) if path not in sizes][:MAX_LINKED_FILES]:
            history.keep(name, [*sizes, *more], as_left_by=by)
    handover.deliverables = [Deliverable(path, size) for path, size in sizes.items()]
    handover.excerpt = _start_of(texts.get(next(iter(sizes), ""), ""))


def _text_of(content: bytes) -> str:
    with suppress(Unreadable):
        return decode(content).text
    return ""


def _start_of(text: str) -> str:
    text = mask(storable(text[: 10 * EXCERPT]), vault.policy())[0]
    return text if len(text) <= EXCERPT else text[:EXCERPT].rpartition("\n")[0] or text[:EXCERPT]


def hand_over(change: Change, handover: Handover, goals: Sequence[Goal]) -> None:
    """Completes a draft and stores it, under the lock on its mission, which has ended or is out of money."""
    mission = change.mission
    is_late, mission.handover_due = mission.handover_due == HandoverDue.FROM_STORED, HandoverDue.NO
    handover.mission, handover.at = mission, mission.finished_at or timezone.now()
    handover.cost, handover.outside = mission.spent, mission.tainted_by
    handover.caveats = [*_failures(mission, goals), *account.shortfalls(mission, goals), *handover.caveats]
    handover.caveats = handover.caveats or [mission.caveat] * mission.has_caveat
    handover.outcome = _outcome(mission, goals)
    handover.is_trouble = mission.reason != Reason.STOPPED and (not handover.is_completed or bool(handover.caveats))
    handover.news = _news([goal for goal in goals if not goal.handed_over], handover)
    if is_late and handover.at < timezone.now() - OLD_AFTER:
        handover.cleared = Handover.Cleared.OLD
    if mission.has_handed_over:
        Handover.objects.filter(mission=mission).delete()
    mission.has_handed_over = True
    handover.save(force_insert=True)
    if not is_late:
        paths = [each.path for each in handover.deliverables]
        change.record(EventKind.HANDOVER_MADE, handover.lead, files=paths, news=handover.news)
        if mission.finished_at:
            notices.deliver(change, handover)


def _failures(mission: Mission, goals: Sequence[Goal]) -> list[str]:
    """Of goals, in a mission that did not fail with them."""
    failed = [goal for goal in goals if goal.status == Goal.Status.FAILED and not goal.handed_over]
    lines = [f"The goal “{goal.title[:100]}” failed. {goal.result[:300]}".strip() for goal in failed]
    return [] if mission.reason == Reason.FAILED else lines


def _outcome(mission: Mission, goals: Sequence[Goal]) -> str:
    if mission.reason != Reason.COMPLETED:
        return mission.reason
    worked_on = [goal for goal in goals if not goal.handed_over and goal.status != Goal.Status.SKIPPED]
    if mission.verified or (worked_on and all(goal.verified for goal in worked_on)):
        return State.VERIFIED
    return State.REVIEWED if mission.reviewed else State.UNREVIEWED


def _news(goals: Sequence[Goal], handover: Handover) -> News:
    """Trouble is always news."""
    said = {goal.news for goal in goals if goal.status in Goal.SUCCEEDED}
    if any(goal.news == News.IMPORTANT for goal in goals):
        return News.IMPORTANT
    if handover.schedule_id and handover.outcome == Reason.STOPPED and not said:  # as when the next run replaced it
        return News.NONE
    return News.NONE if said == {News.NONE} and handover.is_completed and not handover.caveats else News.NORMAL
