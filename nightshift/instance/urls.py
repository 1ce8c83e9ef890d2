from django.urls import path

from nightshift.instance import pages

urlpatterns = [
    path("instance/", pages.instance),
    path("instance/spend.csv", pages.instance_csv),
    path("sample/remove/", pages.remove_sample),
    path("settings/stop/", pages.stop_everything),
    path("settings/data/", pages.data),
    path("settings/data/export/", pages.export),
]
