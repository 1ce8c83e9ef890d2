"""Seeing, undoing and exporting what a mission changed in its workspace."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Self

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.utils import timezone
from pydantic import Field, model_validator

from foundation.db import write
from foundation.errors import Conflict
from foundation.event_kinds import EventKind
from foundation.guardrails import mask
from foundation.paging import get_or_404
from foundation.values import Input, Storable
from missions.lifecycle import state
from missions.models import Action, Goal, Mission
from missions.models.values import Undone as How
from missions.services import clones
from missions.services.files import refusing
from missions.tools.git import Commit
from missions.tools.registry import OUTWARD
from missions.workspace import service as workspaces
from tenants import vault
from tenants.access import Actor
from tenants.models import Role

if TYPE_CHECKING:
    from missions.workspace.history import FileChange, History, Outcome


class Forgotten(Conflict):
    def __init__(self) -> None:
        super().__init__(
            "This is older than the administrator keeps history, or its workspace was deleted, so it has no diff, "
            "undo or restore point."
        )


class Selection(Input):
    """One action, one goal or, with neither, the whole mission."""

    goal_id: str | None = None
    action_id: str | None = None

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        if self.goal_id and self.action_id:
            raise ValueError("Give goal_id or action_id, not both.")
        return self


class Branch(Input):
    name: Annotated[str, Field(max_length=200), Storable] = ""


@dataclass(frozen=True)
class Diff:
    files: "list[FileChange]"
    can_undo: bool
    can_redo: bool
    irreversible: list[str]
    ignored_count: int = 0
    left_out: list[str] = field(default_factory=list)
    is_branch: bool = False
    """It is all that a clone's branch would hold, and so has nothing that was undone."""


@dataclass(frozen=True)
class Undone:
    changed: list[str]
    conflicts: list[str]
    irreversible: list[str]


def _selected(mission: Mission, selection: Selection) -> QuerySet[Action]:
    with_errands = [mission.id, *Mission.objects.filter(errand_for=mission).values_list("pk", flat=True)]
    actions = Action.objects.filter(mission__in=with_errands).order_by("number")
    if selection.goal_id:
        return actions.filter(goal=get_or_404(Goal.objects.filter(mission=mission), pk=selection.goal_id))
    if selection.action_id:
        return actions.filter(pk=get_or_404(actions, pk=selection.action_id).pk)
    return actions


def _ids(actions: QuerySet[Action]) -> list[str]:
    # By the time that they ran: a goal that waited for approval runs its action after later ones.
    changing = actions.exclude(changed_paths=[]).order_by("ended_at", "number")
    return list(changing.values_list("pk", flat=True))


def _irreversible(actions: QuerySet[Action]) -> list[str]:
    sent = actions.filter(effect__in=OUTWARD, same_as="").exclude(allowed_by="")
    may_have_happened = (Action.Status.DONE, Action.Status.UNKNOWN, Action.Status.RUNNING)
    return list(sent.filter(status__in=may_have_happened).values_list("title", flat=True))


@contextmanager
def _history(mission: Mission) -> Iterator["History"]:
    with refusing(), workspaces.locked(mission.workspace):
        clones.fill(mission.workspace)
        yield workspaces.history(mission.workspace)


def _remembered(history: "History", ids: list[str]) -> list[str]:
    if ids and not history.knows(ids):
        raise Forgotten
    return ids


def _since(restored_at: datetime | None, actions: QuerySet[Action]) -> QuerySet[Action]:
    return actions.filter(ended_at__gt=restored_at) if restored_at else actions


def _to_rewrite(history: "History", mission: Mission, actions: QuerySet[Action]) -> list[str]:
    ids = _ids(_since(mission.restored_at, actions))
    if not ids and mission.restored_at and _ids(actions):
        raise Conflict("These changes went with the restore. Reverse the restore to have them back.")
    return _remembered(history, ids)


