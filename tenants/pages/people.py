"""Members, invitations, tokens and a person's own account."""

from functools import partial

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from foundation.errors import NotFound
from foundation.forms import Form
from tenants import invitations
from tenants.access import Request, needs
from tenants.accounts import NewUser
from tenants.members import RoleChange, change_role, remove_member
from tenants.models import Member, Role
from tenants.notifications import links
from tenants.pages.accounts import reset
from tenants.pages.once import redirect_showing_once
from tenants.passwords import PasswordChange, change_password, start_session
from tenants.tokens import NewToken, create_token, revoke_token, tokens_of

TOKEN_LIVES = [(7, "7 days"), (30, "30 days"), (90, "90 days"), (365, "A year"), ("", "Never")]


def full_link(request: HttpRequest, to: str) -> str:
    """With no public address set, the one in the owner's browser is likelier to reach another person."""
    base = links.base_url()
    return request.build_absolute_uri(to) if links.is_loopback(base) else f"{base}{to}"


def show_invitation(request: HttpRequest, page: str, to: str, whom: str) -> HttpResponse:
    title, lasts = f"Send this link to {whom}", "It works for one person, for seven days."
    return redirect_showing_once(request, page, title=title, value=full_link(request, to), help=lasts)


def _back(form: Form, to: str, done: str) -> HttpResponse:
    """The answer to a button in a list, which has no field at which to show a refusal."""
    if form.errors:
        form.flash_errors()
    else:
        messages.success(form.request, done)
    return redirect(to)


@needs(Role.VIEWER, Role.OWNER)
def members(request: Request) -> HttpResponse:
    form = Form(request, {"role": Role.OPERATOR})
    if form.submit(invitations.NewInvitation, partial(invitations.invite, request.actor)):
        return show_invitation(request, "members", form.result, "the person you are inviting")
    context = {
        "members": Member.objects.select_related("user").order_by("user__username"),
        "invitations": invitations.open_invitations() if request.actor.is_owner else [],
        "roles": Role.choices,
    }
    return form.render("people/members.html", context)


@needs(Role.OWNER)
@require_POST
def member(request: Request, member_id: int) -> HttpResponse:
    form = Form(request)
    if "remove" in request.POST:
        form.attempt(lambda: remove_member(request.actor, member_id))
        return _back(form, reverse("members"), "Removed, with their tokens and invitations.")
    form.submit(RoleChange, partial(change_role, request.actor, member_id))
    return _back(form, reverse("members"), "Saved.")


@needs(Role.VIEWER)
@require_POST
def leave(request: Request) -> HttpResponse:
    form, actor = Form(request), request.actor
    if actor.member:
        form.attempt(partial(remove_member, actor, actor.member.pk))
    return _back(form, reverse("account"), f"You have left {actor.tenant.slug}.")


@needs(Role.OWNER)
@require_POST
def revoke_invitation(request: Request, invitation_id: str) -> HttpResponse:
    invitations.revoke_invitation(request.actor, invitation_id)
    messages.success(request, "Revoked. The link no longer works.")
    return redirect("members")


@needs(Role.VIEWER)
def tokens(request: Request) -> HttpResponse:
    form = Form(request, {"role": Role.VIEWER, "days": 90})
    if form.submit(NewToken, partial(create_token, request.actor)):
        usage = "Send it as: Authorization: Bearer TOKEN"
        return redirect_showing_once(request, "tokens", title="Your new token", value=form.result, help=usage)
    context = {
        "tokens": tokens_of(request.actor),
        "roles": [(role, role.label) for role in Role if request.actor.role.covers(role)],
        "lives": TOKEN_LIVES,
        "now": timezone.now(),
    }
    return form.render("people/tokens.html", context)


@needs(Role.VIEWER)
@require_POST
def revoke(request: Request, token_id: str) -> HttpResponse:
    revoke_token(request.actor, token_id)
    messages.success(request, "Revoked. The token no longer works.")
    return redirect("tokens")


@needs(Role.VIEWER, tenant=False)
def account(request: Request) -> HttpResponse:
    form = Form(request)
    if form.submit(PasswordChange, partial(change_password, request)):
        return _back(form, request.path, "Changed. You are signed out everywhere else.")
    return form.render("people/account.html")


@needs("anyone")
def join(request: Request, code: str) -> HttpResponse:
    """Opening the link changes nothing, so a chat program's preview can't use it up."""
    form, user = Form(request), request.user
    try:
        invitation = invitations.find_invitation(code)
        inside = redirect(reverse("today", query={"tenant": invitation.tenant.slug}))
        if isinstance(user, User):
            if form.posted and form.attempt(lambda: invitations.accept(code, user)):
                return inside
        elif form.submit(NewUser, partial(invitations.accept_as_new_user, code)):
            return start_session(request, inside, form.result)
    except NotFound as error:
        return render(request, "people/invite.html", {"gone": error}, status=404)
    return form.render("people/invite.html", {"invitation": invitation})


urlpatterns = [
    path("account/", account, name="account"),
    path("account/leave/", leave, name="account-leave"),
    path("invite/<str:code>/", join, name="invitation"),
    path("reset/<str:code>/", reset, name="password-reset"),
    path("settings/members/", members, name="members"),
    path("settings/members/<int:member_id>/", member, name="member"),
    path("settings/invitations/<str:invitation_id>/revoke/", revoke_invitation, name="invitation-revoke"),
    path("settings/tokens/", tokens, name="tokens"),
    path("settings/tokens/<str:token_id>/revoke/", revoke, name="token-revoke"),
]
