"""What ordinary replies show about a server and a model. None of it costs a model call."""

from missions.brain.messages import Prompt, Reply, Unavailable
from missions.brain.parts import CallResult, Text
from missions.brain.provider import Brain
from missions.brain.reply_text import prints_a_call

MISSES_BEFORE_JSON = 3
# No tokenizer packs prose, or tool definitions, into more bytes a token than these.
_MOST_BYTES_PER_TOKEN, _MOST_TOOL_BYTES_PER_TOKEN = 6, 12


def note_reply(brain: Brain, prompt: Prompt, reply: Reply) -> None:
    """Choose how the next tool call is asked for. Raises Unavailable if the model never saw its tools."""
    traits = brain.traits
    if brain.is_hosted_provider or not brain.chooses_calls or reply.cut_off or reply.refused:
        return
    if not prompt.tools:
        # llama.cpp always enforces a schema, whereas its native calls depend on the model and its chat template.
        if traits.server == "llama.cpp" and not traits.calls:
            brain.learn(calls="trial")
    elif brain.calls_as_json:
        if traits.calls == "trial":
            brain.learn(calls="json" if reply.is_json_call else "native")
    elif reply.calls:
        brain.learn(missed_calls=0)
    elif tools_were_dropped(brain, prompt, reply):
        if traits.server == "llama.cpp":
            brain.learn(calls="trial", missed_calls=0)
            raise Unavailable("The server left the tools out, so calls are now asked for as JSON.", billed=True)
        note_miss(brain)  # another server may only have left them out of its count
    elif not reply.text or prints_a_call(reply.text, prompt.tools):
        note_miss(brain)


def note_miss(brain: Brain) -> None:
    if brain.is_hosted_provider:
        return
    if brain.traits.missed_calls + 1 < MISSES_BEFORE_JSON:
        brain.learn(missed_calls=brain.traits.missed_calls + 1)
    else:
        brain.learn(calls="trial", missed_calls=0)


def tools_were_dropped(brain: Brain, prompt: Prompt, reply: Reply) -> bool:
    """The server counted enough tokens for the messages, and too few for the tools as well."""
    if reply.usage is None or brain.is_ollama:  # Ollama refuses tools aloud, and may not count what it has cached
        return False
    texts = (part.text for message in prompt.messages for part in message.parts if isinstance(part, Text | CallResult))
    for_messages = sum(map(len, texts)) / _MOST_BYTES_PER_TOKEN
    for_tools = sum(len(tool.readable) for tool in prompt.tools) / _MOST_TOOL_BYTES_PER_TOKEN
    return for_messages <= reply.usage.input_tokens < for_messages + for_tools
