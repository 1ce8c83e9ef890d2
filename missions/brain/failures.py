"""What a server's error means: wait, shorten the prompt, ask in another way, or stop."""

import json
import re
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from django.utils import timezone

from foundation.db import storable
from missions.brain.hosts import Api
from missions.brain.loose import mapping
from missions.brain.messages import BrainFailure, ContextFull, Request, Unavailable
from missions.brain.provider import Brain
from missions.brain.traits import Traits

LONGEST_WAIT_SEC = 3600
CHECK_ADDRESS = "Check the base URL: it is the address of the API, which often ends in /v1, and not of a web site."
WEB_PAGE = f"The model's server answered with a web page. {CHECK_ADDRESS}"
# A server that takes no larger reply, and doesn't say how large, is asked for less and less, down to this.
_SAFE_REPLY_TOKENS = 4096
_READ_CHARACTERS = 20_000
_QUOTA = re.compile(
    r"(?i)insufficient[_ ](quota|credit|balance|funds)|exceeded your current quota|billing_|credit balance"
    r"|quota (is |has been )?(exhausted|used up)|models-per-day"
)
_CONTEXT = re.compile(
    r"(?i)exceed_context_size|context_length_exceeded|context (length|size|window|limit)|prompt is too long"
    r"|input token count .{0,20}exceeds|maximum model length"
)
_CONTEXT_SIZE = re.compile(
    r'(?:"n_ctx":\s*|(?:context|model) length (?:is|of) (?:only )?'
    r"|tokens > |tokens allowed \(|\(TPM\): Limit )(\d{1,9})"
)
_REPLY_LIMIT = re.compile(r"(?i)max(imum)?[_ ]?(completion|output|new)?[_ ]?tokens")
_OTHER_NAME = re.compile(r"(?i)unsupported|not supported|unknown|unrecognized|extra|deprecated|max_completion_tokens")
_OUTPUT_CAP = re.compile(r"(?:at most|less than or equal to|\d >|<=|\[1,) `?(\d{2,9})")
_WANTS_RESPONSES = re.compile(r"(?i)v1/responses|responses api")
_LACKS_RESPONSES = re.compile(
    r"(?i)not supported (with|on|by|in) the responses api|OperationNotSupported|operation is unsupported"
)
_NO_TOOLS = re.compile(
    r"(?i)(not|n't|no endpoints found that) supports? (tool|function)|enable-auto-tool-choice|tools param requires"
    r"|\b(tools?|tool use|tool calling|function calling)\W{0,3} (is |are )?(not |un)(supported|enabled)"
    r"|cannot use tools|(unsupported|unknown|unrecognized) (param\w*|field|request argument supplied)\W{1,4}tools\b"
)
_GARBLED_CALL = re.compile(r"(?i)tool_use_failed|(error parsing|failed to parse) (tool call|input at pos)")
_KEYWORD = re.compile(
    r"(?i)invalid schema|unknown name.{0,60}(parameters|schema)|schema conversion|grammar|cannot unmarshal.*tools"
    r"|\b(additionalProperties|m(in|ax)(Items|Length)|pattern|anyOf|enum|const)\b|\$(ref|defs|schema)"
)
_PROVIDER_FIELD = re.compile(r"\b(reasoning(_content|_details)?|extra_content|thinking_blocks)\b")


class Readjusted(BrainFailure):
    """The server refused a part of the request. `traits` ask without it."""

    def __init__(self, message: str, traits: Traits) -> None:
        super().__init__(message)
        self.traits = traits


class BadRequest(BrainFailure):
    """The server refused the request, and did not say which part."""


class ToolsRefused(BrainFailure):
    """The server takes no `tools`, and the owner chose native calls."""


class GarbledCall(Unavailable):
    """The model began a native tool call, and the server could not read it."""


def failure_of(brain: Brain, request: Request, status: int, answer: str, headers: Mapping[str, str]) -> BrainFailure:
    answer = answer[:_READ_CHARACTERS]
    message = refusal_in_words(status, answer)
    answer = "" if is_web_page(answer) else answer  # its words say nothing of the request
    retry_after = _retry_after(headers, answer)
    # Gemini words its limit for a minute as it does an exhausted quota.
    for_a_minute = "PerMinute" in answer and "PerDay" not in answer
    if _QUOTA.search(answer) and not for_a_minute and status != 402:
        return BrainFailure(message)
    # A request that is larger than a minute's allowance would be refused for ever.
    over_allowance = status in (413, 429) and "Request too large" in answer
    if status == 413 or over_allowance or (status in (400, 422, 500) and _CONTEXT.search(answer)):
        size = _CONTEXT_SIZE.search(answer)
        return ContextFull(message, context_tokens=int(size[1]) if size else None)
    if _GARBLED_CALL.search(answer):
        return GarbledCall(message)
    if traits := readjusted(brain, request, status, answer):
        return Readjusted(message, traits)
    if _NO_TOOLS.search(answer):
        return ToolsRefused(message)
    if status >= 500 or status in (408, 409, 429) or (status == 402 and retry_after is not None):
        return Unavailable(message, retry_after=retry_after)
    return BadRequest(message) if status in (400, 422) else BrainFailure(message)


