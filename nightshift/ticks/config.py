"""A tenant's autonomy config: its ticks and its brain."""

from typing import Annotated

from pydantic import Field

from foundation.db import write
from foundation.event_kinds import EventKind
from foundation.values import Choice, Input, InSeconds, Storable
from missions.brain.choice import own_provider, set_brain
from missions.brain.settings import BrainProvider
from missions.config import Level
from missions.services.launch import screened
from nightshift.ticks import state
from nightshift.ticks.hours import WorkingHours
from tenants import halting
from tenants.access import Actor
from tenants.models import Role
from tenants.signals import announce


class TickSettings(Input):
    autonomy_enabled: bool = False
    autonomy_interval_sec: Annotated[int, Field(ge=5, le=7 * 86_400), InSeconds] = 30
    level: Annotated[Level, Choice] = Level.SUGGEST
    instructions: Annotated[str, Field(max_length=8000), Storable] = Field("", description="Shown to every tick.")
    working_hours: WorkingHours | None = Field(None, description="When ticks may come. None: at any time.")


class TenantConfig(TickSettings):
    brain_provider: BrainProvider | None = Field(None, description="None: the environment's, or the offline brain.")


def read_config() -> TenantConfig:
    pilot = state.read()
    return TenantConfig(
        autonomy_enabled=pilot.enabled,
        autonomy_interval_sec=pilot.interval_sec,
        level=Level(pilot.level),
        instructions=pilot.instructions,
        working_hours=pilot.working_hours,
        brain_provider=own_provider(),
    )


def apply_config(actor: Actor, config: TenantConfig, *, allow_private: bool = False) -> None:
    actor.require(Role.OWNER)
    screened(config.instructions, "instructions")  # refused before anything is changed
    set_brain(actor, config.brain_provider, allow_private=allow_private)
    change_ticks(actor, config)


def keeping_what_was_written(config: TenantConfig) -> TenantConfig:
    """A file that is applied at every start must not wipe the instructions and hours that were set on the page."""
    stored = read_config()
    left_out = {"instructions", "working_hours"} - config.model_fields_set
    return config.model_copy(update={name: getattr(stored, name) for name in left_out})


def change_ticks(actor: Actor, settings: TickSettings) -> None:
    actor.require(Role.OWNER)
    instructions, hours = screened(settings.instructions, "instructions")[0], settings.working_hours
    with write():
        with state.locked() as pilot:
            is_held = settings.autonomy_enabled and halting.is_halted()
            enabled = settings.autonomy_enabled and not is_held
            pilot.held_by_halt |= is_held
            switched = pilot.enabled != enabled
            if switched and pilot.enabled:
                state.switch_off(pilot)
            pilot.enabled, pilot.interval_sec = enabled, settings.autonomy_interval_sec
            pilot.level, pilot.instructions = settings.level, instructions
            pilot.working_hours = hours.model_dump(mode="json") if hours else None
            state.reschedule(pilot)
        text = f"Switched autonomy {'on' if pilot.enabled else 'off'}" if switched else "Set how ticks run"
        announce(EventKind.AUTONOMY_CHANGED, text, actor.name, level=settings.level, instructions=instructions)
