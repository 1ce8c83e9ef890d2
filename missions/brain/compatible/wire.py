"""The compatible wire: chat completions, to any server that claims to speak them."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from typing import Any

import httpx2
import openai

from missions.brain import connection
from missions.brain.compatible.completion import read_completion
from missions.brain.compatible.request import request_body
from missions.brain.compatible.streams import join_stream
from missions.brain.failures import failure_of
from missions.brain.messages import Answer, Request, Unavailable
from missions.brain.provider import Brain
from tenants import outbound

_TIMEOUT = httpx2.Timeout(None, connect=outbound.CONNECT_TIMEOUT_SEC)  # the attempt keeps the time
# Given, or the SDK would deep-copy their defaults for each call.
_OPTIONS: openai.RequestOptions = {
    "headers": {},
    "max_retries": 0,
    "timeout": _TIMEOUT,
    "security": {"bearer_auth": True},
}


class _Client(openai.OpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        # Without the organisation, project and extra headers that the SDK takes from the environment.
        return dict(connection.HEADERS)


@lru_cache(maxsize=128)
def _client(url: str, api_key: str, allowed_host: str) -> _Client:
    http = connection.client(allowed_host)
    return _Client(base_url=url, api_key=api_key or "none", admin_api_key="", max_retries=0, http_client=http)


def send(brain: Brain, request: Request, patience: connection.Patience) -> Answer:
    client, body = _client(brain.request_url, brain.api_key, brain.allowed_host), request_body(brain, request)
    try:
        with connection.attempt(patience):
            sent = client.post(
                "/chat/completions", cast_to=httpx2.Response, content=body, options=_OPTIONS, stream=True
            )
            with closing(sent) as response:
                if "text/event-stream" in response.headers.get("content-type", ""):
                    completion = join_stream(_chunks(response), request.prompt.on_text)
                else:
                    completion = connection.whole_json(response)
    except openai.APIStatusError as error:
        raise failure_of(brain, request, error.status_code, error.response.text, error.response.headers) from None
    return read_completion(brain, request, completion)


def _chunks(response: httpx2.Response) -> Iterator[Any]:
    response.encoding = "utf-8"  # as every event stream is, whatever its header says
    # Read to the very end, past [DONE], so that the connection can be used again.
    for event in httpx2.EventSource(response, max_event_size=connection.MAX_REPLY_BYTES):
        if response.num_bytes_downloaded > connection.MAX_REPLY_BYTES:
            raise Unavailable("The reply does not end.", billed=True)
        if event.data and not event.data.startswith("[DONE]"):
            yield json.loads(event.data)
