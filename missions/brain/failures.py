"""What a server's error means: wait, shorten the prompt, ask in another way, or stop."""

import json
import re
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from django.utils import timezone

from missions.brain.loose import mapping
from missions.brain.messages import BrainFailure, ContextFull, Unavailable
from missions.brain.provider import Brain
from missions.brain.replies import first_choice
from missions.brain.traits import Traits
from tenants.db import storable

LONGEST_WAIT_SEC = 3600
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
_OUTPUT_CAP = re.compile(r"(?:at most|less than or equal to|\d >|<=|\[1,) `?(\d{2,9})")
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
_STATUS_OF_ERROR = {"invalid_api_key": 401, "authentication_error": 401, "invalid_request_error": 400}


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


def failure_of(brain: Brain, body: bytes, status: int, answer: str, headers: Mapping[str, str]) -> BrainFailure:
    answer = answer[:_READ_CHARACTERS]
    message = f"The model's server answered {status}: {provider_message(answer)}"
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
    if traits := _readjusted(brain, body, status, answer):
        return Readjusted(message, traits)
    if _NO_TOOLS.search(answer):
        return ToolsRefused(message)
    if status >= 500 or status in (408, 409, 429) or (status == 402 and retry_after is not None):
        return Unavailable(message, retry_after=retry_after)
    return BadRequest(message) if status in (400, 422) else BrainFailure(message)


def failure_in(brain: Brain, body: bytes, completion: Any) -> BrainFailure | None:
    """An error that came with a 200, perhaps after tokens were made."""
    choice = first_choice(completion)
    error = mapping(completion).get("error") or choice.get("error")
    if not error and choice.get("finish_reason") not in ("error", "abort"):
        return None
    names = [str(mapping(error).get(key)) for key in ("code", "type")]
    statuses = (int(name) if re.fullmatch(r"[45]\d\d", name) else _STATUS_OF_ERROR.get(name) for name in names)
    answer = json.dumps({"error": error or "The reply broke off."})
    failure = failure_of(brain, body, next(filter(None, statuses), 500), answer, {})
    failure.billed = True
    return failure


def _readjusted(brain: Brain, body: bytes, status: int, answer: str) -> Traits | None:
    traits = brain.traits
    if status in (400, 422) and re.search(r"max_(completion_)?tokens", answer) and (cap := _OUTPUT_CAP.search(answer)):
        return traits.but(most_output_tokens=int(cap[1])) if 0 < int(cap[1]) < brain.output_limit else None
    refused = next((part for part in _blamed(brain, body, status, answer) if part not in traits.rejected), None)
    return traits.but(rejected=traits.rejected | {refused}) if refused else None


def _blamed(brain: Brain, body: bytes, status: int, answer: str) -> list[str]:
    """The parts of the request that the error may be about, with the smallest loss first."""
    sent = json.loads(body)
    invalid = status in (400, 422)
    may_lack_feature = invalid or status in (404, 500, 501)
    reply_format = sent.get("response_format", {}).get("type")

    def names(pattern: str) -> bool:
        return bool(re.search(rf"(?i)\b(?:{pattern})\b", answer))

    echoed = invalid and any(message.get("tool_calls") or "extra_content" in message for message in sent["messages"])
    keyword = may_lack_feature and bool(_KEYWORD.search(answer))
    blamed = {
        "max_tokens": invalid and names("max_tokens") and not names("too large|exceeds?|range"),
        "stream_options": invalid and "stream" in sent and names("stream_options|stream"),
        "tools": may_lack_feature and "tools" in sent and brain.chooses_calls and _NO_TOOLS.search(answer),
        "unsigned_calls": invalid and names("missing a .?thought_signature"),
        "signatures": echoed and names("(thought_)?signature"),
        "provider_fields": echoed and _PROVIDER_FIELD.search(answer),
        "schema_keywords": keyword and ("tools" in sent or reply_format == "json_schema"),
        reply_format: may_lack_feature and (keyword or names("response_format|json_schema|json_object|json mode")),
        "unversioned_path": status == 404 and not re.search(r"/v\d", brain.api_url),
    }
    return [part for part, is_blamed in blamed.items() if part and is_blamed]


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
