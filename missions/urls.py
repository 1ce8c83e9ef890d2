from django.urls import path

from missions.pages import changes, connectors, files, inbox, launch, missions, model, pulse, timeline, workspaces

urlpatterns = [
    path("launch/", launch.launch_page),
    path("launch/outlook/", launch.outlook),
    path("launch/check/", launch.new_check),
    path("missions/", missions.index),
    path("missions/<str:mission_id>/", missions.overview),
    path("missions/<str:mission_id>/header/", missions.header),
    path("missions/<str:mission_id>/timeline/", timeline.timeline),
    path("missions/<str:mission_id>/events/<int:seq>/", timeline.permalink),
    path("missions/<str:mission_id>/actions/<str:action_id>/output/", timeline.action_output),
    path("missions/<str:mission_id>/goals/<str:goal_id>/result/", timeline.goal_result),
    path("missions/<str:mission_id>/files/", files.index),
    path("missions/<str:mission_id>/files/<path:path>", files.preview),
    path("missions/<str:mission_id>/download/<path:path>", files.download),
    path("missions/<str:mission_id>/image/<path:path>", files.image),
    path("missions/<str:mission_id>/zip/", files.download_zip),
    path("missions/<str:mission_id>/changes/", changes.changes),
    path("missions/<str:mission_id>/patch/", changes.patch),
    path("inbox/", inbox.inbox),
    path("inbox/list/", inbox.card_list),
    path("inbox/history/", inbox.history),
    path("inbox/<str:card_id>/", inbox.card),
    path("settings/workspaces/", workspaces.workspaces),
    path("settings/model/", model.model),
    path("pulse/", pulse.pulse),
    path("settings/connectors/", connectors.page),
    path("settings/connectors/<connector_id>/test/", connectors.test),
    path("settings/connectors/<connector_id>/remove/", connectors.remove),
    path("settings/connectors/<connector_id>/tools/", connectors.change_tool),
]