def _require_tracking(mission: Mission) -> None:
    if not mission.config.track_changes:
        raise Conflict("This mission ran with track_changes off, so its changes were not recorded.")


def diff(mission: Mission, selection: Selection, most: int | None = None) -> Diff:
    """It takes no lock, so it answers while a command runs. Only the first `most` files are compared."""
    _require_tracking(mission)
    actions = _selected(mission, selection)
    ids, irreversible = _ids(actions), _irreversible(actions)
    with refusing():
        base = _base_for(mission, selection)
        if not ids and not mission.workspace.history_folder.exists():
            return Diff([], False, False, irreversible)
        history = workspaces.history(mission.workspace)
        shown = history.diff(_remembered(history, ids), most, base)
        files = [replace(file, patch=mask(file.patch, vault.policy())[0]) for file in shown.files]
        ids = _ids(_since(mission.restored_at, actions)) if mission.restored_at else ids
        can_undo, can_redo = bool(history.in_effect(ids)), bool(history.undone(ids))
        return Diff(files, can_undo, can_redo, irreversible, shown.ignored_count, shown.left_out, bool(base))


def _base_for(mission: Mission, selection: Selection) -> str:
    """The whole of a mission in a clone is shown against the commit that it cloned."""
    return "" if selection.goal_id or selection.action_id else clones.base_of(mission.workspace)


def patch(mission: Mission, selection: Selection) -> bytes:
    _require_tracking(mission)
    ids = _ids(_selected(mission, selection))
    history = workspaces.history(mission.workspace)
    with refusing():
        return history.patch(_remembered(history, ids), _base_for(mission, selection))


def download_patch(mission: Mission, selection: Selection) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="mission-{mission.id}.patch"'}
    return HttpResponse(patch(mission, selection), "application/octet-stream", headers=headers)


def undo(actor: Actor, mission: Mission, selection: Selection) -> Undone:
    _require_tracking(mission)
    actions = _selected(mission, selection)
    outcome = _rewrite(actor, mission, "undone", lambda history: history.undo(_to_rewrite(history, mission, actions)))
    return Undone(outcome.changed, outcome.conflicts, _irreversible(actions))


def redo(actor: Actor, mission: Mission, selection: Selection) -> Undone:
    _require_tracking(mission)
    actions = _selected(mission, selection)
    outcome = _rewrite(actor, mission, "redone", lambda history: history.redo(_to_rewrite(history, mission, actions)))
    return Undone(outcome.changed, outcome.conflicts, [])


def restore(actor: Actor, mission: Mission, *, reverse: bool = False) -> Undone:
    """Put the whole workspace back to the mission's restore point. `reverse` brings back what that took away."""
    if not mission.has_restore_point:
        raise Conflict("This mission has no restore point. Launch with snapshot on to keep one.")
    if mission.output_removed_at:
        raise Forgotten
    mission.restored_at = None if reverse else timezone.now()

    def apply(history: "History") -> "Outcome":
        outcome = history.reverse_restore(mission.id) if reverse else history.restore(mission.id)
        for other in others_since(mission):
            _mark_undone(other, _how_undone(other, history, mission.restored_at or other.restored_at))
        return outcome

    outcome = _rewrite(actor, mission, "restored", apply, "Restore reversed" if reverse else "")
    return Undone(outcome.changed, outcome.conflicts, _irreversible(_selected(mission, Selection())))


def others_since(mission: Mission) -> QuerySet[Mission]:
    """The later missions in its workspace, whose work its restore point lacks."""
    return Mission.listed.filter(workspace=mission.workspace_id, started_at__gt=mission.started_at or timezone.now())


def _mark_undone(mission: Mission, by_goal: dict[str, How]) -> None:
    with write():
        Mission.objects.filter(pk=mission.pk).update(undone=_in_all(by_goal.values()))
        for how in set(by_goal.values()):
            Goal.objects.filter(pk__in=[pk for pk in by_goal if by_goal[pk] == how]).update(undone=how)


