from django.apps import AppConfig


class NightshiftConfig(AppConfig):
    name = "nightshift"

    def ready(self) -> None:
        from missions.loop.sweep import every
        from nightshift.report import archive

        every(archive.LOOK_EVERY_SEC, archive.write_due_mornings)
