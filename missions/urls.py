from django.urls import path

from missions.pages import pulse

urlpatterns = [
    path("pulse/", pulse.pulse),
]
