from django.urls import path

from missions.pages import connectors, model, pulse

urlpatterns = [
    path("settings/model/", model.model),
    path("pulse/", pulse.pulse),
    path("settings/connectors/", connectors.page),
    path("settings/connectors/<connector_id>/test/", connectors.test),
    path("settings/connectors/<connector_id>/remove/", connectors.remove),
    path("settings/connectors/<connector_id>/tools/", connectors.change_tool),
]
