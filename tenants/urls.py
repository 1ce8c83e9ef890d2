from django.urls import path

from tenants.notifications import pages as notifications
from tenants.pages import accounts, settings

urlpatterns = [
    path("setup/<str:code>/", accounts.setup, name="setup"),
    path("sign-in/", accounts.sign_in, name="sign-in"),
    path("sign-out/", accounts.sign_out, name="sign-out"),
    path("settings/", settings.index, name="settings"),
    path("settings/budget/", settings.budget, name="budget"),
    path("settings/notifications/", notifications.page, name="channels"),
    path("settings/notifications/<channel_id>/", notifications.change, name="channel"),
    path("settings/notifications/<channel_id>/test/", notifications.test, name="channel-test"),
    path("settings/notifications/<channel_id>/remove/", notifications.remove, name="channel-remove"),
    path("settings/guardrails/", settings.guardrails, name="guardrails"),
]
