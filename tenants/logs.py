import logging

from django.conf import settings
from django_scopes import get_scope

from foundation.guardrails import Policy, mask


class MaskingFormatter(logging.Formatter):
    """Keeps secrets out of the log, tracebacks included."""

    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record), _loaded_policy() or Policy(secrets=settings.INSTANCE_SECRETS))[0]


def _loaded_policy() -> Policy | None:
    """The tenant's policy is used only if already loaded: the error being logged may be the database's."""
    if get_scope().get("tenant") is None:
        return None
    from tenants import vault  # logging is set up before the models can be imported

    return vault.loaded_policy()
