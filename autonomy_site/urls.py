from django.urls import path

from autonomy_site import views
from autonomy_site.api import api

urlpatterns = [
    path("healthz", views.healthz),
    path("v1/", api.urls),
]
