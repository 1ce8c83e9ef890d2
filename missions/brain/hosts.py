"""Which API a server speaks, and where its routes are. Hosts are listed here, and models nowhere."""

import re
from enum import StrEnum
from functools import lru_cache
from urllib.parse import urlsplit

ANTHROPIC_URL = "https://api.anthropic.com/v1"


class Api(StrEnum):
    CHAT = "chat"  # the compatible wire. Every other is on the hosted one.
    RESPONSES = "responses"
    MESSAGES = "messages"
    AZURE = "azure"
    GEMINI = "gemini"
    OPENROUTER = "openrouter"
    DEEPSEEK = "deepseek"
    MISTRAL = "mistral"
    GROQ = "groq"


# Each stands for its subdomains too.
PROVIDERS = {
    "api.openai.com": Api.RESPONSES,
    "api.anthropic.com": Api.MESSAGES,
    "openai.azure.com": Api.AZURE,
    "cognitiveservices.azure.com": Api.AZURE,
    "services.ai.azure.com": Api.AZURE,
    "generativelanguage.googleapis.com": Api.GEMINI,
    "openrouter.ai": Api.OPENROUTER,
    "api.deepseek.com": Api.DEEPSEEK,
    "api.mistral.ai": Api.MISTRAL,
    "api.groq.com": Api.GROQ,
}
# Where a provider has only one such root, any path that was pasted after its host means that one.
_ROOTS = {Api.AZURE: "/openai/v1", Api.GEMINI: "/v1beta/openai", Api.GROQ: "/openai/v1", Api.OPENROUTER: "/api/v1"}


@lru_cache(maxsize=1024)
def is_at(url: str, domain: str) -> bool:
    return f".{(urlsplit(url).hostname or '').rstrip('.')}".endswith(f".{domain}")


@lru_cache(maxsize=256)
def provider_at(url: str) -> Api | None:
    """The API of the hosted provider that has this address."""
    api = next((api for domain, api in PROVIDERS.items() if is_at(url, domain)), None)
    return Api.MESSAGES if api and urlsplit(url).path.startswith("/anthropic") else api


def api_of(url: str, protocol: str, refused: frozenset[str]) -> Api:
    """`refused` holds the APIs on which the server has said that it does not serve the model."""
    provider = provider_at(url)
    if protocol != "auto":
        return Api.AZURE if (protocol, provider) == (Api.RESPONSES, Api.AZURE) else Api(protocol)
    if provider:
        return Api.CHAT if Api.RESPONSES in refused else provider
    return Api.RESPONSES if Api.CHAT in refused else Api.CHAT


def origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


@lru_cache(maxsize=256)
def api_url(base_url: str) -> str:
    """The API's root, from a base URL with or without `/v1`, a last slash or the whole route."""
    url = re.sub(r"/(chat/completions|responses|messages)$", "", base_url.rstrip("/"))
    if (provider := provider_at(url)) in _ROOTS:
        return origin(url) + _ROOTS[provider]
    return url if urlsplit(url).path not in ("", "/api", "/anthropic") else f"{url}/v1"


def key_headers(api: Api, url: str, key: str) -> dict[str, str]:
    key = key or "none"
    bearer = {"Authorization": f"Bearer {key}"}
    if api == Api.MESSAGES:  # a proxy may want either
        return {"x-api-key": key, "anthropic-version": "2023-06-01"} | ({} if provider_at(url) else bearer)
    return {"x-goog-api-key": key} if api == Api.GEMINI and "/openai/" not in url else bearer
