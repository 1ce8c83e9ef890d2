from django.urls import path

from nightshift.report import pages as report

urlpatterns = [
    path("night-shift/", report.night_shift),
    path("night-shift/today/", report.today),
    path("night-shift/hour/", report.report_hour),
    path("night-shift/mornings/<day>/", report.morning),
]
