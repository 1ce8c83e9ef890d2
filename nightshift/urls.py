from django.urls import path

from nightshift import today
from nightshift.report import pages as report

urlpatterns = [
    path("", today.today),
    path("today/now/", today.now),
    path("night-shift/", report.night_shift),
    path("night-shift/today/", report.today),
    path("night-shift/hour/", report.report_hour),
    path("night-shift/mornings/<day>/", report.morning),
]
