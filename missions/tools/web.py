"""Reading the public web."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from foundation.db import return_connection
from missions.tools import urls
from missions.tools.documents import document_kind, is_document
from missions.tools.files import WriteFile
from missions.tools.plain_text import Unreadable
from missions.tools.readable import Page, media_type_of, readable
from missions.tools.registry import Context, Effect, Preview, Result, Tool, ToolError, register
from missions.workspace import lookalikes
from tenants.addresses import AddressRefused

if TYPE_CHECKING:
    from httpx2 import URL, Client, Response

TIMEOUT_SEC, SAVE_TIMEOUT_SEC = 60, 180
MAX_BYTES, MAX_SAVED_BYTES = 30_000_000, 100_000_000  # counted after decompression
MAX_REDIRECTS = 10
MAX_FRAMES = 5
_LONGEST_NOTICE = 100_000  # bytes of a page that may only lead on to a download
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Autonomy)",
    "Accept": "text/html, application/xhtml+xml, application/xml;q=0.9, */*;q=0.8",
    "Accept-Language": "en, *;q=0.5",
}


@register
class FetchUrl(Tool):
    """Read a web page, document or feed; `whole` keeps menus and footer. `save_to` downloads it to that file."""

    name = "fetch_url"
    effect = Effect.FETCH
    names_its_sources = True
    target_field = "url"

    url: str
    save_to: str = ""
    whole: bool = False

    def as_meant(self, context: Context) -> Self:
        return self.model_copy(update={"save_to": lookalikes.as_saved(context.folder, self.save_to)})

    def title(self) -> str:
        write = self.as_write()
        return f"Download {write.target()} from {self.target()}" if write else f"Fetch {self.target()}"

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

    def as_write(self) -> WriteFile | None:
        """A download must pass the gate as this call too."""
        return WriteFile(path=self.save_to, content="") if self.save_to else None

    def changes_files(self) -> list[str]:
        return write.changes_files() if (write := self.as_write()) else []

    def check(self, context: Context) -> None:
        self._address()
        if self.save_to:
            context.folder.read_or_none(context.folder.changeable(self.save_to))  # it may be a folder or a link

    def preview(self, context: Context) -> Preview:
        if not (write := self.as_write()):
            return Preview("text", self.target())
        text = f"Fetches {self.target()}\nWrites {write.target()}"
        if (before := context.folder.read_or_none(write.target())) is None:
            return Preview("text", f"{text}, a new file")
        return Preview("text", f"{text}, replacing its {len(before):,} bytes", hashlib.sha256(before).hexdigest())

    def run(self, context: Context) -> Result:
        from http.cookiejar import CookieJar

        address, seconds = self._address(), SAVE_TIMEOUT_SEC if self.save_to else TIMEOUT_SEC
        with requesting(urls.site(address), context, seconds=seconds) as client:
            client.cookies = CookieJar()  # for this call alone: some sites redirect until their cookie comes back
            visit = _Visit(client, context, self.whole, saving=bool(self.save_to))
            answer = visit.open(address)
            frames = visit.frames(answer)
        source, page = str(answer.address), answer.page
        if write := self.as_write():
            return Result(_save(context, write.target(), answer), outside=source, links=[str(address), source])
        assert page
        heading = "\n".join(filter(None, [page.title, source]))
        text = page.text.strip() or "The page has no text. It may need JavaScript, which is not run here."
        return Result(
            "\n\n".join([heading, text, *(frame.text for frame in frames)]),
            outside=source,
            links=[str(address), source, *(link for each in (page, *frames) for link in each.links)],
        )

    def _address(self) -> "URL":
        if address := urls.parse(self.url):
            return address
        raise ToolError(
            f"Give an http:// or https:// address of at most {urls.MAX_LENGTH} characters, with no password in it."
        )


@dataclass(frozen=True)
class _Answer:
    address: "URL"
    media_type: str
    content: bytes
    page: Page | None  # a download is not read


@dataclass
class _Visit:
    """Goes where a browser without JavaScript would go by itself."""

    client: "Client"
    context: Context
    whole: bool
    saving: bool

    def open(self, address: "URL") -> _Answer:
        for _ in range(MAX_REDIRECTS + 1):
            cookies = len(self.client.cookies)
            with self.client.stream("GET", address, headers=_HEADERS) as response:
                limit = MAX_SAVED_BYTES if self.saving else MAX_BYTES
                content = body_of(response, limit) if response.is_success else b""
            if response.next_request:
                address = self._permitted(str(response.next_request.url))
                continue
            if not response.is_success:
                raise ToolError(f"The server answered {status_of(response)}.")
            answer = self._read(address, response, content)
            onward = answer.page.onward if answer.page else ""
            # A page that only reloads itself is final, unless that is to see its cookie.
            if not onward or (urls.parse(onward) == address and len(self.client.cookies) == cookies):
                return answer
            address = self._permitted(onward)
        raise ToolError(f"It redirects more than {MAX_REDIRECTS} times.")

    def frames(self, answer: _Answer) -> list[Page]:
        """Those of the page's own site. The others stay links, and so pass the gate."""
        found = (urls.parse(each) for each in dict.fromkeys(answer.page.frames if answer.page else ()))
        own = [each for each in found if each and urls.site(each) == urls.site(answer.address) and not self.saving]
        pages = [self._frame(each) for each in own[:MAX_FRAMES]]
        rest = Page("", f"[Only the first {MAX_FRAMES} frames were read. Fetch the others by their links.]", [])
        return pages + [rest] * (len(own) > MAX_FRAMES)

    def _frame(self, address: "URL") -> Page:
        import httpx2

        try:
            page = self.open(self._permitted(str(address))).page
        except (ToolError, httpx2.HTTPError, AddressRefused):
            return Page("", f"[The frame {address} could not be read. Fetch it to learn why.]", [])
        assert page
        return Page("", f"[The frame {address}]\n{page.text}", page.links)

    def _permitted(self, onward: str) -> "URL":
        address = urls.parse(onward)
        if address is None:
            raise ToolError("It redirects to something that is not a web address.")
        if denial := self.context.denial(FetchUrl(url=str(address))):
            raise ToolError(f"It redirects to a forbidden address. {denial}")
        return address

    def _read(self, address: "URL", response: "Response", content: bytes) -> _Answer:
        content_type, refresh = (response.headers.get(name, "") for name in ("content-type", "refresh"))
        media_type, page = media_type_of(content_type), None
        may_lead_on = "html" in media_type and len(content) <= _LONGEST_NOTICE and not is_document("", content)
        if may_lead_on or not self.saving:
            try:
                page = readable(str(address), content_type, content, self.whole, self.context.cancelled, refresh)
            except Unreadable as error:
                if not self.saving:
                    raise ToolError(str(error), str(address), advice="With save_to, it can be downloaded.") from None
        return _Answer(address, media_type, content, page)


