import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from pydantic import Field, model_validator

from missions import config
from missions.loop.agent.scripts import CallableHook


class AutonomyConfig(config.AutonomyConfig):
    """A mission's settings. Here the level's default depends on `folder`, and a verification hook may be a callable."""

    level: config.AnyLevel = config.default_level(None)
    callable_hooks: list[Callable[..., Any]] = Field([], exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _set_callables_apart(cls, values: Any) -> Any:
        hooks = values.get("verification_hooks") if isinstance(values, dict) else None
        if not isinstance(hooks, list | tuple):
            return values
        return values | {
            "verification_hooks": [hook for hook in hooks if not callable(hook)],
            "callable_hooks": [*values.get("callable_hooks", []), *filter(callable, hooks)],
        }


def as_hook(function: Callable[..., Any]) -> CallableHook:
    """It may take the workspace's path, and returns whether it passed, or that and its output."""
    takes_path = bool(inspect.signature(function).parameters)

    def passes(workspace: Path) -> tuple[bool, str]:
        try:
            returned = function(workspace) if takes_path else function()
        except Exception as error:
            return False, f"It raised {type(error).__name__}: {error}"
        passed, output = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, None)
        return bool(passed), f"It returned {returned!r}." if output is None else str(output)

    return CallableHook(cast(str, getattr(function, "__name__", type(function).__name__)), passes)
