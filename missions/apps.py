from importlib import import_module

from django.apps import AppConfig


class MissionsConfig(AppConfig):
    name = "missions"

    def ready(self) -> None:
        from missions.control import resume_after_change
        from tenants.signals import changed

        changed.connect(resume_after_change)
        for family in ("files", "commands", "web", "search", "webhooks", "agents", "mcp", "control"):
            import_module(f"missions.tools.{family}")
