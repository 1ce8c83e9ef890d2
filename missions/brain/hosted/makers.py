"""pydantic-ai's model for each API. An SDK takes seconds to import, so only the one in use is."""

import threading
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from pydantic_ai.models import Model

from missions.brain import hosts
from missions.brain.hosted import transport
from missions.brain.hosts import Api
from missions.brain.provider import Brain

if TYPE_CHECKING:
    from openai import AsyncOpenAI

# With this given, an SDK looks for no key in the environment. The transport puts the real one in its place.
_NO_KEY = "none"
_importing = threading.Lock()


def model_of(brain: Brain) -> Model:
    with _importing:
        return _model(brain.api, brain.request_url, brain.model)


@lru_cache(maxsize=128)
def _model(api: Api, url: str, name: str) -> Model:
    makers = {
        Api.RESPONSES: _responses,
        Api.AZURE: _azure,
        Api.MESSAGES: _messages,
        Api.GEMINI: _gemini,
        Api.OPENROUTER: _openrouter,
        Api.DEEPSEEK: _deepseek,
        Api.MISTRAL: _mistral,
        Api.GROQ: _groq,
    }
    return makers[api](url, name)


def _openai_client(url: str) -> "AsyncOpenAI":
    from openai import AsyncOpenAI

    return AsyncOpenAI(base_url=url, api_key=_NO_KEY, max_retries=0, http_client=transport.client())


def _responses(url: str, name: str) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=_openai_client(url)))


def _azure(url: str, name: str) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.azure import AzureProvider

    # Azure's v1 API takes the plain client, which the provider itself makes for such an address.
    provider = AzureProvider(openai_client=_openai_client(url))  # type: ignore[call-overload]
    return OpenAIResponsesModel(name, provider=provider)


def _messages(url: str, name: str) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    make = partial(
        AsyncAnthropic, base_url=url.removesuffix("/v1"), api_key=_NO_KEY, max_retries=0, http_client=transport.client()
    )
    # The transport passes this one header on, so any that ANTHROPIC_CUSTOM_HEADERS adds is emptied.
    client = make(
        default_headers={header: "" for header in make().default_headers if header.lower() == "anthropic-beta"}
    )
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))


def _gemini(url: str, name: str) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(api_key=_NO_KEY, base_url=hosts.origin(url), http_client=transport.client())
    return GoogleModel(name.removeprefix("models/"), provider=provider)


def _openrouter(url: str, name: str) -> Model:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    return OpenRouterModel(name, provider=OpenRouterProvider(openai_client=_openai_client(url)))


def _deepseek(url: str, name: str) -> Model:
    from pydantic_ai.models.deepseek import DeepSeekChatModel
    from pydantic_ai.providers.deepseek import DeepSeekProvider

    return DeepSeekChatModel(name, provider=DeepSeekProvider(openai_client=_openai_client(url)))


def _mistral(url: str, name: str) -> Model:
    from pydantic_ai.models.mistral import MistralModel
    from pydantic_ai.providers.mistral import MistralProvider

    provider = MistralProvider(api_key=_NO_KEY, base_url=hosts.origin(url), http_client=transport.client())
    return MistralModel(name, provider=provider)


def _groq(url: str, name: str) -> Model:
    from groq import AsyncGroq
    from pydantic_ai.models.groq import GroqModel
    from pydantic_ai.providers.groq import GroqProvider

    client = AsyncGroq(base_url=hosts.origin(url), api_key=_NO_KEY, max_retries=0, http_client=transport.older_client())
    return GroqModel(name, provider=GroqProvider(groq_client=client))
