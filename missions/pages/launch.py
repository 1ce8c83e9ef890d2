"""The launch form."""

import hashlib
import json
import secrets
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from foundation.errors import Invalid, NotFound
from foundation.event_kinds import EventKind
from foundation.forms import Form
from foundation.money import from_usd
from foundation.values import SchemaT, parse
from journal.models import Event
from missions.brain.choice import current_brain
from missions.config import AutonomyConfig, Grant, Level
from missions.gate.gate import LEVEL_NAMES, UNASKED
from missions.models import Mission, Workspace
from missions.models.queries import get_mission
from missions.pages import checks, grants, schema_fields
from missions.services import files, remedies
from missions.services.examples import examples
from missions.services.launch import MAX_ATTACHMENTS, Attachment, NewMission, launch
from missions.tools.registry import Effect
from missions.workspace import sandbox
from tenants.access import Request, needs
from tenants.models import Connector, Role
from tenants.notifications.models import Channel

PRESETS = {
    "overnight": ("Overnight", {"level": "full_auto", "max_steps": 12, "economy": "true", checks.UNTIL: ""}),
    "tests": (
        "Until the tests pass",
        {"level": "full_auto", "max_steps": 25, "economy": "false", checks.UNTIL: "pytest"},
    ),
    "ask": ("Ask me first", {"level": "suggest", "max_steps": 3, "economy": "false", checks.UNTIL: ""}),
}
# A preset replaces only these, and never a command that was typed.
SUGGESTED_COMMANDS = {values[checks.UNTIL] for _, values in PRESETS.values()}
LEVELS = {
    Level.SUGGEST: "Reads by itself. Asks before every change.",
    Level.AUTO_EDIT: "Changes its own files. Asks before commands and the web.",
    Level.FULL_AUTO: "Also runs sandboxed commands and reads the web.",
}
EFFECTS = {
    Effect.WRITE: "changing a file",
    Effect.EXECUTE: "running a command",
    Effect.FETCH: "reading the web",
    Effect.EXTERNAL: "acting on an outside service",
    Effect.PAYMENT: "any payment",
}
# Every other field of the schema is folded away under "More settings". A label is needed only to reword its name.
PLACED_BY_HAND = (
    "text",
    "start",
    "level",
    "max_steps",
    "budget_usd",
    "economy",
    "verification_hooks",
    "rules",
    "deliver_to",
)
LABELS = {
    "enabled": "Plan its own goals",
    "max_iterations": "Model calls for each goal",
    "max_hours": "Hours",
    "clear_context": "Start each pass afresh",
    "doom_loop_threshold": "Loop threshold",
    "auto_escalate": "Escalate by itself",
    "observe": "Send traces",
    "snapshot": "Keep a restore point",
    "sandbox": "Allow commands, in the sandbox",
    "sandbox.timeout_sec": "Seconds for each command",
    "sandbox.memory_mb": "Memory for each command, in MB",
    "sandbox.packages": "Let commands install packages",
    "workspace": "Lasting workspace",
    "approval_hours": "Hours until an approval expires",
    "offline": "Offline brain",
}
# Where the schema's description is written for a programmer, or only repeats the label.
HELP = {
    "max_iterations": "A goal that needs more fails.",
    "mode": "Caller: a plain reply ends a goal. Iterative, the default at Full auto: it goes on until it reports done.",
    "workspace": "Give a name, and the files are kept for the next mission that names it.",
    "approval_hours": "Empty: a card waits as long as it takes.",
    "snapshot": "Of the whole workspace, from before the run.",
    "sandbox:on": "Off: no commands at all.",
}


@needs(Role.OPERATOR)
def launch_page(request: Request) -> HttpResponse:
    earlier = get_mission(again) if (again := request.GET.get("again")) else None
    form = Form(request, initial(request, earlier))
    carried = _attached_to(earlier) if earlier else []
    if submit(form, NewMission, partial(_launch, request, form, earlier, carried)):
        url = reverse("mission", args=[form.result.id])
        return HttpResponseClientRedirect(url) if request.htmx else redirect(url)
    context = form_context(form) | {"carried": carried, "examples": examples}
    return form.render("launch/form.html" if request.htmx else "launch/launch.html", context)


