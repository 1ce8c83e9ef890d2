from django.urls import include, path

from autonomy_site import views
from autonomy_site.api import api

urlpatterns = [
    path("healthz", views.healthz, name="healthz"),
    path("v1/", api.urls),
    path("", include("tenants.urls")),
    path("", include("tenants.pages.people")),
    path("", include("nightshift.instance.urls")),
    path("", include("journal.urls")),
    path("", include("missions.urls")),
    path("", include("nightshift.urls")),
]

handler400 = views.bad_request
handler403 = views.forbidden
handler404 = views.not_found
handler500 = views.server_error
