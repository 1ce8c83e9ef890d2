from django.apps import AppConfig


class NightshiftConfig(AppConfig):
    name = "nightshift"
