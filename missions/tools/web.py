"""Reading the public web."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from foundation.db import return_connection
from missions.tools import urls
from missions.tools.documents import Unreadable
from missions.tools.readable import readable
from missions.tools.registry import Context, Effect, Preview, Result, Tool, ToolError, register
from tenants.addresses import AddressRefused

if TYPE_CHECKING:
    from httpx2 import URL, Client, Response

TIMEOUT_SEC = 60
MAX_BYTES = 30_000_000  # counted after decompression
MAX_REDIRECTS = 10
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Autonomy)",
    "Accept": "text/html, application/xhtml+xml, application/xml;q=0.9, */*;q=0.8",
}


@register
class FetchUrl(Tool):
    """Read a web page, PDF or feed."""

    name = "fetch_url"
    effect = Effect.FETCH
    names_its_sources = True
    target_field = "url"

    url: str

    def title(self) -> str:
        return f"Fetch {self.target()}"

    def target(self) -> str:
        return str(urls.parse(self.url) or self.url)

    def narrowest_rule(self) -> str:
        return urls.site(self._address())

    @classmethod
    def rule_target(cls, typed: str, context: Context) -> str:
        wildcard = "*." if typed.startswith("*.") else ""
        address = urls.parse(typed.removeprefix("*.").removesuffix("/*"))
        if address is None or address.query or "*" in f"{address.host}{address.path}":
            raise ToolError("Name a host, such as example.org, *.example.org or example.org/docs, with no query.")
        return f"{wildcard}{urls.site(address)}{address.raw_path.decode().rstrip('/')}"

    def covered_by(self, rule_target: str) -> bool:
        return urls.is_under(self.url, rule_target, subdomains=False)

    def forbidden_by(self, rule_target: str) -> bool:
        return urls.is_under(self.url, rule_target, subdomains=True)

    def check(self, context: Context) -> None:
        self._address()

    def preview(self, context: Context) -> Preview:
        return Preview("text", self.target())

    def run(self, context: Context) -> Result:
        address = self._address()
        with requesting(urls.site(address), context) as client:
            response, content = _download(client, address, context)
        source = str(response.url.copy_with(fragment=None))
        try:
            page = readable(source, response.headers.get("content-type", ""), content)
        except Unreadable as error:
            raise ToolError(str(error), outside=source) from None
        heading = "\n".join(filter(None, [page.title, source]))
        text = page.text.strip() or "The page has no text. It may need JavaScript, which is not run here."
        return Result(f"{heading}\n\n{text}", outside=source, links=[str(address), source, *page.links])

    def _address(self) -> "URL":
        if address := urls.parse(self.url):
            return address
        raise ToolError(
            f"Give an http:// or https:// address of at most {urls.MAX_LENGTH} characters, with no password in it."
        )


@contextmanager
def requesting(who: str, context: Context, also_allowed: str = "") -> Iterator["Client"]:
    """A guarded client for requests that change nothing, so that any failure is a plain error."""
    import httpx2

    from tenants import outbound

    return_connection()
    with outbound.attempt(TIMEOUT_SEC, context.cancelled) as attempt, outbound.client(also_allowed) as client:
        try:
            yield client
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, outbound.Cancelled, AddressRefused) as error:
            # Once a server has been reached, the error may quote it.
            quotes = attempt.sent and not isinstance(error, httpx2.TimeoutException | outbound.Cancelled)
            message = f"{who} could not be read. {outbound.cause(error)}"
            raise ToolError(message, outside=who if quotes else "") from None


def body_of(response: "Response", limit: int) -> bytes:
    from tenants import outbound

    content, more = outbound.read_at_most(response, limit)
    if more:
        raise ToolError(f"The answer is too large: the limit is {limit // 10**6} MB.")
    return content


def _download(client: "Client", address: "URL", context: Context) -> tuple["Response", bytes]:
    for _ in range(MAX_REDIRECTS + 1):
        with client.stream("GET", address, headers=_HEADERS) as response:
            if response.is_success:
                return response, body_of(response, MAX_BYTES)
        if response.next_request is None:
            raise ToolError(f"The server answered {status_of(response)}.")
        onward = urls.parse(str(response.next_request.url))
        if onward is None:
            raise ToolError("It redirects to something that is not a web address.")
        if denial := context.denial(FetchUrl(url=str(onward))):
            raise ToolError(f"It redirects to a forbidden address. {denial}")
        address = onward
    raise ToolError(f"It redirects more than {MAX_REDIRECTS} times.")


def status_of(response: "Response") -> str:
    """In the standard's words. The server's own would be outside content."""
    from httpx2 import codes

    return f"{response.status_code} {codes.get_reason_phrase(response.status_code)}".strip()
