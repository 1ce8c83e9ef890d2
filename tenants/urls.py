from django.urls import path

from tenants.pages import accounts, settings

urlpatterns = [
    path("setup/<str:code>/", accounts.setup),
    path("sign-in/", accounts.sign_in),
    path("sign-out/", accounts.sign_out),
    path("settings/", settings.index),
    path("settings/budget/", settings.budget),
    path("settings/guardrails/", settings.guardrails),
]
