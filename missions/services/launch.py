"""Launching a mission."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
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
from missions.config import AutonomyConfig, CommandHook, RubricHook, Text
from missions.gate import rules
from missions.lifecycle import state
from missions.lifecycle.change import Change
from missions.models import Mission, Rule, Workspace
from missions.services import clones, trial
from missions.workspace import adding, lookalikes
from missions.workspace import service as workspaces
from missions.workspace.erasing import erase
from missions.workspace.files import WorkspaceError
from missions.workspace.git_helpers import Interrupted
from tenants import halting, vault
from tenants.access import Actor
from tenants.models import Role
from tenants.notifications import channels

MAX_ATTACHMENTS = 100
TRIAL_CLONE_SEC = 10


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
    try:
        with _workspace_for(actor, new, host_folder) as workspace:
            change = Change(mission)
            change.record(EventKind.MISSION_LAUNCHED, mission.title, by=actor.name, settings=settings)
            note_hits(change, hits, "the mission's text")
            _prepare(change, workspace, attachments, try_hooks)
            with write():
                admit(mission)
                if workspace._state.adding:
                    workspace.save(force_insert=True)
                mission.workspace = workspace
                mission.save_changes()
                rules.grant(change, actor, granted)
                if new.start:
                    begin(change)
                state.reschedule(change)
                change.flush()
    except IntegrityError:
        if earlier := _launched_before(idempotency_key, digest):
            return earlier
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
    with _workspace_for(actor, new) as workspace:
        if attachments and workspace._state.adding:
            raise Invalid("Each run gets a new clone of this repository, so commit the files there.", field="files")
        _prepare(Change(mission), workspace, attachments, try_hooks=True)
        if workspace._state.adding:
            erase([workspace])


def _check_settings(actor: Actor, mission: Mission, new: NewMission, needs_brain: bool) -> list[Rule]:
    granted = rules.check_grants(actor, new)
    if new.deliver_to and not mission.schedule_id:  # a run still does its work, and the report says that nobody got it
        channels.named(new.deliver_to, field="deliver_to")
    if new.start and needs_brain:
        check_brain(mission)
    return granted


@contextmanager
def _workspace_for(actor: Actor, new: NewMission, host_folder: Path | None = None) -> Iterator[Workspace]:
    """A launch that is refused leaves no workspace behind, unless another has used the new name meanwhile."""
    is_first_use = bool(new.workspace) and not workspaces.lasting().filter(name=new.workspace).exists()
    try:
        workspace = (
            workspaces.in_host_folder(actor, host_folder) if host_folder else workspaces.for_mission(new.workspace)
        )
    except WorkspaceError as error:
        raise Invalid(str(error), field="workspace") from None
    is_new = workspace._state.adding
    try:
        yield workspace
    except BaseException as error:
        if is_new and not isinstance(error, OperationalError):  # a commit whose answer was lost may have happened
            erase([workspace])
        elif is_first_use and isinstance(error, Refused):
            with suppress(ProtectedError), write():
                Workspace.objects.filter(pk=workspace.pk, name=workspace.name, host_folder="").delete()
                after_commit(partial(erase, [workspace]))
        raise


def _prepare(change: Change, workspace: Workspace, attachments: Sequence[Attachment], try_hooks: bool) -> None:
    config = change.mission.config
    trial.check_hooks(config, workspace)
    _attach(change, workspace, attachments)
    if not try_hooks or not any(isinstance(hook, CommandHook) for hook in config.verification_hooks):
        return
    if workspace.is_clone:
        _try_in_a_spare_clone(change, workspace)
    else:
        trial.try_command_hooks(change, workspace)


def _try_in_a_spare_clone(change: Change, workspace: Workspace) -> None:
    """The mission's own is made when it starts. A repository that takes long to clone goes untried."""
    spare = Workspace(repository=workspace.repository, setup_command=workspace.setup_command)
    give_up_at = time.monotonic() + TRIAL_CLONE_SEC
    try:
        shutil.copytree(workspace.root, spare.root)
        clones.make(spare, lambda: time.monotonic() > give_up_at)
    except Interrupted:
        pass
    except WorkspaceError as error:
        raise Invalid(str(error), field="workspace") from None
    else:
        trial.try_command_hooks(change, spare)
    finally:
        erase([spare])
        spare.lock_file.unlink(missing_ok=True)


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
        paths = [lookalikes.as_added(workspace.folder, workspace.folder.changeable(each.path)) for each in attachments]
        if twice := next((path for path in paths if paths.count(path) > 1), None):
            raise WorkspaceError(f"Two of the files are named {twice}. Rename one.")
        with workspaces.locked(workspace):
            for path, attachment in zip(paths, attachments, strict=True):
                kept = adding.add(workspace.folder, path, attachment.content)
                change.record(EventKind.FILE_ATTACHED, f"Attached {adding.in_words(path, kept)}", path=path)
            if change.mission.config.track_changes:
                workspaces.note_attached(workspace, paths)
    except WorkspaceError as error:
        raise Invalid(str(error), field="files") from None
