"""Every row of this app. Django finds its models through this one module."""

from missions.brain.models import OwnBrain
from missions.models.approvals import Approval, Rule
from missions.models.handovers import Handover
from missions.models.missions import Action, Goal, Message, Mission, Picture
from missions.workspace.models import Workspace

__all__ = ["Action", "Approval", "Goal", "Handover", "Message", "Mission", "OwnBrain", "Picture", "Rule", "Workspace"]