def submit(form: Form, schema: type[SchemaT], service: Callable[[SchemaT], object], **given: Any) -> bool:
    """`Form.submit`, for a form that holds a mission's settings."""
    if not form.posted or "more" in form.typed:
        _change_form(form)
        return False
    given |= schema_fields.switched_off(form.typed) | {"verification_hooks": [*checks.typed_hooks(form).values()]}
    taken = form.submit(schema, service, rules=[*grants.typed_rules(form).values()], **given)
    checks.point_at_rows(form)
    grants.point_at_rows(form)
    return taken


def _change_form(form: Form) -> None:
    """Without JavaScript, a button that adds or removes a row, or chooses a preset, sends the whole form."""
    match form.typed.get("more", "").split():
        case ["preset", key] if key in PRESETS:
            own_command = form.values.get(checks.UNTIL, "") not in SUGGESTED_COMMANDS
            form.values |= PRESETS[key][1] | ({checks.UNTIL: form.values[checks.UNTIL]} if own_command else {})
        case ["add", "rule"]:
            form.values |= grants.new_row()
        case ["add", kind] if kind in checks.KINDS:
            form.values |= checks.new_row(kind)
        case ["remove", row]:
            form.values.pop(f"{row}-kind", None)


def form_context(form: Form) -> dict[str, Any]:
    """What launch/form.html needs."""
    folded = _settings()
    context = {
        "presets": [(key, name, json.dumps(values), _is_on(form, values)) for key, (name, values) in PRESETS.items()],
        "levels": [(level, LEVEL_NAMES[level], about) for level, about in LEVELS.items()],
        "settings": folded,
        "settings_in_error": any(form.error_at(field.name) for field in folded),
        "checks": checks.rows_of(form),
        "rules": grants.rows_of(form),
        "channels": _channels(form),
        "workspaces": Workspace.objects.exclude(name="").order_by("name").values_list("name", flat=True)[:200],
    }
    return context | _outlook(form.values)


@needs(Role.OPERATOR)
def outlook(request: Request) -> HttpResponse:
    return render(request, "launch/outlook.html", _outlook(request.GET.dict()))


@needs(Role.OPERATOR)
def new_check(request: Request) -> HttpResponse:
    if (kind := request.GET.get("kind", "file")) not in checks.KINDS:
        raise NotFound("There is no such kind of check.")
    form = Form(request, checks.new_row(kind), posted=False)
    return form.render("launch/checks.html", {"checks": checks.rows_of(form)})


@needs(Role.OPERATOR)
def new_rule(request: Request) -> HttpResponse:
    form = Form(request, grants.new_row(), posted=False)
    return form.render("launch/rules.html", {"rules": grants.rows_of(form)})


def _channels(form: Form) -> list[tuple[str, str]]:
    """One that has been removed stays on offer, so that the form refuses it by name and does not drop it."""
    names = {*Channel.objects.values_list("name", flat=True), form.values.get("deliver_to") or ""} - {""}
    return [("", "No channel"), *((name, name) for name in sorted(names))]


def quick_form(request: Request) -> dict[str, Any]:
    """For a box on another page that launches with the first preset."""
    values = PRESETS["overnight"][1] | {"key": secrets.token_hex(16)}
    return {"form": Form(request, posted=False), "hidden": values, **_outlook(values)}


@cache
def _settings() -> list[schema_fields.SchemaField]:
    fields = schema_fields.fields_of(NewMission, LABELS, PLACED_BY_HAND)
    return [replace(field, help=HELP.get(field.name, field.help)) for field in fields]


def _is_on(form: Form, preset: dict[str, object]) -> bool:
    return all(
        str(form.values.get(name, "")).lower() == str(value) for name, value in preset.items() if name != checks.UNTIL
    )


