"""A tenant's autonomy config: its ticks and its brain."""

from typing import Annotated

from pydantic import Field

from missions.brain.provider import BrainProvider, own_provider, set_brain
from missions.config import Level
from nightshift.models import Autopilot
from tenants.access import Actor
from tenants.db import write
from tenants.models import Role
from tenants.signals import announce
from tenants.values import Choice, Input, Typed


class TenantConfig(Input):
    autonomy_enabled: bool = False
    autonomy_interval_sec: Annotated[int, Field(ge=5, le=7 * 86_400), Typed] = 30
    level: Annotated[Level, Choice] = Level.SUGGEST
    brain_provider: BrainProvider | None = Field(None, description="None: the environment's, or the offline brain.")


def read_config() -> TenantConfig:
    autopilot = Autopilot.objects.first() or Autopilot()
    return TenantConfig(
        autonomy_enabled=autopilot.enabled,
        autonomy_interval_sec=autopilot.interval_sec,
        level=Level(autopilot.level),
        brain_provider=own_provider(),
    )


def apply_config(actor: Actor, config: TenantConfig, *, allow_private: bool = False) -> None:
    actor.require(Role.OWNER)
    set_brain(actor, config.brain_provider, allow_private=allow_private)
    values = {"enabled": config.autonomy_enabled, "interval_sec": config.autonomy_interval_sec, "level": config.level}
    with write():
        Autopilot.objects.update_or_create(defaults=values)
        announce("autonomy.changed", f"Switched autonomy {'on' if config.autonomy_enabled else 'off'}", actor.name)
