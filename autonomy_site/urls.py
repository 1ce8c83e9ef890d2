from django.urls import include, path

from autonomy_site import views
from autonomy_site.api import api

urlpatterns = [
    path("healthz", views.healthz),
    path("v1/", api.urls),
    path("", include("tenants.urls")),
    path("", include("journal.urls")),
    path("", include("missions.urls")),
    path("", include("nightshift.urls")),
]
