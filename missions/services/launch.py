"""Launching a mission."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from django.db import IntegrityError, OperationalError
from django.db.models import ProtectedError
from django.utils import timezone
from pydantic import Field

from foundation.db import after_commit, write
from foundation.errors import Conflict, Invalid, Refused
from foundation.event_kinds import EventKind
from foundation.guardrails import Hit, blocked, blocked_data, mask, mask_data
from foundation.values import parse
from missions.brain.choice import current_brain
from missions.config import AutonomyConfig, RubricHook, Text
from missions.gate import rules
from missions.lifecycle import state
from missions.lifecycle.change import Change
from missions.models import Mission, Rule, Workspace
from missions.services import trial
from missions.workspace import adding
from missions.workspace import service as workspaces
from missions.workspace.erasing import erase
from missions.workspace.files import WorkspaceError
from tenants import halting, vault
from tenants.access import Actor
from tenants.models import Role
from tenants.notifications import channels

MAX_ATTACHMENTS = 100


class NewMission(AutonomyConfig):
    text: Text
    start: bool = Field(True, description="False leaves it in the backlog.")
    offline: bool = Field(False, description="Use the offline brain, even if a model is connected.")


@dataclass(frozen=True)
class Attachment:
    path: str
    content: bytes | Iterable[bytes]


def launch(
    actor: Actor,
    new: NewMission,
    attachments: Sequence[Attachment] = (),
    *,
    idempotency_key: str | None = None,
    host_folder: Path | None = None,
    pinned_until: datetime | None = None,
    schedule_id: str = "",
    scripted: bool = False,
    needs_brain: bool = True,
    try_hooks: bool = True,
    admit: Callable[[Mission], None] = lambda mission: None,
) -> Mission:
    """`admit` runs first in the launch's transaction. What it writes commits with the mission, and it may refuse."""
    actor.require(Role.OPERATOR)
    digest = hashlib.sha256(new.model_dump_json().encode()).hexdigest()
    if earlier := _launched_before(idempotency_key, digest):
        return earlier
    halting.refuse_if_halted()
    text, hits = screened(new.text, "text")
    settings = _masked_settings(new)
    mission = Mission(
        text=text,
        settings=settings,
        offline=new.offline,
        launched_by=actor.name,
        idempotency_key=idempotency_key,
        request_digest=digest,
        pinned_until=pinned_until,
        scripted=scripted,
        schedule_id=schedule_id,
    )
    granted = _check_settings(actor, mission, new, needs_brain)
    is_first_use = _is_first_use(new)
    workspace = _workspace_for(actor, new, host_folder)
    is_new = workspace._state.adding
    try:
        change = Change(mission)
        change.record(EventKind.MISSION_LAUNCHED, mission.title, by=actor.name, settings=settings)
        note_hits(change, hits, "the mission's text")
        trial.check_hooks(new, workspace)
        _attach(change, workspace, attachments)
        if try_hooks:
            trial.try_command_hooks(change, workspace)
        with write():
            admit(mission)
            if is_new:
                workspace.save(force_insert=True)
            mission.workspace = workspace
            mission.save_changes()
            rules.grant(change, actor, granted)
            if new.start:
                begin(change)
            state.reschedule(change)
            change.flush()
    except BaseException as error:
        if is_new and not isinstance(error, OperationalError):  # a commit whose answer was lost may have happened
            shutil.rmtree(workspace.root, ignore_errors=True)
        if isinstance(error, IntegrityError) and (earlier := _launched_before(idempotency_key, digest)):
            return earlier
        if is_first_use and isinstance(error, Refused):
            _take_back(workspace)
        raise
    return mission


def _masked_settings(new: NewMission) -> dict[str, Any]:
    settings, hits = mask_data(new.model_dump(mode="json", include=set(AutonomyConfig.model_fields)), vault.policy())
    try:
        if hits:
            parse(AutonomyConfig, settings)
    except Invalid:
        raise Invalid("A stored secret is the same as a word of these settings. Give it a value of its own.") from None
    return dict(settings)


