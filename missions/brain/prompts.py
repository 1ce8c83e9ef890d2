"""Prompts are plain-text templates in templates/prompts."""

from functools import cache
from typing import Any

from django.conf import settings
from django.template import Context, Engine

from foundation.guardrails import mask
from missions.brain.parts import ChatMessage, said
from tenants import vault


@cache
def _engine() -> Engine:
    return Engine(dirs=[str(settings.ASSETS / "templates" / "prompts")], autoescape=False)


def render(name: str, **values: Any) -> str:
    text = _engine().get_template(f"{name}.txt").render(Context(values, autoescape=False, use_l10n=False))
    return mask(text.strip(), vault.policy())[0]


def outside(text: str, source: str) -> str:
    """The text, marked as outside content if it has a source."""
    return render("outside", source=source, text=text.replace("</outside", "<\\/outside")) if source else text


def system(text: str) -> ChatMessage:
    return said("system", text)


def user(text: str) -> ChatMessage:
    return said("user", text)


def shorten(text: str, limit: int, advice: str = "") -> str:
    """The start and the end of a text, in about `limit` bytes."""
    if len(text) * 4 <= limit or len(encoded := text.encode()) <= limit:
        return text
    head, tail = encoded[: limit * 2 // 3].decode(errors="ignore"), encoded[-(limit // 3) :].decode(errors="ignore")
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out.{advice}]\n{tail}"
