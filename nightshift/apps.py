from importlib import import_module

from django.apps import AppConfig


class NightshiftConfig(AppConfig):
    name = "nightshift"

    def ready(self) -> None:
        from journal.record import appended
        from missions.brain.choice import script_samples
        from missions.gate.rules import schedule_sources
        from missions.loop.worker.sweep import every
        from missions.pages.outcomes import later_news
        from missions.services import removal
        from nightshift.health import probes, status
        from nightshift.health.heartbeat import heart
        from nightshift.instance import leftovers
        from nightshift.instance.deletion import finish_deletions
        from nightshift.instance.retention import remove_old_output
        from nightshift.payments.pages import outcomes as payment_outcomes
        from nightshift.payments.tool import follow_actions
        from nightshift.report import archive, settling
        from nightshift.sample import script
        from nightshift.schedules import service as schedules
        from nightshift.schedules.slots import start_due_runs
        from nightshift.ticks.state import follow_settings
        from nightshift.ticks.tick import start_due_ticks, ticked
        from tenants.notifications.channels import user_sources
        from tenants.signals import changed

        every(1, heart.beat_if_due)  # first, so that downtime is on record before a report is written
        every(1, start_due_runs)
        every(archive.LOOK_EVERY_SEC, archive.write_due_mornings)
        every(1, start_due_ticks)
        every(5, finish_deletions)
        every(60, remove_old_output)
        every(leftovers.EVERY_SEC, leftovers.start_clearing)
        changed.connect(leftovers.follow_schedules)
        changed.connect(follow_settings)
        changed.connect(schedules.follow_settings)
        changed.connect(probes.follow_settings)
        ticked.connect(status.write_after_tick)
        later_news.append(payment_outcomes)
        schedule_sources.append(schedules.names)
        user_sources.append(schedules.names_by_channel)
        removal.schedule_sources.append(schedules.working_in)
        script_samples(script)
        appended.connect(follow_actions)
        appended.connect(settling.follow_events)
        for tools in ("hives.tools", "ticks.claim"):
            import_module(f"nightshift.{tools}")
