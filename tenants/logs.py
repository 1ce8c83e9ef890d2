import logging

from django.conf import settings
from django_scopes import get_scope

from tenants.guardrails import Policy, mask


class MaskingFormatter(logging.Formatter):
    """Keeps secrets out of the log, tracebacks included."""

    def format(self, record: logging.LogRecord) -> str:
        # The tenant's policy is used only if already loaded: the error being logged may be the database's.
        loaded = getattr(get_scope().get("tenant"), "_policy", None)
        return mask(super().format(record), loaded or Policy(secrets=settings.INSTANCE_SECRETS))[0]
