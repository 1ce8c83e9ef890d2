from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save

TOOL_FAMILIES = (
    "files",
    "reading",
    "finding",
    "commands",
    "git",
    "web",
    "search",
    "webhooks",
    "agents",
    "mcp",
    "control",
)


class MissionsConfig(AppConfig):
    name = "missions"

    def ready(self) -> None:
        from missions.gate.rules import follow_connectors
        from missions.lifecycle import notices
        from missions.loop.worker import sweep
        from missions.models import Handover
        from missions.services import attaching, handovers, indexing, tidying
        from missions.services.control import resume_after_change
        from missions.services.expiry import expire_overdue
        from tenants.notifications import attachments, outbox, sending
        from tenants.signals import changed

        changed.connect(resume_after_change)
        changed.connect(follow_connectors)
        post_save.connect(indexing.handed_over, Handover)
        post_delete.connect(indexing.removed, Handover)
        attachments.take_from(attaching)
        outbox.gather(notices.CARDS, notices.compose_cards)
        sweep.every(sending.LOOK_EVERY_SEC, sending.send_due)
        sweep.every(handovers.LOOK_EVERY_SEC, handovers.make_due)
        sweep.every(indexing.LOOK_EVERY_SEC, indexing.read_due)
        sweep.every(5, expire_overdue)
        sweep.every(3600, sending.forget_old)
        sweep.every(tidying.EVERY_SEC, tidying.tidy)
        for family in TOOL_FAMILIES:
            import_module(f"missions.tools.{family}")
