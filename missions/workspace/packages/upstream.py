"""The gateway's own requests. Each is built here from an address and a constant, so nothing of a command's leaves."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import httpcore2
import httpx2

from missions.workspace.packages.listing import Refusal
from tenants import outbound
from tenants.addresses import AddressRefused, host_entry

MAX_REDIRECTS = 5
SILENT_SEC = 60
LONGEST_SEC = 3600  # the command's own time limit ends it sooner


class Upstream:
    def __init__(self, url: str, cancelled: Callable[[], bool]) -> None:
        given = httpx2.URL(url)
        self._login = httpx2.BasicAuth(given.username, given.password) if given.userinfo else None
        self._base = given.copy_with(username=None, password=None)
        self._client = outbound.client(host_entry(self.url), keep_alive=True)
        self._cancelled = cancelled

    @property
    def url(self) -> str:
        return str(self._base)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def get(self, url: str, headers: dict[str, str]) -> Iterator[httpx2.Response]:
        try:
            with outbound.attempt(LONGEST_SEC, self._cancelled, SILENT_SEC), closing(self._follow(url, headers)) as got:
                if got.status_code in (404, 410):
                    raise Refusal(404, "The registry has no such package or file.")
                if got.status_code != 200:
                    raise Refusal(502, f"The registry answered with the status {got.status_code}.")
                yield got
        except AddressRefused:
            why = "The registry sent the gateway to a private address, which is not in AUTONOMY_PRIVATE_HOSTS."
            raise Refusal(403, why) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, httpcore2.TimeoutException, outbound.Cancelled) as error:
            raise Refusal(502, f"The registry could not be reached. {outbound.cause(error)}") from None

    def _follow(self, url: str, headers: dict[str, str]) -> httpx2.Response:
        target = httpx2.URL(url)
        for _ in range(MAX_REDIRECTS + 1):
            is_ours = (target.scheme, target.netloc) == (self._base.scheme, self._base.netloc)
            request = self._client.build_request("GET", target.copy_with(username=None, password=None), headers=headers)
            response = self._client.send(request, stream=True, auth=self._login if is_ours else None)
            if not response.has_redirect_location:
                return response
            response.close()
            target = target.join(response.headers["Location"])
        raise Refusal(502, "The registry redirects without end.")
