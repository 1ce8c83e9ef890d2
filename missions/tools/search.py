"""Web search, through an owner's SearXNG instance or the Brave Search API."""

from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, StringConstraints, ValidationError

from missions.tools import urls
from missions.tools.markup import one_line
from missions.tools.registry import Context, Effect, Preview, Result, Tool, ToolError, register
from missions.tools.web import body_of, requesting, status_of
from tenants import vault
from tenants.models import Connector

RESULTS_SHOWN = 8
MAX_ANSWER_BYTES = 5_000_000
_LONGEST_EXCERPT = 400
_BRAVE_HOST, _BRAVE_PATH = "api.search.brave.com", "/res/v1/web/search"


class _Hit(BaseModel):
    url: str | None = None
    title: str | None = None
    content: str | None = None  # SearXNG's excerpt
    description: str | None = None  # Brave's


class _SearxngAnswer(BaseModel):
    results: list[_Hit]
    unresponsive_engines: list[Any] = []


class _BraveSection(BaseModel):
    results: list[_Hit] = []


class _BraveAnswer(BaseModel):
    query: Any
    web: _BraveSection | None = None  # left out when nothing is found


@register
class WebSearch(Tool):
    """Search the web."""

    name = "web_search"
    effect = Effect.FETCH
    names_its_sources = True

    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=400)]

    @classmethod
    def offered(cls, context: Context) -> bool:
        return bool(context.connector_names(Connector.Kind.SEARCH))

    def title(self) -> str:
        return f"Search the web for “{self.query[:80]}”"

    def preview(self, context: Context) -> Preview:
        return Preview("text", self.query)

    def run(self, context: Context) -> Result:
        """With several connectors, the first by name that answers."""
        failure = ToolError("There is no search connector.")
        for connector in list(Connector.objects.filter(kind=Connector.Kind.SEARCH).order_by("name")):
            try:
                return search(connector, self.query, context)
            except ToolError as error:
                failure = error
        raise failure


def search(connector: Connector, query: str, context: Context) -> Result:
    from w3lib.html import replace_entities

    found, silent = _hits(connector, query, context)
    usable = [hit for hit in found if urls.parse(hit.url or "")]
    hits, notes = usable[:RESULTS_SHOWN], []
    if len(usable) > len(hits):
        notes.append(f"[These are the first {len(hits)} results. There are more: other words may bring them up.]")
    if len(found) > len(usable):
        notes.append(f"[Results with no web address are left out: {len(found) - len(usable)}.]")
    if silent:
        notes.append(f"[{silent} of the search's engines did not answer, so results may be missing.]")
    if not hits:
        return Result("\n".join(["Nothing was found. Try other words.", *notes]))

    def line(text: str | None) -> str:
        # Masked first, as half a secret would not be recognised.
        return one_line(context.masked(replace_entities(text or "", remove_illegal=False)), _LONGEST_EXCERPT)

    entries = [f"{line(hit.title)}\n{hit.url}\n{line(hit.content or hit.description)}".strip() for hit in hits]
    source = f"a web search through {connector.name}"
    return Result("\n\n".join([*entries, *notes]), outside=source, links=[hit.url or "" for hit in hits])


def _hits(connector: Connector, query: str, context: Context) -> tuple[list[_Hit], int]:
    """The results, and how many of the engines behind them did not answer."""
    import httpx2

    parts, secret = urlsplit(connector.url), vault.reveal(connector.secret_name)
    path, headers = parts.path.rstrip("/"), {"Accept": "application/json"}
    is_brave = parts.hostname == _BRAVE_HOST or path.endswith(_BRAVE_PATH)
    if is_brave:
        path = path if path.endswith(_BRAVE_PATH) else _BRAVE_PATH
        wanted = {"q": query, "count": str(RESULTS_SHOWN + 1), "text_decorations": "false"}  # one shows there are more
        headers["X-Subscription-Token"] = secret
    else:
        path = path.removesuffix("/search") + "/search"
        wanted = {"q": query, "format": "json"}
        headers |= {"Authorization": f"Bearer {secret}"} if secret else {}
    who = f"The search connector {connector.name}"
    with requesting(who, context, connector.allowed_host) as client:
        address = httpx2.URL(parts._replace(path=path).geturl()).copy_merge_params(wanted)
        with client.stream("GET", address, headers=headers) as response:
            if not response.is_success:
                advice = _advice(response.status_code, is_brave)
                raise ToolError(f"{who} answered {status_of(response)}. {advice}".strip())
            content = body_of(response, MAX_ANSWER_BYTES)
    try:
        if is_brave:
            return (_BraveAnswer.model_validate_json(content).web or _BraveSection()).results, 0
        answer = _SearxngAnswer.model_validate_json(content)
    except ValidationError:
        raise ToolError(f"{who} did not answer as SearXNG or the Brave Search API does. Check its address.") from None
    if answer.unresponsive_engines and not answer.results:
        raise ToolError(f"{who} found nothing, and {len(answer.unresponsive_engines)} of its engines did not answer.")
    return answer.results, len(answer.unresponsive_engines)


def _advice(status: int, is_brave: bool) -> str:
    if status == 429:
        return "Too many searches: wait, then try again."
    if is_brave and status in (401, 403, 422):
        return "Either its key is wrong, or the query is over 50 words."
    if status == 403:
        return "SearXNG does that unless its settings.yml lists json under search.formats."
    return "Give the connector the address that it redirects to." if 300 <= status < 400 else ""
