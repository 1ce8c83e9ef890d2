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
    path("", today.today),
    path("today/now/", today.now),
    path("sample/", sample.play),
    path("night-shift/", report.night_shift),
    path("night-shift/today/", report.today),
    path("night-shift/hour/", report.report_hour),
    path("night-shift/mornings/<day>/", report.morning),
    path("schedules/", schedules.index),
    path("schedules/new/", schedules.new),
    path("schedules/<schedule_id>/", schedules.detail),
    path("schedules/<schedule_id>/edit/", schedules.edit),
    path("settings/health/", health),
    path("hives/", hives.hives),
    path("hives/<hive_id>/", hives.hive),
    path("hives/<hive_id>/delete/", hives.delete),
    path("settings/autonomy/", ticks.autonomy),
    path("settings/autonomy/tick/", ticks.tick_now),
    path("settings/autonomy/preview/", ticks.preview),
    path("settings/payments/", payments),
]
