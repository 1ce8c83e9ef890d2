"""The settings page on which an owner chooses, tests and saves the tenant's model."""

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRedirect

from foundation.errors import Invalid, Refused
from foundation.forms import Form
from missions.brain import watched_checkup
from missions.brain.checkup import check_brain
from missions.brain.choice import KEY_NAME, current_brain, draft_brain, environment_brain, own_provider, set_brain
from missions.brain.listing import list_models, require_price
from missions.brain.messages import BrainFailure
from missions.brain.presets import PRESETS, preset_of
from missions.brain.prices import rates
from missions.brain.provider import Brain
from missions.brain.settings import BrainProvider
from tenants import vault
from tenants.access import Request, needs
from tenants.models import Role

TOOL_CALLS = [("auto", "Automatic"), ("native", "Native"), ("json", "As JSON")]
PROTOCOLS = [("auto", "Automatic"), ("chat", "Chat completions"), ("responses", "Responses"), ("messages", "Messages")]
EFFORTS = [("", "Automatic"), ("none", "None"), ("low", "Low"), ("medium", "Medium"), ("high", "High")]
VISIONS = [("", "Automatic"), ("true", "Yes"), ("false", "No")]
_ADVANCED = ("context_tokens", "max_", "escalation_", "tool_calls", "protocol", "vision", "cache_")


@needs(Role.OWNER)
def model(request: Request) -> HttpResponse:
    saved = own_provider()
    chosen = request.GET.get("preset", "")
    if chosen not in PRESETS:
        chosen = preset_of(saved) if saved or _instance_model() else "openai"
    is_saved = saved is not None and chosen == preset_of(saved)
    form = Form(request, _as_typed(saved) if saved and is_saved else PRESETS[chosen].settings)
    # A button's name says what to do. The price note is asked for by no button, so it goes first.
    action = request.GET.get("show") or form.typed.get("action", "save")
    shown: dict[str, Any] = {}
    if form.posted and chosen == "instance":
        form.attempt(lambda: _with_instance(request, action, shown))
    elif form.posted:
        unnamed = action in ("list", "prices") and not form.typed.get("model", "").strip()
        given = {"kind": PRESETS[chosen].settings["kind"]} | ({"model": "any"} if unnamed else {})
        if form.typed.get("forget_key") == "true" and not form.typed.get("api_key"):
            given["api_key"] = ""
        form.submit(BrainProvider, lambda provider: _with_own(request, provider, action, shown), **given)
    elif is_saved:
        with suppress(Refused):
            shown |= _published_rates(brain := current_brain())
            form.values["allow_private"] = bool(brain.allowed_host)
    if form.posted and action == "save" and not form.errors:
        messages.success(request, "Saved. Missions use this from their next step.")
        return HttpResponseClientRedirect(request.path) if request.htmx else redirect(request.path)
    if action == "prices":  # half a form is no mistake yet
        form.errors, form.status = {}, 200
    if action == "list":  # only its own part of the page is replaced, so that typing can go on
        shown["list_problem"], form.errors = " ".join(form.errors.values()), {}
    if "test" not in shown and (running := watched_checkup.running(request.actor)):
        shown["test"] = running
    is_hosted = PRESETS[chosen].settings.get("base_url", "").startswith("https:")
    shown["may_be_private"] = not is_hosted or form.posted
    return form.render(
        "settings/model.html",
        shown
        | {
            "presets": PRESETS,
            "chosen": chosen,
            "preset": PRESETS[chosen],
            "saved": saved,
            "instance_model": _instance_model(),
            "has_key": is_saved and vault.holds(KEY_NAME),
            "tool_calls": TOOL_CALLS,
            "protocols": PROTOCOLS,
            "efforts": EFFORTS,
            "visions": VISIONS,
            "unfolded": any(name.startswith(_ADVANCED) for name in form.errors) or form.values.get("escalation_model"),
        },
    )


@needs(Role.OWNER)
def watch_test(request: Request, test_id: str) -> HttpResponse:
    if request.method == "POST":
        watched_checkup.cancel(request.actor, test_id)
    test, checkup = watched_checkup.look_at(request.actor, test_id)
    return render(request, "settings/checkup.html", {"test": test, "checkup": checkup})


def _as_typed(saved: BrainProvider) -> dict[str, Any]:
    return saved.model_dump(mode="json", exclude_none=True) | {"vision": str(saved.vision).lower()}


def _test(request: Request, brain: Brain) -> dict[str, Any]:
    """Without JavaScript nothing could follow it, so the page waits for the result."""
    if request.htmx:
        return {"test": watched_checkup.start(request.actor, brain)}
    return {"checkup": check_brain(request.actor, brain)}


def _instance_model() -> str:
    with suppress(Refused):
        brain = environment_brain()
        return "" if brain.offline else brain.model
    return ""


def _with_instance(request: Request, action: str, shown: dict[str, Any]) -> None:
    if action == "test":
        shown |= _test(request, environment_brain())
    elif action == "save":
        set_brain(request.actor, None)


def _with_own(request: Request, provider: BrainProvider, action: str, shown: dict[str, Any]) -> None:
    allow_private = request.POST.get("allow_private") == "true"
    brain = draft_brain(request.actor, provider, allow_private=allow_private)
    try:
        if action == "list" and not brain.offline:
            shown["models"] = list_models(brain)
        elif action == "save":
            require_price(brain, "input_usd_per_mtok")
    except BrainFailure as failure:
        raise Invalid(f"The models could not be listed. {failure}") from None
    if action == "test":
        shown |= _test(request, brain)
    elif action == "save":
        set_brain(request.actor, provider, allow_private=allow_private)
    shown |= _published_rates(brain)


def _published_rates(brain: Brain) -> dict[str, Any]:
    """Shown in the empty price fields. Typed in, they would replace the price list's tiers and cache rates."""
    return {
        "rates": rates(brain.published_price()),
        "stronger_rates": rates(brain.stronger().published_price()) if brain.names_stronger_model else None,
    }
