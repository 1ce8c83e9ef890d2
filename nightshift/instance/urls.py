from django.urls import path

from nightshift.instance import pages
from nightshift.instance.secrets_page import secrets

urlpatterns = [
    path("instance/", pages.instance, name="instance"),
    path("instance/spend.csv", pages.instance_csv, name="instance-csv"),
    path("sample/remove/", pages.remove_sample, name="sample-remove"),
    path("settings/data/", pages.data, name="data"),
    path("settings/data/export/", pages.export, name="data-export"),
    path("settings/secrets/", secrets, name="secrets"),
]
