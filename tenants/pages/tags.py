"""The template tags that know of tenants. Every template has them without `{% load %}`."""

from urllib.parse import quote

from django import template
from django.template import Context
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from foundation.components import notice
from foundation.forms import Form
from foundation.values import in_words
from tenants import switching, vault
from tenants.access import Request
from tenants.pages import once

register = template.Library()


@register.simple_tag(takes_context=True)
def way_back(context: Context, page: str) -> str:
    """A link from a sample night to that page of the user's own tenant, if they still have one."""
    return in_own_tenant(context["request"], reverse(page))


@register.simple_tag
def in_own_tenant(request: Request, path: str) -> str:
    own = (member.tenant.slug for member in request.memberships if not member.tenant.is_sample)
    return next((f"{quote(path)}?tenant={quote(slug)}" for slug in own), reverse("account"))


@register.simple_tag
def count_lost_secrets() -> int:
    return len(vault.unreadable())


@register.inclusion_tag("people/once.html", takes_context=True)
def shown_once(context: Context) -> dict[str, str]:
    """The secret that `redirect_showing_once` sent to this page."""
    return once.take(context["request"])


@register.simple_tag(takes_context=True)
def csrf_token(context: Context) -> SafeString:
    """Replaces Django's tag, so that every form also names the tenant that it is for."""
    hidden = [("csrfmiddlewaretoken", context.get("csrf_token", ""))]
    if actor := getattr(context.get("request"), "actor", None):
        hidden.append((switching.FORM_FIELD, actor.tenant.pk))
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', hidden)


@register.simple_block_tag(takes_context=True)
def fields(context: Context, content: str, form: Form) -> SafeString:
    """Goes around a form's fields. Adds the CSRF token, and shows any error that none of the fields showed."""
    unshown = [(at, text) for at, text in form.errors.items() if not _is_shown(form, at, content)]
    alerts = (
        (notice(f"{in_words(at)}: {text}" if at and not text.endswith(".") else text, "bad"),) for at, text in unshown
    )
    token = csrf_token(context)
    return format_html("{}{}{}", token, format_html_join("", '<div role="alert">{}</div>', alerts), content)


def _is_shown(form: Form, at: str, content: str) -> bool:
    parts = at.split(".")
    names = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return any(f'id="{form.prefix}-{name}-error"' in content for name in names)
