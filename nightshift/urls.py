from django.urls import path

from nightshift import today
from nightshift.health.pages import health
from nightshift.hives import pages as hives
from nightshift.payments.pages import payments
from nightshift.report import pages as report
from nightshift.sample import pages as sample
from nightshift.schedules import pages as schedules
from nightshift.ticks import pages as ticks

urlpatterns = [
    path("", today.today, name="today"),
    path("today/now/", today.now, name="today-now"),
    path("today/seen/", today.seen, name="today-seen"),
    path("today/accept/", today.accept_all, name="today-accept"),
    path("sample/", sample.play, name="sample"),
    path("night-shift/", report.night_shift, name="night-shift"),
    path("night-shift/today/", report.today, name="night-shift-today"),
    path("night-shift/dismiss/", report.dismiss, name="dismiss"),
    path("night-shift/hour/", report.report_hour, name="report-hour"),
    path("night-shift/mornings/<day>/", report.morning, name="morning"),
    path("schedules/", schedules.index, name="schedules"),
    path("schedules/new/", schedules.new, name="schedule-new"),
    path("schedules/<schedule_id>/", schedules.detail, name="schedule"),
    path("schedules/<schedule_id>/edit/", schedules.edit, name="schedule-edit"),
    path("settings/health/", health, name="health"),
    path("hives/", hives.hives, name="hives"),
    path("hives/<hive_id>/", hives.hive, name="hive"),
    path("hives/<hive_id>/delete/", hives.delete, name="hive-delete"),
    path("settings/autonomy/", ticks.autonomy, name="autonomy"),
    path("settings/autonomy/tick/", ticks.tick_now, name="tick-now"),
    path("settings/autonomy/preview/", ticks.preview, name="tick-preview"),
    path("settings/payments/", payments, name="payments"),
]
