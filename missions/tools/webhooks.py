"""Signed requests to an owner's registered endpoints."""

import json
import string
from typing import Any, ClassVar

from django.utils import timezone

from foundation.db import return_connection
from missions.tools.registry import (
    Context,
    Effect,
    OutcomeUnknown,
    Preview,
    Result,
    Tool,
    ToolError,
    as_tool_errors,
    register,
)
from tenants import vault
from tenants.addresses import AddressRefused
from tenants.connectors import signing_key
from tenants.models import Connector

TIMEOUT_SEC = 30
MAX_ANSWER_BYTES = 64 * 1024


class ConnectorTool(Tool):
    effect = Effect.EXTERNAL
    reaches_outside = True
    names_its_sources = True
    target_field = "connector"
    connector_kind: ClassVar[Connector.Kind]

    connector: str

    @classmethod
    def offered(cls, context: Context) -> bool:
        return bool(context.connector_names(cls.connector_kind))

    @classmethod
    def description(cls, context: Context) -> str:
        return f"{super().description(context)} Connectors: {', '.join(context.connector_names(cls.connector_kind))}."

    @classmethod
    def rule_target(cls, typed: str, context: Context) -> str:
        return context.connector(cls.connector_kind, typed).name

    def target(self) -> str:
        return self.connector.strip().lower()

    def check(self, context: Context) -> None:
        self.find(context)

    def find(self, context: Context) -> Connector:
        return context.connector(self.connector_kind, self.connector)


@register
class CallWebhook(ConnectorTool):
    """Send a JSON payload to a registered webhook."""

    name = "call_webhook"
    connector_kind = Connector.Kind.WEBHOOK

    payload: dict[str, Any]

    def title(self) -> str:
        return f"Send to the webhook {self.connector}"

    def preview(self, context: Context) -> Preview:
        # Bound to the connector itself: one made later under the same name may lead elsewhere.
        return Preview("json", json.dumps(self.payload, indent=2, ensure_ascii=False), self.find(context).id)

    def own_source(self) -> str:
        """It is the owner's endpoint, and all that its words could get sent goes back to itself."""
        return f"the webhook {self.target()}"

    def run(self, context: Context) -> Result:
        status, answer = post_signed(self.find(context), self.payload, context)
        text = f"The webhook answered {status}. {answer}".strip()
        # A bare acknowledgement can't carry instructions, so it doesn't taint the mission.
        plain = "".join(filter(str.isalnum, answer)).lower() in ("", "ok", "oktrue", "accepted", "statusok")
        return Result(text, failed=not 200 <= status < 300, outside="" if plain else self.own_source())


def post_signed(connector: Connector, payload: dict[str, Any], context: Context) -> tuple[int, str]:
    """POST once, as Standard Webhooks, and return the status and the answer. Redirects are not followed."""
    import httpx2
    from standardwebhooks import Webhook

    from tenants import outbound

    with as_tool_errors():  # a payment must learn that nothing was sent
        secret = vault.reveal(connector.secret_name)
    body, now = json.dumps(payload), timezone.now()
    headers = {
        "content-type": "application/json",
        "idempotency-key": context.action_id,
        "webhook-id": context.action_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(signing_key(secret)).sign(context.action_id, now, body),
    }
    return_connection()
    with outbound.attempt(TIMEOUT_SEC, context.cancelled) as attempt, outbound.client(connector.allowed_host) as client:
        try:
            with client.stream("POST", connector.url, content=body, headers=headers) as response:
                answer, more = outbound.read_at_most(response, MAX_ANSWER_BYTES)
        except (httpx2.HTTPError, outbound.Cancelled, AddressRefused) as error:
            cause = outbound.cause(error)
            if attempt.sent:
                raise OutcomeUnknown(f"The request was sent, but no answer came. {cause}") from None
            raise ToolError(f"Nothing was sent to {connector.name}. {cause}") from None
    if response.status_code in outbound.GATEWAY_GAVE_UP:
        raise OutcomeUnknown(f"A gateway answered {response.status_code}, so the request may have got through.")
    text = answer.decode(errors="replace")
    if more:
        # Back to the end of a word, as half a secret would not be recognised.
        start = text[:-200] + text[-200:].rstrip(string.ascii_letters + string.digits + "_-+/=.")
        text = f"{start}\n[Cut: only the first {MAX_ANSWER_BYTES // 1024} KB of the answer were read.]"
    return response.status_code, text