def _save(context: Context, path: str, answer: _Answer) -> str:
    source, content = str(answer.address), answer.content
    if (kind := document_kind(path)) and b"\0" not in content[:8192] and not is_document(path, content):
        raise ToolError(
            f"Nothing was saved: {path} would have to be {kind}, but the address gave "
            f"{'a web page' if 'html' in answer.media_type else 'text' if content else 'nothing'}.",
            outside=source,
            advice="Fetch it without save_to to read it.",
        )
    context.folder.write(path, content)
    return f"Saved {source} as {path} ({len(content):,} bytes, {answer.media_type[:100] or 'of no stated type'})."


@contextmanager
def requesting(who: str, context: Context, also_allowed: str = "", seconds: float = 0) -> Iterator["Client"]:
    """A guarded client for requests that change nothing, so that any failure is a plain error."""
    import httpx2

    from tenants import outbound

    return_connection()
    with (
        outbound.attempt(seconds or TIMEOUT_SEC, context.cancelled) as attempt,
        outbound.client(also_allowed) as client,
    ):
        try:
            yield client
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, outbound.Cancelled, AddressRefused) as error:
            # Once a server has been reached, the error may quote it.
            quotes = attempt.sent and not isinstance(error, httpx2.TimeoutException | outbound.Cancelled)
            message = f"{who} could not be read. {outbound.cause(error)}"
            raise ToolError(message, outside=who if quotes else "") from None


def body_of(response: "Response", limit: int) -> bytes:
    from tenants import outbound

    packed, asked_for = response.headers.get("content-encoding", ""), response.request.headers["accept-encoding"]
    if "zstd" in packed.lower() and "zstd" not in asked_for:  # Python can unpack it from 3.14 on
        raise ToolError("The answer is compressed with zstd, which was not asked for and can't be read.")
    content, more = outbound.read_at_most(response, limit)
    if more:
        raise ToolError(f"The answer is too large: the limit is {limit // 10**6} MB.")
    return content


def status_of(response: "Response") -> str:
    """In the standard's words. The server's own would be outside content."""
    from httpx2 import codes

    return f"{response.status_code} {codes.get_reason_phrase(response.status_code)}".strip()
