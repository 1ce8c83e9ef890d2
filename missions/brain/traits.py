"""What is known about a model and its server, beyond its settings."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict

from foundation.db import write
from missions.brain.messages import Server
from missions.brain.models import KnownModel
from tenants.prepared import prepared


class Traits(BaseModel):
    model_config = ConfigDict(frozen=True)

    server: Server = ""
    rejected: frozenset[str] = frozenset()  # the parts of a request that the server refuses
    most_output_tokens: int | None = None
    context_tokens: int | None = None
    vision: bool | None = None
    reports_usage: bool | None = None
    context_read_at: datetime | None = None
    # The server's own price list: dollars for a million input tokens, and for a million output tokens.
    usd_per_mtok: tuple[Decimal, Decimal] | None = None
    # "trial" asks for tool calls as JSON, and goes back to "native" unless that gives a call.
    calls: Literal["", "native", "trial", "json"] = ""
    missed_calls: int = 0  # native calls that failed, in a row
    lost_calls: int = 0  # requests in a row that were sent and never answered, and so charged as estimates

    def but(self, **changes: Any) -> "Traits":
        return self.model_copy(update=changes)


def known_models(api_url: str) -> dict[str, Traits]:
    return {row.model: Traits.model_validate(row.traits) for row in _known_at(api_url)}


@prepared
def _known_at(api_url: str) -> QuerySet[KnownModel]:
    return KnownModel.objects.filter(api_url=api_url)


def store(api_url: str, model: str, change: Callable[[Traits], Traits]) -> Traits:
    """Change the traits as they are stored now, so that what another worker learned meanwhile stays."""
    with write():
        row, _ = KnownModel.objects.select_for_update().get_or_create(
            api_url=api_url, model=model, defaults={"traits": {}}
        )
        traits = change(Traits.model_validate(row.traits))
        row.traits = traits.model_dump(mode="json")
        row.save()
    return traits
