"""Settings: notifications."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from foundation.forms import Form
from tenants.access import Request, needs
from tenants.models import Role
from tenants.notifications import attachments, channels, links, quiet, services
from tenants.notifications.models import Channel

MESSAGES_SHOWN = 15


@needs(Role.OWNER)
def page(request: Request) -> HttpResponse:
    actor, is_quiet_form = request.actor, "start" in request.POST
    form = Form(request, {"alerts": True, "morning_report": True}, posted=not is_quiet_form)
    if form.submit(channels.NewChannel, partial(channels.add_channel, actor)):
        messages.success(request, f"Added {form.result.name}. Send it a test.")
        return redirect("channels")
    times = {name: f"{at:%H:%M}" for name, at in quiet.read() if at}
    quiet_form = Form(request, times, posted=is_quiet_form, prefix="quiet")
    if quiet_form.submit(quiet.Quiet, partial(quiet.change, actor)):
        messages.success(request, "Saved.")
        return redirect("channels")
    kinds = {kind.value: kind.label for kind in Channel.Kind if kind != Channel.Kind.APPRISE or actor.is_administrator}
    chosen = request.POST.get("kind") or request.GET.get("add", "")
    chosen = chosen if chosen in kinds else Channel.Kind.SLACK.value
    users = {name: names for source in channels.user_sources for name, names in source().items()}
    shown = {
        "form": form,
        "quiet_form": quiet_form,
        "channels": [(each, users.get(each.name), _file_help(each.kind)) for each in Channel.objects.order_by("name")],
        "kinds": kinds,
        "chosen": chosen,
        "file_help": _file_help(chosen),
        "no_smtp": "" if services.can_send_mail() else services.NO_SMTP,
        "loopback": links.base_url() if links.is_loopback(links.base_url()) else "",
        "notices": channels.history().order_by("-pk")[:MESSAGES_SHOWN],
    }
    return (quiet_form if is_quiet_form else form).render("settings/notifications.html", shown)


def _file_help(kind: str) -> str:
    """Nothing, if the service takes no files."""
    if not (room := services.SERVICES[kind].file_bytes):
        return ""
    return (
        f"With a result and the morning report: up to {attachments.MAX_FILES} files and {room // 10**6} MB a message. "
        "Files aren’t masked, so one that holds a secret is withheld."
    )


@needs(Role.OWNER)
@require_POST
def test(request: Request, channel_id: str) -> HttpResponse:
    form = Form(request)
    form.attempt(partial(channels.try_channel, request.actor, channel_id))
    if why := form.result or " ".join(form.errors.values()):
        messages.error(request, f"Not sent. {why}")
    else:
        messages.success(request, "Sent. It should arrive in a moment.")
    return redirect("channels")


@needs(Role.OWNER)
@require_POST
def change(request: Request, channel_id: str) -> HttpResponse:
    form = Form(request)
    if form.submit(channels.ChannelChange, partial(channels.change_channel, request.actor, channel_id)):
        messages.success(request, "Saved.")
    form.flash_errors()
    return redirect("channels")


@needs(Role.OWNER)
@require_POST
def remove(request: Request, channel_id: str) -> HttpResponse:
    channels.remove_channel(request.actor, channel_id)
    messages.success(request, "Removed.")
    return redirect("channels")
