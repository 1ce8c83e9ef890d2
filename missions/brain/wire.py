"""Requests to an OpenAI-compatible server."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, lru_cache
from typing import Any, cast

import httpx2
import openai

from missions.brain.failures import failure_of, provider_message
from missions.brain.messages import BrainFailure, Unavailable
from missions.brain.provider import Brain
from missions.brain.streams import join_stream
from tenants import outbound
from tenants.addresses import AddressRefused, endpoint

CALL_TIMEOUT_SEC = 900
LOOK_UP_TIMEOUT_SEC = 15
MAX_REPLY_BYTES = 64 * 2**20

_COMPLETIONS = "/chat/completions"
_TIMEOUT = httpx2.Timeout(CALL_TIMEOUT_SEC, connect=outbound.CONNECT_TIMEOUT_SEC)
# Given, or the SDK would deep-copy their defaults for each call.
_OPTIONS: openai.RequestOptions = {
    "headers": {},
    "max_retries": 0,
    "timeout": _TIMEOUT,
    "security": {"bearer_auth": True},
}
_client_lock = threading.Lock()


class _Client(openai.OpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # Without the organisation, project and extra headers that the SDK takes from the environment.
        return {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "autonomy"}

    def _build_request(self, options: Any, **arguments: Any) -> httpx2.Request:
        """Completions differ only in their bodies, and the SDK would parse the same URL four times for each."""
        if options.url != _COMPLETIONS:
            return super()._build_request(options, **arguments)
        url, headers = self._completions
        headers = [*headers, (b"Content-Length", b"%d" % len(options.content))]
        body = httpx2.ByteStream(options.content)
        return httpx2.Request("POST", url, headers=headers, stream=body, extensions={"timeout": _TIMEOUT.as_dict()})

    @cached_property
    def _completions(self) -> tuple[httpx2.URL, list[tuple[bytes, bytes]]]:
        headers = cast(dict[str, str], self.default_headers) | self.auth_headers
        bodiless = httpx2.Request("GET", self._prepare_url(_COMPLETIONS), headers=headers)
        return bodiless.url, bodiless.headers.raw


@lru_cache(maxsize=128)
def _client(url: str, api_key: str, allowed_host: str) -> _Client:
    return _Client(
        base_url=url,
        api_key=api_key or "none",
        admin_api_key="",
        max_retries=0,
        timeout=_TIMEOUT,
        http_client=outbound.client(allowed_host, keep_alive=True),
    )


@contextmanager
def _connected(brain: Brain, timeout_sec: float, cancelled: Callable[[], bool] = lambda: False) -> Iterator[_Client]:
    with _client_lock:
        client = _client(brain.request_url, brain.api_key, brain.allowed_host)
    with outbound.attempt(timeout_sec, cancelled) as attempt:
        try:
            yield client
        except (openai.APIConnectionError, httpx2.HTTPError, outbound.Cancelled, AddressRefused) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            if isinstance(cause, AddressRefused):
                raise BrainFailure(str(cause)) from None
            what = "The connection to the model broke" if attempt.sent else "The model could not be reached"
            raise Unavailable(f"{what}: {cause or type(cause).__name__}", billed=attempt.sent) from None
        except (ValueError, RecursionError):
            raise Unavailable("The server's answer is not JSON. Is the base URL right?", billed=True) from None


def complete(brain: Brain, body: bytes, on_text: Callable[[str], None] | None, cancelled: Callable[[], bool]) -> Any:
    """Send one request, and return the completion as parsed JSON."""
    try:
        with _connected(brain, CALL_TIMEOUT_SEC, cancelled) as client:
            response = client.post(_COMPLETIONS, cast_to=httpx2.Response, content=body, options=_OPTIONS, stream=True)
            with closing(response):
                if "text/event-stream" in response.headers.get("content-type", ""):
                    return join_stream(_chunks(response), on_text)
                return _whole(response)
    except openai.APIStatusError as error:
        raise failure_of(brain, body, error.status_code, error.response.text, error.response.headers) from None


def look_up(brain: Brain, url: str) -> Any:
    """Read one of the server's lists, which runs no model."""
    # Anthropic's list of models belongs to its own API, not to the compatible one.
    is_anthropic = endpoint(url)[0] == "api.anthropic.com"
    headers = {"x-api-key": brain.api_key, "anthropic-version": "2023-06-01"} if is_anthropic else {}
    try:
        with _connected(brain, LOOK_UP_TIMEOUT_SEC) as client:
            response = client.get(url, cast_to=httpx2.Response, options={"headers": headers}, stream=True)
            with closing(response):
                return _whole(response)
    except openai.APIStatusError as error:
        said = provider_message(error.response.text)
        raise BrainFailure(f"The model's server answered {error.status_code}: {said}") from None


def _whole(response: httpx2.Response) -> Any:
    return json.loads(outbound.read_at_most(response, MAX_REPLY_BYTES)[0])


def _chunks(response: httpx2.Response) -> Iterator[Any]:
    response.encoding = "utf-8"  # as every event stream is, whatever its header says
    # Read to the very end, past [DONE], so that the connection can be used again.
    for event in httpx2.EventSource(response, max_event_size=MAX_REPLY_BYTES):
        if response.num_bytes_downloaded > MAX_REPLY_BYTES:
            raise Unavailable("The reply does not end.", billed=True)
        if event.data and not event.data.startswith("[DONE]"):
            yield json.loads(event.data)
