"""Links with which a user chooses a new password. None is stored: each is signed over the old password's hash."""

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator as signer
from django.urls import reverse

from foundation.db import write
from foundation.errors import Invalid, NotFound
from foundation.event_kinds import EventKind
from foundation.values import Input
from tenants.access import AdministratorOnly
from tenants.accounts import Password, plain_username
from tenants.passwords import replace_password, tell_their_tenants


class Forgetful(Input):
    username: str


class NewPassword(Input):
    password: Password


def make_link(administrator: User, who: Forgetful) -> str:
    """The link's path. It opens the user's tenants to whoever holds it, so their journals tell of it."""
    if not administrator.is_superuser:
        raise AdministratorOnly
    user = User.objects.filter(username=plain_username(who.username)).first()
    if user is None:
        raise Invalid("Nobody has that name.", field="username")
    text = f"Made a link that resets the password of {user.username}"
    with write():
        tell_their_tenants(user, EventKind.MEMBER_RESET_LINK_MADE, text, f"{administrator.username} (administrator)")
    return reverse("password-reset", args=[f"{user.pk}.{signer.make_token(user)}"])


def user_of(code: str) -> User:
    user_id, _, token = code.partition(".")
    user = User.objects.filter(pk=user_id).first() if user_id.isdecimal() and len(user_id) < 10 else None
    if user is None or not signer.check_token(user, token):
        raise NotFound("It has been used or has expired, or its user has signed in since it was made.")
    return user


def use_link(code: str, new: NewPassword) -> User:
    user = user_of(code)
    replace_password(user, new.password, f"{user.username} chose a new password through a reset link", user.username)
    return user
