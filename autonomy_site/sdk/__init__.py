"""Run missions from a plain Python script. They use the same loop and data folder as the dashboard, and show in it."""

from autonomy_site.sdk import startup as _startup  # noqa: F401  # isort: skip
from autonomy_site.sdk.config import AutonomyConfig
from autonomy_site.sdk.journal import Journal
from autonomy_site.sdk.proposers import GoalProposer, LLMGoalProposer, TemplateGoalProposer
from autonomy_site.sdk.running import Report, run_autonomous, run_autonomous_mission
from foundation.errors import Refused
from missions.loop.agent.scripts import Entry

__all__ = [
    "AutonomyConfig",
    "Entry",
    "GoalProposer",
    "Journal",
    "LLMGoalProposer",
    "Refused",
    "Report",
    "TemplateGoalProposer",
    "run_autonomous",
    "run_autonomous_mission",
]
