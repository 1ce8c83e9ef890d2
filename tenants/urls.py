from django.urls import path

from tenants.notifications import pages as notifications
from tenants.pages import accounts, settings

urlpatterns = [
    path("setup/<str:code>/", accounts.setup),
    path("sign-in/", accounts.sign_in),
    path("sign-out/", accounts.sign_out),
    path("settings/", settings.index),
    path("settings/budget/", settings.budget),
    path("settings/notifications/", notifications.page),
    path("settings/notifications/<channel_id>/", notifications.change),
    path("settings/notifications/<channel_id>/test/", notifications.test),
    path("settings/notifications/<channel_id>/remove/", notifications.remove),
    path("settings/guardrails/", settings.guardrails),
]