def _rewrite(
    actor: Actor, mission: Mission, verb: str, apply: "Callable[[History], Outcome]", words: str = ""
) -> "Outcome":
    actor.require(Role.OPERATOR)
    at_work = Q(status__in=(Mission.Status.QUEUED, Mission.Status.RUNNING)) | Q(leased=True) | Q(needs_recovery=True)
    running = Mission.objects.filter(at_work, workspace=mission.workspace_id)
    _refuse_while(running)  # at once, rather than after waiting for the lock that it holds
    clones.base_of(mission.workspace)  # of a clone that release 0.1.0 made, before its files change
    with _history(mission) as history:
        _refuse_while(running)
        outcome = apply(history)
        by_goal = _how_undone(mission, history, mission.restored_at)
        clones.bring_in_step(mission)
    text = f"{len(outcome.changed)} file{'s' * (len(outcome.changed) != 1)} changed"
    text += f", {len(outcome.conflicts)} left alone for a conflict" * bool(outcome.conflicts)
    with state.changing(mission.id) as change:
        change.mission.restored_at = mission.restored_at
        _mark_undone(mission, by_goal)
        change.record(
            EventKind(f"changes.{verb}"),
            f"{words or verb.capitalize()} by {actor.name}: {text}",
            changed=outcome.changed[:100],
            conflicts=outcome.conflicts[:100],
            by=actor.name,
        )
    return outcome


def _how_undone(mission: Mission, history: "History", restored_at: datetime | None) -> dict[str, How]:
    """For each goal that changed files."""
    changing = _selected(mission, Selection()).exclude(changed_paths=[])
    ids = _ids(_since(restored_at, changing))
    restored, in_effect, undone = set(_ids(changing)) - set(ids), history.in_effect(ids), history.undone(ids)
    found = defaultdict(list)
    for action_id, goal_id in changing.values_list("pk", "goal"):
        is_undone = action_id in undone or action_id in restored
        found[goal_id].append(How.NOT if not is_undone else How.PARTLY if action_id in in_effect else How.WHOLLY)
    return {goal_id: _in_all(each) for goal_id, each in found.items()}


def _in_all(parts: Iterable[How]) -> How:
    kinds = set(parts) or {How.NOT}
    return kinds.pop() if len(kinds) == 1 else How.PARTLY


def _refuse_while(running: QuerySet[Mission]) -> None:
    if other := running.first():
        raise Conflict(f"“{other.title}” is running in this workspace. Pause or stop it first.")


def usual_branch(mission: Mission) -> str:
    return f"autonomy/{mission.id[-8:]}"


def apply_as_branch(actor: Actor, mission: Mission, branch: Branch) -> str:
    """Put the mission's commits on a new branch of the repository that it was cloned from. Returns its name."""
    actor.require(Role.OPERATOR)
    if not mission.workspace.is_clone:
        raise Conflict("This mission does not work in a clone of a repository.")
    _require_tracking(mission)
    name = branch.name or usual_branch(mission)
    with refusing():
        clones.base_of(mission.workspace)
        with workspaces.locked(mission.workspace):
            commit = clones.apply(mission, name, _uncommitted_goals(mission))
    with state.changing(mission.id) as change:
        change.record(
            EventKind.CHANGES_APPLIED, f"Applied as the branch {name}", branch=name, commit=commit, by=actor.name
        )
    return name


def _uncommitted_goals(mission: Mission) -> list[str]:
    actions = _since(mission.restored_at, _selected(mission, Selection()))
    last_commit = actions.filter(tool=Commit.name, status=Action.Status.DONE).order_by("ended_at").last()
    ids = _ids(_since(last_commit.ended_at if last_commit else None, actions))
    in_effect = workspaces.history(mission.workspace).in_effect(ids)
    titles = actions.values_list("pk", "goal__title")
    return list(dict.fromkeys(title for pk, title in titles if pk in in_effect))
