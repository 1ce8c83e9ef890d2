"""The body that /v1/docs offers for each route. One made up from a schema fills in every field, and is refused.

People send these as they are, so none starts work that repeats, or sends anything outside.
"""

from typing import Any

BODIES: dict[str, dict[str, Any]] = {
    "PATCH /v1/tenant": {"budget_usd": "20", "budget_period": "month"},
    "POST /v1/missions": {"text": "Outline a talk on rain", "level": "suggest", "max_steps": 3, "budget_usd": "0.50"},
    "PATCH /v1/missions/{mission_id}": {"budget_usd": "5"},
    "POST /v1/missions/{mission_id}/messages": {"text": "Keep it to one page."},
    "POST /v1/missions/{mission_id}/follow-up": {"text": "Add a summary at the top."},
    "PATCH /v1/missions/{mission_id}/goals/{goal_id}": {"title": "Write the outline"},
    "POST /v1/missions/{mission_id}/undo": {},
    "POST /v1/missions/{mission_id}/redo": {},
    "POST /v1/missions/{mission_id}/branch": {"name": "autonomy/rain"},
    "POST /v1/approvals/{approval_id}/decision": {"version": 1, "decision": "approve"},
    "POST /v1/rules": {"tool": "write_file", "target": "notes/", "expires_in_hours": 24},
    "POST /v1/channels": {"name": "phone", "kind": "ntfy", "topic": "yours", "alerts": False, "morning_report": False},
    "PATCH /v1/channels/{channel_id}": {"alerts": False},
    "PUT /v1/notifications/quiet-hours": {"start": "22:00", "end": "07:00"},
    "POST /v1/connectors": {"name": "crm", "kind": "webhook", "url": "https://crm.example.com/hook"},
    "PATCH /v1/connectors/{connector_id}/tools": {"tool": "search", "offered": False},
    "PUT /v1/autonomy/config": {"autonomy_enabled": False, "level": "suggest", "brain_provider": None},
    "POST /v1/workspaces": {"name": "notes"},
    "POST /v1/actions": {"action": "list_files", "arguments": {}},
    "POST /v1/schedules": {"text": "Write a brief", "repeat": "weekly", "day": "monday", "at": "07:00", "paused": True},
    "PATCH /v1/schedules/{schedule_id}": {"paused": True},
    "POST /v1/hives": {"name": "team"},
    "POST /v1/hives/{hive_id}/posts": {"text": "The outline is ready."},
    "PATCH /v1/payments/{payment_id}": {"status": "settled"},
    "POST /v1/night-shift/dismissals": {"kind": "machine.down"},
    "PUT /v1/night-shift/settings": {"hour": 7},
}


def add_to(schema: dict[str, Any]) -> None:
    for route, body in BODIES.items():
        method, path = route.split()
        schema["paths"][path][method.lower()]["requestBody"]["content"]["application/json"]["example"] = body
