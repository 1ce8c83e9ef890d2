from django.urls import path, register_converter
from django.urls.converters import PathConverter

from missions.pages import (
    changes,
    connectors,
    files,
    halt,
    handover,
    history,
    inbox,
    launch,
    missions,
    model,
    pulse,
    removal,
    rules,
    timeline,
    workspaces,
)
from missions.pages.reading import views as reading
from missions.pages.reading.sources import Frozen, Live


class FilePath(PathConverter):
    regex = r"[\s\S]+"  # a command can put a line break in a file's name


register_converter(FilePath, "file")
LIVE, FROZEN = {"kind": Live}, {"kind": Frozen}

urlpatterns = [
    path("launch/", launch.launch_page, name="launch"),
    path("launch/outlook/", launch.outlook, name="launch-outlook"),
    path("launch/rule/", launch.new_rule, name="launch-rule"),
    path("launch/check/", launch.new_check, name="launch-check"),
    path("missions/", missions.index, name="missions"),
    path("missions/<str:mission_id>/", missions.overview, name="mission"),
    path("missions/<str:mission_id>/header/", missions.header, name="mission-header"),
    path("missions/<str:mission_id>/timeline/", timeline.timeline, name="mission-timeline"),
    path("missions/<str:mission_id>/events/<int:seq>/", timeline.permalink, name="mission-event"),
    path("missions/<str:mission_id>/actions/<str:action_id>/output/", timeline.action_output, name="action-output"),
    path("missions/<str:mission_id>/goals/<str:goal_id>/result/", timeline.goal_result, name="goal-result"),
    path("missions/<str:mission_id>/files/", files.index, name="mission-files"),
    path("missions/<str:mission_id>/files/<file:path>", reading.live_page, name="mission-file"),
    path("missions/<str:mission_id>/download/<file:path>", reading.download, LIVE, name="mission-download"),
    path("missions/<str:mission_id>/image/<file:path>", reading.image, LIVE, name="mission-image"),
    path("missions/<str:mission_id>/frame/<file:path>", reading.frame, LIVE, name="mission-frame"),
    path("missions/<str:mission_id>/deliverables/<file:path>", reading.frozen_page, name="deliverable"),
    path(
        "missions/<str:mission_id>/handed/download/<file:path>", reading.download, FROZEN, name="deliverable-download"
    ),
    path("missions/<str:mission_id>/handed/image/<file:path>", reading.image, FROZEN, name="deliverable-image"),
    path("missions/<str:mission_id>/handed/frame/<file:path>", reading.frame, FROZEN, name="deliverable-frame"),
    path("missions/<str:mission_id>/zip/", files.download_zip, name="mission-zip"),
    path("missions/<str:mission_id>/changes/", changes.changes, name="mission-changes"),
    path("missions/<str:mission_id>/patch/", changes.patch, name="mission-patch"),
    path("missions/<str:mission_id>/delete/", removal.mission, name="mission-delete"),
    path("missions/<str:mission_id>/handover/", handover.act, name="handover"),
    path("inbox/", inbox.inbox, name="inbox"),
    path("inbox/list/", inbox.card_list, name="inbox-list"),
    path("inbox/history/", history.history, name="inbox-history"),
    path("inbox/<str:card_id>/", inbox.card, name="card"),
    path("settings/workspaces/", workspaces.workspaces, name="workspaces"),
    path("settings/workspaces/<workspace_id>/delete/", removal.workspace, name="workspace-delete"),
    path("settings/rules/", rules.page, name="rules"),
    path("settings/rules/<rule_id>/revoke/", rules.revoke, name="rule-revoke"),
    path("settings/model/", model.model, name="model"),
    path("settings/model/tests/<str:test_id>/", model.watch_test, name="model-test"),
    path("settings/stop/", halt.stop_everything, name="stop-everything"),
    path("pulse/", pulse.pulse, name="pulse"),
    path("settings/connectors/", connectors.page, name="connectors"),
    path("settings/connectors/<connector_id>/test/", connectors.test, name="connector-test"),
    path("settings/connectors/<connector_id>/remove/", connectors.remove, name="connector-remove"),
    path("settings/connectors/<connector_id>/tools/", connectors.change_tool, name="connector-tools"),
]
