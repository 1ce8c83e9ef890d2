"""The servers that the settings page offers by name."""

from dataclasses import dataclass, field

from missions.brain.hosts import ANTHROPIC_URL, api_url
from missions.brain.settings import DEFAULT_URLS, BrainProvider


@dataclass(frozen=True)
class Preset:
    label: str
    hint: str
    settings: dict[str, str] = field(default_factory=dict)


def _compatible(base_url: str) -> dict[str, str]:
    return {"kind": "openai-compatible", "base_url": base_url}


PRESETS = {
    "openai": Preset("OpenAI", "Make a key at platform.openai.com.", _compatible(DEFAULT_URLS["openai-compatible"])),
    "anthropic": Preset("Anthropic", "Make a key in the Claude Console.", _compatible(ANTHROPIC_URL)),
    "gemini": Preset(
        "Gemini",
        "Make a key in Google AI Studio.",
        _compatible("https://generativelanguage.googleapis.com/v1beta/openai"),
    ),
    "openrouter": Preset("OpenRouter", "Make a key at openrouter.ai.", _compatible("https://openrouter.ai/api/v1")),
    "ollama": Preset(
        "Ollama",
        "Free, and needs no key. Test it, so that prompts are fitted to the context that Ollama loads.",
        {"kind": "ollama", "base_url": DEFAULT_URLS["ollama"]},
    ),
    "server": Preset(
        "llama.cpp, vLLM, other",
        "Any other server or proxy, or the address of Azure, DeepSeek, Mistral or Groq. "
        "llama.cpp listens on port 8080, and vLLM on 8000.",
        _compatible("http://127.0.0.1:8080/v1"),
    ),
    "offline": Preset("Offline", "A fixed recipe that needs no model, for trying Autonomy out.", {"kind": "offline"}),
    "instance": Preset("Instance’s", "The model that the administrator set, within your allowance on it."),
}


def preset_of(provider: BrainProvider | None) -> str:
    if provider is None:
        return "instance"
    if provider.kind != "openai-compatible":
        return provider.kind
    url = api_url(provider.base_url or "")
    return next((name for name, preset in PRESETS.items() if preset.settings.get("base_url") == url), "server")
