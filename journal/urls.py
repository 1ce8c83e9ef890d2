from django.urls import path

from journal import pages

urlpatterns = [
    path("journal/", pages.journal, name="journal"),
    path("journal/missions/", pages.missions, name="journal-missions"),
    path("journal/export/", pages.export, name="journal-export"),
    path("journal/<int:event_id>/", pages.event, name="journal-event"),
]
