"""Fits a prompt to what is known of a model, and picks the wire that will carry it. Each is imported on first use."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from missions.brain import json_calls
from missions.brain.connection import Patience
from missions.brain.hosts import Api
from missions.brain.messages import PROBE, Answer, Prompt, Request
from missions.brain.parts import ChatMessage
from missions.brain.provider import Brain

Wire = Callable[[Brain, Request, Patience], Answer]

# With no tier named, these take the account's own, which may cost double.
_HAVE_TIERS = (Api.RESPONSES, Api.AZURE, Api.MESSAGES, Api.GEMINI)
_UNSEEN = "[This model can't see images.]"


def choose(brain: Brain, prompt: Prompt) -> tuple[Wire, Request]:
    effort: str | None = brain.provider.effort
    if brain.api == Api.CHAT:
        from missions.brain.compatible.wire import send
    else:
        from missions.brain.hosted.wire import send, usual_effort

        effort = effort or usual_effort(brain)
    if "effort" in brain.traits.rejected or prompt.purpose == PROBE:
        effort = None
    limit = min(prompt.reply_tokens or brain.reply_tokens, brain.longest_reply)
    return send, Request(fitted(brain, prompt), limit, _tier(brain, prompt), effort)


def shortest_reply(brain: Brain) -> int:
    """The lowest limit that a server takes. OpenAI's, which a proxy may lead to, refuses one below 16."""
    return 1 if brain.api == Api.MESSAGES else 16


def fitted(brain: Brain, prompt: Prompt) -> Prompt:
    """The prompt as this model is shown it."""
    if prompt.tools and brain.calls_as_json:
        return replace(json_calls.translate(_blind(prompt)), on_text=None)
    maker = None if brain.traits.rejected & {"provider_fields", "signatures"} else (brain.model, brain.api)
    messages = [
        each.without_opaque() if each.opaque and (each.opaque[0].model, each.opaque[0].api) != maker else each
        for each in prompt.messages
    ]
    prompt = replace(prompt, messages=messages)
    return prompt if brain.sees else _blind(prompt)


def _blind(prompt: Prompt) -> Prompt:
    def without_images(message: ChatMessage) -> ChatMessage:
        if not any(each.image for each in message.results):
            return message
        shown = (
            replace(each, text=f"{each.text}\n{_UNSEEN}", image=None) if each.image else each
            for each in message.results
        )
        return ChatMessage(message.role, tuple(shown))

    return replace(prompt, messages=list(map(without_images, prompt.messages)))


def _tier(brain: Brain, prompt: Prompt) -> Literal["default", "flex"] | None:
    if prompt.economy and brain.economy_saves:
        return "flex"
    has_tiers = brain.api in _HAVE_TIERS or (brain.in_catalogue and brain.in_catalogue.has_service_tiers)
    return "default" if has_tiers and "service_tier" not in brain.traits.rejected else None
