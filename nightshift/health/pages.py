"""Settings: health."""

import re

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from missions.pages.looks import Look
from nightshift.health import probes
from nightshift.health.status import status_for_tenant
from tenants.access import Request, needs
from tenants.models import Role

LOOKS = {
    "failed": Look("Failed", "bad", "failed"),
    "warning": Look("Warning", "waiting", "alert"),
    "ok": Look("Fine", "good", "done"),
    "idle": Look("Idle", "neutral", "info"),
}
LABELS = {"keep_awake": "keeping awake", probes.BRAIN: "model"}
WORST_FIRST = {"failed": 0, "warning": 1}


@needs(Role.VIEWER, Role.OWNER)
def health(request: Request) -> HttpResponse:
    if request.method == "POST":
        probes.probe(request.actor)
        messages.success(request, "Checked the connections.")
        return redirect(request.path)
    status = status_for_tenant()
    findings = sorted(status.components.values(), key=lambda finding: WORST_FIRST.get(finding.state, 2))
    rows = [(LABELS.get(each.name, each.name), LOOKS[each.state], each.detail, _linked(each.fix)) for each in findings]
    return render(request, "settings/health.html", {"health": status, "rows": rows})


def _linked(fix: str) -> str:
    """A fix is written for the terminal too, so it names a page by its path."""
    return re.sub(r"(?<!\S)/settings/(\w+)/", lambda page: f"[Settings › {page[1].capitalize()}]({page[0]})", fix)
