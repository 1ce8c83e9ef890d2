"""The connection that both wires use: guarded, stoppable, and able to say whether a request may have been billed."""

import json
import ssl
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import httpx2

from missions.brain import hosts
from missions.brain.failures import CHECK_ADDRESS, WEB_PAGE, is_web_page, refusal_in_words
from missions.brain.messages import BrainFailure, Unavailable
from missions.brain.provider import Brain
from tenants import outbound
from tenants.addresses import AddressRefused

MAX_REPLY_BYTES = 64 * 2**20
HEADERS = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "autonomy"}


@dataclass(frozen=True)
class Patience:
    """How long a call may take in all, and how long its server may say nothing."""

    whole_sec: float = 900
    silent_sec: float = 900
    cancelled: Callable[[], bool] = lambda: False


class LookUpRefused(BrainFailure):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@lru_cache(maxsize=128)
def client(allowed_host: str) -> httpx2.Client:
    guarded = outbound.client(allowed_host, keep_alive=True)
    guarded.event_hooks = {"response": [_refuse_pages]}
    return guarded


def _refuse_pages(response: httpx2.Response) -> None:
    """Whatever sent one of these is no model, and charges nothing."""
    if 300 <= response.status_code < 400:
        raise Unavailable(f"The model's server answered with a redirect, which is never followed. {CHECK_ADDRESS}")
    if response.is_success and "html" in response.headers.get("content-type", ""):
        raise Unavailable(WEB_PAGE)


@contextmanager
def attempt(patience: Patience) -> Iterator[outbound.Attempt]:
    """Requests are made inside this. It finds what went wrong with the connection, however a library has wrapped it."""
    with outbound.attempt(patience.whole_sec, patience.cancelled, patience.silent_sec) as current:
        try:
            yield current
        except BrainFailure:
            raise
        except Exception as error:
            if failure := _failure_behind(error, current.sent):
                raise failure from None
            raise


def _failure_behind(error: BaseException | None, sent: bool) -> BrainFailure | None:
    causes: list[BaseException] = []
    while error and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    for cause in reversed(causes):
        if isinstance(cause, BrainFailure):
            return cause
        if isinstance(cause, AddressRefused):
            return BrainFailure(str(cause))
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Unavailable(
                "The certificate of the model's server is not valid for its address, or is not trusted here. "
                "Check the host's name in the base URL. For an authority of your own, set SSL_CERT_FILE."
            )
        if isinstance(cause, ssl.SSLError) and not sent:
            return Unavailable("The model's server does not speak HTTPS at that address. Try the base URL with http://")
    broken = next((each for each in causes if isinstance(each, httpx2.RequestError | outbound.Cancelled)), None)
    if broken is None:
        return None
    if any(isinstance(each, ConnectionRefusedError) for each in causes):
        return Unavailable(
            "The model could not be reached. Check that its server is running, and the port in the base URL."
        )
    what = (
        "The model's server did not answer in time"
        if isinstance(broken, httpx2.ReadTimeout)
        else "The connection to the model broke"
    )
    what = what if sent else "The model could not be reached"
    return Unavailable(f"{what}: {outbound.cause(broken)}", billed=sent)


def whole_json(response: httpx2.Response) -> Any:
    body = outbound.read_at_most(response, MAX_REPLY_BYTES)[0]
    if is_web_page(body[:200].decode(errors="replace")):
        raise Unavailable(WEB_PAGE)
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        began_one = body.lstrip().startswith((b"{", b"data:"))
        raise Unavailable(f"The server's answer is not JSON. {CHECK_ADDRESS}", billed=began_one) from None


def look_up(brain: Brain, url: str, patience: Patience) -> Any:
    """Read one of the server's lists, which runs no model."""
    http, headers = client(brain.allowed_host), HEADERS | hosts.key_headers(brain.api, url, brain.api_key)
    with (
        attempt(patience),
        closing(http.send(http.build_request("GET", url, headers=headers), stream=True)) as response,
    ):
        if response.is_error:
            said = outbound.read_at_most(response, 20_000)[0].decode(errors="replace")
            raise LookUpRefused(refusal_in_words(response.status_code, said), response.status_code)
        return whole_json(response)
