"""Tells a chat template's markup from ordinary words that mention it. Its place in the reply decides."""

import re
from collections.abc import Sequence

from missions.brain.loose import mapping
from missions.brain.messages import is_json
from missions.brain.parts import ToolSpec

_OPENS_THINKING = re.compile(r"\s*<think>(?! \w)")
# A mention has a space or a quotation mark before it, or punctuation after it.
_ENDS_THINKING = re.compile(r"""(?<![ \t("'“‘])</think>(?![`"'”’.,;:)]| \w)|^</think>""", re.MULTILINE)
_CALL_MARKER = re.compile(r"(?<!`)(?:<tool_call>|\[TOOL_CALLS\])\s*(?:[{\[<]|\w+[\n\[{<])|(?<!`)<function=\w+>\s*[{<]")
_CALL_ENDS = (")", "}", "]", "</tool_call>", "</function>")
_NAME_KEYS = "name|tool|tool_name|function|action"
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")


def without_thinking(text: str, *, may_be_opened: bool = True) -> str:
    """Thinking comes first or not at all. `may_be_opened`: the template may have written the opening tag itself."""
    if _OPENS_THINKING.match(text):
        return text.partition("</think>")[2].strip()
    if may_be_opened and (end := _ENDS_THINKING.search(text)) and not is_json(text):
        before = text[: end.start()]
        if "<think>" not in before and before.count("```") % 2 == 0:
            return text[end.end() :].strip()
    return text.strip()


def prints_a_call(text: str, tools: Sequence[ToolSpec]) -> bool:
    """A model that means to call a tool stops after the call, and gives the call lines of its own."""
    is_fenced = text.endswith("```")
    ending = text.removesuffix("```").rpartition("```")[2].partition("\n")[2].strip() if is_fenced else text
    if not ending.endswith(_CALL_ENDS):
        return False
    start = r"\A" if is_fenced else "^"
    opening = re.search(rf"""{start}[\[\s]{{0,20}}\{{\s*["']""", ending, re.MULTILINE)
    as_json = ending[opening.start() :] if opening else ""
    return bool(_CALL_MARKER.search(ending)) or any(
        _is_json_call(as_json, tool) or re.search(start + _function_call(tool), ending, re.MULTILINE)
        for tool in tools
        if tool.name in ending
    )


def _parameter_names(tool: ToolSpec) -> list[str]:
    return [re.escape(name) for name in mapping(tool.parameters.get("properties"))]


def _is_json_call(text: str, tool: ToolSpec) -> bool:
    """Not parsed, because a printed call is often broken too."""
    names_it = rf"""["'](?:{_NAME_KEYS})["']\s*:\s*["']{re.escape(tool.name)}["']"""
    has_arguments = rf"""["'](?:{"|".join([*_ARGUMENT_KEYS, *_parameter_names(tool)])})["']\s*:"""
    return bool(re.search(names_it, text) and re.search(has_arguments, text))


def _function_call(tool: ToolSpec) -> str:
    keyword = "|".join(rf"{name}\s*[=:]" for name in _parameter_names(tool)) or r"\)"
    return rf"""\[?{re.escape(tool.name)}(?:\(\s*(?:["'{{)]|{keyword})|\s*\{{\s*["'])"""
