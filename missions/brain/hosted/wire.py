"""The hosted wire: pydantic-ai's model layer, whose profiles know each provider's rules."""

import json
import logging
from contextlib import closing
from typing import Any, cast

from asgiref.sync import async_to_sync, sync_to_async
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as theirs
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from missions.brain import connection
from missions.brain.failures import failure_of, provider_message
from missions.brain.hosted import transport
from missions.brain.hosted.history import our_parts, their_messages
from missions.brain.hosted.makers import model_of
from missions.brain.hosts import Api
from missions.brain.loose import count, mapping, text_of
from missions.brain.messages import Answer, BrainFailure, ContextFull, Request, Unavailable, Usage
from missions.brain.parts import Text
from missions.brain.provider import Brain
from missions.brain.schemas import is_closed, plain, without_top_choice

log = logging.getLogger(__name__)


def usual_effort(brain: Brain) -> str | None:
    """A profile says that any name can think, so the model has to be known as well."""
    profile = model_of(brain).profile
    is_known = brain.in_catalogue is not None or profile.get("thinking_enabled_by_default")
    return "medium" if is_known and profile.get("supports_thinking") else None


def send(brain: Brain, request: Request, patience: connection.Patience) -> Answer:
    model, call = model_of(brain), _Call(brain, request)
    token = transport.exchange.set(exchange := transport.Exchange(brain))
    try:
        with connection.attempt(patience), closing(exchange):
            response = async_to_sync(call.stream, force_new_loop=True)(model)
    except BrainFailure:
        raise
    except Exception as error:
        raise call.failure(error, exchange.accepted) from None
    finally:
        transport.exchange.reset(token)
    usage = _usage(response)
    if response.finish_reason in (None, "error"):
        failure = Unavailable("The reply stopped half way.", billed=True)
        failure.usage = usage if response.finish_reason else None  # else it was not counted to the end
        raise failure
    refusal = text_of(mapping(response.provider_details).get("refusal"))
    parts = list(our_parts(response, brain)) or [Text(refusal)]
    return Answer(parts, response.finish_reason == "length", response.finish_reason == "content_filter", usage)


class _Call:
    def __init__(self, brain: Brain, request: Request) -> None:
        self.brain, self.request = brain, request
        self.has_begun = False  # a token has come

    async def stream(self, model: Model) -> theirs.ModelResponse:
        prompt = self.request.prompt
        async with model_request_stream(
            model,
            their_messages(prompt.messages, model),
            model_settings=self._settings(),
            model_request_parameters=self._parameters(model),
            instrument=False,
        ) as stream:
            await self._follow(stream)
        return stream.get()

    async def _follow(self, stream: StreamedResponse) -> None:
        on_text, text = self.request.prompt.on_text, ""
        async for event in stream:
            self.has_begun = True
            match event:
                case theirs.PartStartEvent(part=theirs.TextPart(content=more)):
                    text += more
                case theirs.PartDeltaEvent(delta=theirs.TextPartDelta(content_delta=more)):
                    text += more
                case _:
                    continue
            if on_text:
                await sync_to_async(on_text)(text)

    def _settings(self) -> ModelSettings:
        request, key = self.request, self.request.prompt.cache_key
        settings: dict[str, Any] = {"max_tokens": request.reply_tokens, "cache": bool(key)}
        # The announcement would come part of the way through a conversation, and change its start.
        settings["framing_announcement"] = "never"
        if request.tier:
            settings["service_tier"] = request.tier
        if request.effort:
            settings["thinking"] = request.effort != "none" and request.effort
        if self.brain.api in (Api.RESPONSES, Api.AZURE):
            settings |= {"openai_store": False} | ({"openai_prompt_cache_key": key} if key else {})
        return cast(ModelSettings, settings)

    def _parameters(self, model: Model) -> ModelRequestParameters:
        prompt, rejected = self.request.prompt, self.brain.traits.rejected
        fitted = plain if "schema_keywords" in rejected else dict
        parameters = ModelRequestParameters(
            instruction_parts=[theirs.InstructionPart(each.text) for each in prompt.messages if each.role == "system"],
            function_tools=[
                ToolDefinition(
                    name=tool.name,
                    description=tool.description,
                    parameters_json_schema=fitted(tool.parameters),
                    strict=False,
                )
                for tool in prompt.tools
            ],
        )
        # Each prompt also describes its reply, for a model that takes no schema.
        if prompt.schema and "json_schema" not in rejected and model.profile.get("supports_json_schema_output"):
            strict = is_closed(prompt.schema)
            # Anthropic would close an open object, and so leave the model nothing to put in it.
            if strict or self.brain.api != Api.MESSAGES:
                schema = fitted(without_top_choice(prompt.schema))
                parameters.output_mode = "native"
                parameters.output_object = OutputObjectDefinition(
                    schema, prompt.purpose, strict=None if strict else False
                )
        return parameters

    def failure(self, error: Exception, accepted: bool) -> BrainFailure:
        if not isinstance(error, errors.ModelAPIError) or not (
            error.in_stream or isinstance(error, errors.ModelHTTPError)
        ):
            if accepted:
                return Unavailable(f"The reply can't be read. {provider_message(str(error))}", billed=True)
            log.warning("No request could be made for %s", self.brain.model, exc_info=error)
            return BrainFailure(f"No request could be made for this model. {provider_message(str(error))}")
        body = error.body or error.message
        status, headers = getattr(error, "status_code", 500), getattr(error, "headers", None) or {}
        failure = failure_of(
            self.brain, self.request, status, body if isinstance(body, str) else json.dumps(body, default=str), headers
        )
        # The library knows each provider's own words for these.
        if isinstance(error, errors.ModelContextWindowExceededError) and not isinstance(failure, ContextFull):
            failure = ContextFull(str(failure))
        elif isinstance(error, errors.ModelQuotaExceededError):
            failure = BrainFailure(str(failure))
        failure.billed = self.has_begun
        return failure


def _usage(response: theirs.ModelResponse) -> Usage | None:
    raw = response.usage
    if not (input_tokens := count(raw.input_tokens)):
        return None
    cached, output_tokens = min(count(raw.cache_read_tokens), input_tokens), count(raw.output_tokens)
    written = min(count(raw.cache_write_tokens), input_tokens - cached)
    reasoning = min(count(raw.output_reasoning_tokens), output_tokens)
    details = mapping(response.provider_details)
    billed_usd = raw.cost if "cost" in details else None  # OpenRouter says what it charged
    return Usage(
        input_tokens, output_tokens, cached, written, reasoning, billed_usd, text_of(details.get("service_tier"))
    )
