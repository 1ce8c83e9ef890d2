from django.urls import path

from journal import pages

urlpatterns = [
    path("journal/", pages.journal),
    path("journal/export/", pages.export),
    path("journal/<int:event_id>/", pages.event),
]