def initial(request: Request, earlier: Mission | None) -> dict[str, Any]:
    values = schema_fields.flattened(AutonomyConfig().model_dump(mode="json")) | {"key": secrets.token_hex(16)}
    if request.method == "GET" and (wanted := request.GET.get("example")):
        for example in (each for each in examples() if each.key == wanted):
            preset = PRESETS.get(request.GET.get("preset", ""), PRESETS[example.preset])[1]
            hooks = checks.as_values(example.settings.get("verification_hooks", []))
            rules = grants.as_values(map(Grant.model_validate, example.settings.get("rules", [])))
            return values | preset | example.settings | hooks | rules | {"text": example.text}
    if earlier is None:
        values |= PRESETS.get(request.GET.get("preset", ""), PRESETS["overnight"])[1]
        return values | {name: request.GET[name] for name in ("text", "workspace") if name in request.GET}
    return values | values_of(request, earlier.config) | {"text": earlier.text, "carry": True}


def values_of(request: Request, config: AutonomyConfig) -> dict[str, Any]:
    """Saved settings, as the form's fields."""
    settings = config.model_dump(mode="json")
    hooks = checks.as_values(settings["verification_hooks"]) if request.method != "POST" else {}
    rules = grants.as_values(config.rules) if request.method != "POST" else {}
    return schema_fields.flattened(settings) | hooks | rules


def _attached_to(mission: Mission) -> list[str]:
    """A lasting workspace still has them."""
    if mission.workspace.name:
        return []
    events = Event.objects.filter(mission_id=mission.id, kind=EventKind.FILE_ATTACHED).order_by("seq")[:MAX_ATTACHMENTS]
    return list(filter(mission.workspace.folder.is_file, dict.fromkeys(event.data["path"] for event in events)))


def uploaded(request: Request) -> list[Attachment]:
    uploads = request.FILES.getlist("files")
    return [Attachment(each.name or "", files.whole(each.chunks(), each.size or 0)) for each in uploads]


def request_key(form: Form, new: AutonomyConfig) -> str:
    """The same form sent twice launches once. Sent again with other content, it is another mission."""
    uploads = form.request.FILES.getlist("files")
    sent = (form.values["key"], new.model_dump_json(), [(each.name, each.size) for each in uploads])
    return hashlib.sha256(repr(sent).encode()).hexdigest()


def _launch(request: Request, form: Form, earlier: Mission | None, carried: list[str], new: NewMission) -> Mission:
    attachments = uploaded(request)
    with ExitStack() as opened:
        if earlier and form.typed.get("carry") == "true":
            for path in (path for path in carried if path not in {each.path for each in attachments}):
                with files.refusing():
                    file = opened.enter_context(earlier.workspace.folder.open(path))
                attachments.append(Attachment(path, iter(partial(file.read, 2**20), b"")))
        return launch(request.actor, new, attachments, idempotency_key=request_key(form, new))


def _outlook(values: dict[str, Any]) -> dict[str, Any]:
    """What a mission with these settings may do, what it will ask, and what this installation lacks."""
    found: dict[str, Any] = {
        "no_sandbox": sandbox.unavailable_reason(),
        "no_search": not Connector.objects.filter(kind=Connector.Kind.SEARCH).exists(),
        "wants_economy": str(values.get("economy")).lower() == "true",
        "wants_offline": values.get("offline") == "true",
    }
    with suppress(Invalid):
        name = parse(AutonomyConfig, {"workspace": values.get("workspace") or None}).workspace
        found["new_workspace"] = name if name and not Workspace.objects.filter(name=name).exists() else ""
    with suppress(Invalid):
        config = parse(
            AutonomyConfig, {name: values[name] for name in ("level", "max_steps", "budget_usd") if values.get(name)}
        )
        asks = [words for effect, words in EFFECTS.items() if effect not in UNASKED[config.level]]
        found |= {
            "config": config,
            "budget": from_usd(config.budget_usd),
            "asks": f"{', '.join(asks[:-1])} or {asks[-1]}",
        }
    try:
        found["brain"] = brain = current_brain()
        brain.price()
        found["no_budget"] = remedies.spent_budget(brain)
        found["economy_saves"] = round(brain.economy_saves * 100)
    except Invalid as error:
        found["brain_problem"] = str(error)
    return found
