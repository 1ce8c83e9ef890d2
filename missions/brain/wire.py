"""The request to an OpenAI-compatible server, and what its errors mean."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any

import httpx2
import openai
from django.utils import timezone
from pydantic_core import to_json

from missions.brain.messages import BrainFailure, ContextFull, Prompt, Unavailable
from missions.brain.provider import Brain
from missions.brain.replies import join_stream
from tenants import outbound
from tenants.addresses import AddressRefused
from tenants.db import storable

CALL_TIMEOUT_SEC = 900
MAX_REPLY_BYTES = 64 * 2**20
_QUOTA = re.compile(r"(?i)insufficient[_ ](quota|credit|balance|funds)|exceeded your current quota|billing_")
_CONTEXT = re.compile(
    r"(?i)exceed_context_size|context_length_exceeded|context (length|size|window)|prompt is too long"
)
_OPTIONAL = ("max_tokens", "stream_options", "stream", "json_schema", "response_format")

# What each server has answered 400 to. Learning it again after a restart costs one unbilled request.
_rejected: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
_client_lock = threading.Lock()


class Readjusted(BrainFailure):
    """The server refused a parameter. The next request does without it."""


class _Client(openai.OpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # Without the organisation, project and extra headers that the SDK takes from the environment.
        return {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "autonomy"}


@lru_cache(maxsize=128)
def _client(url: str, api_key: str, allowed_host: str) -> _Client:
    return _Client(
        base_url=url,
        api_key=api_key or "none",
        admin_api_key="",
        max_retries=0,
        timeout=httpx2.Timeout(CALL_TIMEOUT_SEC, connect=outbound.CONNECT_TIMEOUT_SEC),
        http_client=outbound.client(allowed_host, keep_alive=True),
    )


def request_body(brain: Brain, prompt: Prompt, output_tokens: int) -> bytes:
    """The messages come last, so a conversation's next request starts with the same bytes."""
    rejected = _rejected[brain.api_url, brain.model]
    body: dict[str, Any] = {"model": brain.model}
    # `max_tokens` first: a server that doesn't take it says so, whereas some ignore the newer name silently.
    body["max_completion_tokens" if "max_tokens" in rejected else "max_tokens"] = output_tokens
    if not rejected & {"stream", "stream_options"}:  # a stream without its usage would be charged as an estimate
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    if prompt.schema and not rejected & {"json_schema", "response_format"}:
        schema = {"name": prompt.purpose, "schema": prompt.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if prompt.tools:
        body["tools"] = prompt.tools
    return to_json(body | {"messages": prompt.messages})


def complete(brain: Brain, body: bytes, on_text: Callable[[str], None] | None, cancelled: Callable[[], bool]) -> Any:
    """Send one request, and return the completion as parsed JSON."""
    with _client_lock:
        client = _client(brain.api_url, brain.api_key, brain.allowed_host)
    with outbound.attempt(CALL_TIMEOUT_SEC, cancelled) as attempt:
        try:
            response = client.post("/chat/completions", cast_to=httpx2.Response, content=body, stream=True)
            try:
                completion = _read(response, on_text)
            finally:
                response.close()
        except openai.APIStatusError as error:
            raise _failure(brain, body, error.status_code, error.response.text, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError, outbound.Cancelled, AddressRefused) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            if isinstance(cause, AddressRefused):
                raise BrainFailure(str(cause)) from None
            what = "The connection to the model broke" if attempt.sent else "The model could not be reached"
            raise Unavailable(f"{what}: {cause or type(cause).__name__}", billed=attempt.sent) from None
        except (ValueError, RecursionError):
            raise Unavailable("The server's answer is not JSON. Is the base URL right?", billed=True) from None
    if isinstance(completion, dict) and (reported := completion.get("error")):
        code = reported.get("code") if isinstance(reported, dict) else None
        failure = _failure(brain, body, code if isinstance(code, int) else 500, json.dumps(completion), {})
        failure.billed = True  # it came with a 200, perhaps after tokens were made
        raise failure
    return completion


def _read(response: httpx2.Response, on_text: Callable[[str], None] | None) -> Any:
    if "text/event-stream" in response.headers.get("content-type", ""):
        return join_stream(_chunks(response), on_text)
    return json.loads(outbound.read_at_most(response, MAX_REPLY_BYTES)[0])


def _chunks(response: httpx2.Response) -> Iterator[Any]:
    # Read to the very end, past [DONE], so that the connection can be used again.
    for event in httpx2.EventSource(response, max_event_size=MAX_REPLY_BYTES):
        if response.num_bytes_downloaded > MAX_REPLY_BYTES:
            raise Unavailable("The reply does not end.", billed=True)
        if event.data and not event.data.startswith("[DONE]"):
            yield json.loads(event.data)


def _failure(brain: Brain, body: bytes, status: int, answer: str, headers: Any) -> BrainFailure:
    message = f"The model's server answered {status}: {_provider_message(answer)}"
    if status in (400, 413, 422, 500) and _CONTEXT.search(answer):
        size = re.search(r'"n_ctx":\s*(\d+)|maximum context length is (\d+)', answer)
        return ContextFull(message, context_tokens=int(size[1] or size[2]) if size else None)
    if status in (400, 422):
        sent = body.partition(b'"messages":')[0]
        for name in _OPTIONAL:
            if re.search(rf"\b{name}\b", answer) and f'"{name}":'.encode() in sent:
                if name == "max_tokens" and re.search(r"(?i)too large|at most|less than|exceed|range", answer):
                    break
                _rejected[brain.api_url, brain.model].add(name)
                return Readjusted(message)
    retry_after = _retry_after(headers.get("retry-after", ""))
    if status >= 500 or status in (408, 409) or (status == 429 and not _QUOTA.search(answer)):
        return Unavailable(message, retry_after=retry_after)
    return BrainFailure(message)


def _provider_message(answer: str) -> str:
    try:
        found = json.loads(answer)
        found = found[0] if isinstance(found, list) else found
        error = found.get("error", found)
        answer = str(error.get("message", error) if isinstance(error, dict) else error)
    except (ValueError, AttributeError, IndexError, RecursionError):
        pass
    return storable(" ".join(answer[:2000].split())[:500]) or "no reason given"


def _retry_after(header: str) -> float | None:
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(header) - timezone.now()).total_seconds()
        except (ValueError, TypeError):
            return None
    return min(seconds, 3600) if seconds >= 0 else None