def rehearse(actor: Actor, new: NewMission, attachments: Sequence[Attachment] = ()) -> None:
    """For a mission that starts later: refuse now what its launch would, and put its files in its lasting workspace."""
    mission = Mission(settings=new.model_dump(mode="json", include=set(AutonomyConfig.model_fields)))
    mission.offline = new.offline
    _check_settings(actor, mission, new, needs_brain=True)
    is_first_use = _is_first_use(new)
    workspace = _workspace_for(actor, new)
    is_clone = workspace._state.adding
    try:
        if attachments and is_clone:
            raise Invalid("Each run gets a new clone of this repository, so commit the files there.", field="files")
        trial.check_hooks(new, workspace)
        _attach(Change(mission), workspace, attachments)
        trial.try_command_hooks(Change(mission), workspace)
    except Refused:
        if is_first_use:
            _take_back(workspace)
        raise
    finally:
        if is_clone:
            shutil.rmtree(workspace.root, ignore_errors=True)


def _check_settings(actor: Actor, mission: Mission, new: NewMission, needs_brain: bool) -> list[Rule]:
    granted = rules.check_grants(actor, new)
    if new.deliver_to and not mission.schedule_id:  # a run still does its work, and the report says that nobody got it
        channels.named(new.deliver_to, field="deliver_to")
    if new.start and needs_brain:
        check_brain(mission)
    return granted


def _is_first_use(new: NewMission) -> bool:
    return bool(new.workspace) and not workspaces.lasting().filter(name=new.workspace).exists()


def _take_back(workspace: Workspace) -> None:
    """A launch that is refused leaves no workspace behind, unless another has used the new name meanwhile."""
    with suppress(ProtectedError), write():
        Workspace.objects.filter(pk=workspace.pk, name=workspace.name, host_folder="").delete()
        after_commit(partial(erase, [workspace]))


def _workspace_for(actor: Actor, new: NewMission, host_folder: Path | None = None) -> Workspace:
    try:
        return workspaces.in_host_folder(actor, host_folder) if host_folder else workspaces.for_mission(new.workspace)
    except WorkspaceError as error:
        raise Invalid(str(error), field="workspace") from None


def begin(change: Change) -> None:
    change.mission.started_at = timezone.now()
    state.set_status(change.mission, Mission.Status.QUEUED)
    change.record(EventKind.MISSION_STARTED, "Started")


def check_brain(mission: Mission) -> None:
    """Refuse now, while the person is still here, what could only fail in the night."""
    if not mission.offline:
        brain = current_brain()
        brain.price()
        mission.offline = brain.offline
    if mission.offline and any(isinstance(hook, RubricHook) for hook in mission.config.verification_hooks):
        raise Invalid("A rubric needs a real model to judge it, and none is connected.", field="verification_hooks")


def screened(text: str, field: str) -> tuple[str, list[Hit]]:
    """A person's text with its secrets masked. A blocked phrase refuses it."""
    if hit := blocked(text, vault.policy()):
        raise Invalid(f"A guardrail blocks this text. It holds {hit.what}.", field=field)
    return mask(text, vault.policy())


def screened_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """The same for a tool's arguments that no mission's model wrote."""
    if hit := blocked_data(arguments, vault.policy()):
        raise Invalid(f"A guardrail blocks these arguments. They hold {hit.what}.", field="arguments")
    masked: dict[str, Any] = mask_data(arguments, vault.policy())[0]
    return masked


def note_hits(change: Change, hits: Sequence[Hit], where: str) -> None:
    for hit in hits:
        change.record(EventKind.GUARDRAIL_MASKED, f"Masked {hit.what} in {where}", matched=hit.what, guardrail=hit.kind)


def _launched_before(key: str | None, digest: str) -> Mission | None:
    earlier = Mission.objects.filter(idempotency_key=key).first() if key else None
    if earlier and earlier.request_digest != digest:
        raise Conflict("This Idempotency-Key was already used for a different mission.")
    return earlier


def _attach(change: Change, workspace: Workspace, attachments: Sequence[Attachment]) -> None:
    if not attachments:
        return
    if len(attachments) > MAX_ATTACHMENTS:
        raise Invalid(f"Attach at most {MAX_ATTACHMENTS} files.", field="files")
    try:
        paths = [workspace.folder.changeable(attachment.path) for attachment in attachments]
        if twice := next((path for path in paths if paths.count(path) > 1), None):
            raise WorkspaceError(f"Two of the files are named {twice}. Rename one.")
        with workspaces.locked(workspace):
            for path, attachment in zip(paths, attachments, strict=True):
                kept = adding.add(workspace.folder, path, attachment.content)
                change.record(EventKind.FILE_ATTACHED, f"Attached {adding.in_words(path, kept)}", path=path)
    except WorkspaceError as error:
        raise Invalid(str(error), field="files") from None
