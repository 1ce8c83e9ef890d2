"""What an owner says about a model: `brain_provider` in the API."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from foundation.values import Choice, Grouped, Input, Key, Storable, Typed, Url, Usd

DEFAULT_URLS = {"openai-compatible": "https://api.openai.com/v1", "ollama": "http://127.0.0.1:11434"}

Kind = Literal["offline", "ollama", "openai-compatible"]
ModelName = Annotated[str, Field(max_length=200), Storable]


class BrainProvider(Input):
    kind: Annotated[Kind, BeforeValidator(lambda value: re.sub(r"[\s_]+", "-", str(value).strip().lower()))]
    base_url: Url | None = None
    protocol: Annotated[Literal["auto", "chat", "responses", "messages"], Choice] = "auto"
    model: ModelName = ""
    api_key: Key | None = Field(None, exclude=True, repr=False, json_schema_extra={"writeOnly": True})
    input_usd_per_mtok: Usd | None = None
    output_usd_per_mtok: Usd | None = None
    cache_read_usd_per_mtok: Usd | None = None
    cache_write_usd_per_mtok: Usd | None = None
    effort: Annotated[Literal["none", "low", "medium", "high"], Choice] | None = None
    vision: bool | None = None
    context_tokens: Annotated[int, Field(ge=1024, le=10_000_000), Typed, Grouped] | None = None
    max_output_tokens: Annotated[int, Field(ge=16, le=1_000_000), Typed, Grouped] | None = None
    max_concurrency: Annotated[int, Field(ge=1, le=10_000), Typed] | None = None
    escalation_model: ModelName | None = None
    escalation_input_usd_per_mtok: Usd | None = None
    escalation_output_usd_per_mtok: Usd | None = None
    tool_calls: Annotated[Literal["auto", "native", "json"], Choice] = "auto"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind != "offline":
            self.base_url = self.base_url or DEFAULT_URLS[self.kind]
            if not self.model:
                raise ValueError("Name the model to use.")
        if (self.input_usd_per_mtok is None) != (self.output_usd_per_mtok is None):
            raise ValueError("Give both the input and the output price, or neither.")
        if (self.escalation_input_usd_per_mtok is None) != (self.escalation_output_usd_per_mtok is None):
            raise ValueError("Give both the input and the output price of the stronger model, or neither.")
        if self.input_usd_per_mtok is None and {self.cache_read_usd_per_mtok, self.cache_write_usd_per_mtok} != {None}:
            raise ValueError("Prices for the cache need the input and the output price beside them.")
        return self
