from importlib import import_module

from django.apps import AppConfig


class NightshiftConfig(AppConfig):
    name = "nightshift"

    def ready(self) -> None:
        from journal.record import appended
        from missions.loop.sweep import every
        from nightshift.payments.tool import follow_actions
        from nightshift.report import archive
        from nightshift.ticks.state import follow_settings
        from nightshift.ticks.tick import start_due_ticks
        from tenants.signals import changed

        every(archive.LOOK_EVERY_SEC, archive.write_due_mornings)
        every(1, start_due_ticks)
        changed.connect(follow_settings)
        appended.connect(follow_actions)
        for tools in ("hives.tools", "ticks.claim"):
            import_module(f"nightshift.{tools}")
