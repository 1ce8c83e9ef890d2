"""Showing a new secret once, on the page that a POST redirects to.

The secret waits in the browser, sealed with a key of its own that waits in the session. Neither half tells anything,
and showing it destroys the key.
"""

import json
from contextlib import suppress

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

COOKIE = "shown_once"
WAITS_SEC = 300


def redirect_showing_once(request: HttpRequest, page: str, *, title: str, value: str, help: str) -> HttpResponse:
    """`page` is the name of a URL whose template has `{% shown_once %}`, as every page of Settings does."""
    from cryptography.fernet import Fernet

    response, key = redirect(page), Fernet.generate_key()
    path = response["Location"]
    request.session[f"{COOKIE} {path}"] = key.decode()
    sealed = Fernet(key).encrypt(json.dumps({"title": title, "value": value, "help": help}).encode()).decode()
    response.set_cookie(
        COOKIE, sealed, WAITS_SEC, path=path, secure=settings.SESSION_COOKIE_SECURE, httponly=True, samesite="Lax"
    )
    return response


def take(request: HttpRequest) -> dict[str, str]:
    """What waits to be shown on this page, if anything."""
    if COOKIE not in request.COOKIES or not (key := request.session.pop(f"{COOKIE} {request.path}", None)):
        return {}
    from cryptography.fernet import Fernet, InvalidToken

    with suppress(InvalidToken, ValueError):
        return dict(json.loads(Fernet(key).decrypt(request.COOKIES[COOKIE], WAITS_SEC)))
    return {}