def readjusted(brain: Brain, request: Request, status: int, answer: str) -> Traits | None:
    """What to suppose of the server when asking again, if its refusal names a part of the request."""
    traits, limit = brain.traits, request.reply_tokens
    about_limit = status in (400, 422) and _REPLY_LIMIT.search(answer)
    if about_limit and (cap := _OUTPUT_CAP.search(answer)):
        return traits.but(most_output_tokens=int(cap[1])) if 0 < int(cap[1]) < limit else None
    if refused := next((part for part in _blamed(brain, request, status, answer) if part not in traits.rejected), None):
        return traits.but(rejected=traits.rejected | {refused})
    if about_limit and limit > _SAFE_REPLY_TOKENS:
        return traits.but(most_output_tokens=max(2 ** ((limit - 1).bit_length() - 1), _SAFE_REPLY_TOKENS))
    return None


def _blamed(brain: Brain, request: Request, status: int, answer: str) -> list[str]:
    """The parts of the request that the error may be about, with the smallest loss first."""
    prompt, rejected, api = request.prompt, brain.traits.rejected, brain.api
    invalid, on_chat = status in (400, 422), api == Api.CHAT
    may_lack_feature = invalid or status in (404, 500, 501)
    may_move = brain.provider.protocol == "auto" and status in (400, 404) and not rejected & {Api.CHAT, Api.RESPONSES}
    formats = ("json_schema", "json_object") if on_chat else ("json_schema",)
    reply_format = next((name for name in formats if prompt.schema and name not in rejected), "")

    def names(pattern: str) -> bool:
        return bool(re.search(rf"(?i)\b(?:{pattern})\b", answer))

    has_replies = invalid and any(message.role == "assistant" for message in prompt.messages)
    has_opaque = status in (400, 404, 422) and any(message.opaque for message in prompt.messages)
    has_images = may_lack_feature and any(each.image for message in prompt.messages for each in message.results)
    keyword = may_lack_feature and bool(_KEYWORD.search(answer))
    blamed = {
        Api.CHAT.value: may_move and on_chat and _WANTS_RESPONSES.search(answer),
        Api.RESPONSES.value: may_move and api in (Api.RESPONSES, Api.AZURE) and _LACKS_RESPONSES.search(answer),
        "service_tier": invalid and request.tier == "default" and names("service_?tier"),
        "max_tokens": invalid and on_chat and names("max_tokens") and _OTHER_NAME.search(answer),
        "stream_options": invalid and on_chat and names("stream_options|stream"),
        "user_after_tool": has_replies and on_chat and names("role .?user.? after role .?tool"),
        "missing_reasoning": has_replies
        and on_chat
        and names("reasoning_content.{0,60}(passed back|missing)|missing .?reasoning_content"),
        "unsigned_calls": invalid and on_chat and names("missing a .?thought_signature"),
        "signatures": has_opaque and names("(thought_)?signature|thinking.? blocks?|encrypted.content|rs_\\w+"),
        "provider_fields": has_opaque and on_chat and _PROVIDER_FIELD.search(answer),
        "effort": invalid and request.effort and names("(reasoning.)?effort|thinking|reasoning"),
        "images": has_images and names("images?|image_url|vision|multimodal"),
        "tools": may_lack_feature and prompt.tools and brain.chooses_calls and _NO_TOOLS.search(answer),
        "schema_keywords": keyword and (prompt.tools or reply_format == "json_schema"),
        reply_format: may_lack_feature
        and (keyword or names("(response_|output_|text.)format|output_config|json_schema|json_object|json mode")),
        "unversioned_path": status == 404 and api != Api.MESSAGES and not re.search(r"/v\d", brain.api_url),
    }
    return [part for part, is_blamed in blamed.items() if part and is_blamed]


def is_web_page(answer: str) -> bool:
    return answer.lstrip("\ufeff \t\r\n").startswith("<")


def refusal_in_words(status: int, answer: str) -> str:
    """An API answers in JSON even for a model that it lacks. Anything else at a wrong address is advice, not a page."""
    if status in (404, 405) and not answer.lstrip().startswith(("{", "[")):
        return f"No model server answers at that address ({status}). {CHECK_ADDRESS}"
    if is_web_page(answer):
        return f"The model's server answered {status} with a web page. {CHECK_ADDRESS if status < 500 else ''}".strip()
    message = f"The model's server answered {status}: {provider_message(answer)}"
    advice = {401: "Check the API key.", 404: "Check the model's name and the base URL."}.get(status)
    return f"{message.rstrip('.')}. {advice}" if advice else message


def provider_message(answer: str) -> str:
    try:
        found = json.loads(answer)
        found = found[0] if isinstance(found, list) else found
        error = found.get("error", found)
        # OpenRouter says only "Provider returned error", and keeps the provider's words aside.
        upstream = mapping(mapping(error).get("metadata")).get("raw", "")
        answer = f"{error.get('message', error) if isinstance(error, dict) else error} {upstream}"
    except (ValueError, AttributeError, IndexError, RecursionError):
        pass
    return storable(" ".join(answer[:2000].split())[:500]) or "no reason given"


def _retry_after(headers: Mapping[str, str], answer: str) -> float | None:
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', answer)
    given = headers.get("retry-after") or (in_body[1] if in_body else "")
    try:
        seconds = float(given)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(given) - timezone.now()).total_seconds()
        except (ValueError, TypeError):
            return None
    return min(seconds, LONGEST_WAIT_SEC) if seconds >= 0 else None
