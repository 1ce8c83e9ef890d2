"""The providers' own APIs, for the scripted model: what each refuses, and how it streams a reply.

The rules are from the makers' docs. Fields and events are checked against the types of their SDKs.
"""

import hashlib
import json
import re
from functools import cache

from pydantic import TypeAdapter

CHOICES = {"oneOf", "anyOf", "allOf"}


def sse(events, named=False):
    return [(f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n" for event in events]


def pieces(answer):
    text = answer.text or ""
    if answer.drips_until:
        return re.findall(r"\s*\S+", text)
    return list(filter(None, [text[: len(text) // 2], text[len(text) // 2 :]]))


def seal(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def as_call(call_id, name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def text_in(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "[image]") for part in content)


def unanswered(messages):
    """Every provider wants each call's result straight after it."""
    for place, message in enumerate(messages):
        ids = [each["id"] for each in message.get("tool_calls") or ()]
        if ids != [each.get("tool_call_id") for each in messages[place + 1 : place + 1 + len(ids)]]:
            return "A tool call has no result straight after it."


class Chat:
    """It refuses nothing: a test adds the quirk of the server that it imitates."""

    route, model, caches = "/v1/chat/completions", "scripted", False

    def messages(self, body):
        return body["messages"]

    def tools(self, body):
        return {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", [])}

    def schema_name(self, body):
        return body.get("response_format", {}).get("json_schema", {}).get("name")

    def limit(self, body):
        return body.get("max_tokens") or body.get("max_completion_tokens") or 10**9

    def refusal(self, body):
        return None

    def error(self, status, message, code):
        return {"error": {"message": message, "code": code}}

    def broken_stream(self, request, error):
        begun = [self._chunk(request, {"content": "Let me"})] if error.after_a_token else []
        return sse([*begun, {"error": {"message": "Overloaded", "type": "overloaded_error"}}])

    def whole(self, request, answer, calls, usage):
        message = {"role": "assistant", "content": answer.text, "tool_calls": calls or None}
        return {"choices": [{"index": 0, "message": message, "finish_reason": self._ending(answer)}], **usage}

    def stream(self, request, answer, calls, usage):
        deltas = [{"content": piece} for piece in pieces(answer)]
        for index, each in enumerate(calls):
            arguments = each["function"]["arguments"]
            start = each | {"index": index, "function": each["function"] | {"arguments": arguments[:5]}}
            deltas += [
                {"tool_calls": [start]},
                {"tool_calls": [{"index": index, "function": {"arguments": arguments[5:]}}]},
            ]
        chunks = [*(self._chunk(request, delta) for delta in deltas), self._chunk(request, {}, self._ending(answer))]
        return [*sse([*chunks, self._chunk(request, {}) | {"choices": [], **usage}]), "data: [DONE]\n\n"]

    def _chunk(self, request, delta, ending=None):
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": request.body["model"]}
        head |= {"service_tier": request.tier} if request.tier != "default" else {}
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}

    def _ending(self, answer):
        return answer.finish_reason or ("tool_calls" if answer.calls else "stop")


@cache
def _anthropic():
    from anthropic.types import RawMessageStreamEvent
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    return MessageCreateParamsStreaming.__annotations__.keys(), TypeAdapter(list[RawMessageStreamEvent])


class Messages:
    route, model, caches = "/v1/messages", "claude-opus-5-6", True
    # A schema has no name here, and a tick's is not sent at all.
    _ASKED_FOR = {'{"complete"': "plan", '{"reason"': "rubric", '{"actions"': "actions", '{"sentences"': "narrative"}

    def messages(self, body):
        found = [{"role": "system", "content": text_in(body["system"])}] if body.get("system") else []
        for message in body["messages"]:
            blocks = message["content"]
            texts = [block["text"] for block in blocks if block["type"] == "text"]
            if message["role"] == "assistant":
                calls = [as_call(each["id"], each["name"], each["input"]) for each in blocks if "input" in each]
                thoughts = [block for block in blocks if block["type"] == "thinking"]
                found.append(
                    {"role": "assistant", "content": "".join(texts), "tool_calls": calls, "thoughts": thoughts}
                )
                continue
            results = (block for block in blocks if block["type"] == "tool_result")
            found += [
                {"role": "tool", "tool_call_id": each["tool_use_id"], "content": text_in(each["content"])}
                for each in results
            ]
            found += [{"role": "user", "content": text} for text in texts]
        return found

    def tools(self, body):
        return {tool["name"]: tool["input_schema"] for tool in body.get("tools", [])}

    def schema_name(self, body):
        system = text_in(body.get("system") or "")
        described = next((name for start, name in self._ASKED_FOR.items() if start in system), None)
        return described or ("test" if "format" in body.get("output_config", {}) else None)

    def limit(self, body):
        return body["max_tokens"]

    def refusal(self, body):
        if unknown := body.keys() - _anthropic()[0]:
            return f"{unknown.pop()}: Extra inputs are not permitted"
        if any(CHOICES & schema.keys() for schema in self.tools(body).values()):
            return "tools.0.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
        if json.dumps(body).count('"cache_control": {') > 4:
            return "A maximum of 4 blocks with cache_control may be provided."
        if body.get("thinking", {}).get("budget_tokens", 0) >= body["max_tokens"]:
            return "`max_tokens` must be greater than `thinking.budget_tokens`."
        blocks = [block for message in body["messages"] for block in message["content"]]
        if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return "messages: text content blocks must be non-empty"
        messages = self.messages(body)
        for place, message in enumerate(messages):
            if any(
                each["signature"] != self._signature(body, messages[:place]) for each in message.get("thoughts", ())
            ):
                return f"messages.{place}.content.0: Invalid `signature` in `thinking` block"
        return unanswered(messages)

    def _signature(self, body, before):
        """A thought is bound to its model, and to all that came before it."""
        return seal(body["model"], self.tools(body), before)

    def error(self, status, message, code):
        kinds = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
        return {"type": "error", "error": {"type": kinds.get(status, "api_error"), "message": message}}

    def broken_stream(self, request, error):
        events = [self._start(request, {"input_tokens": request.size // 4, "output_tokens": 1})]
        if error.after_a_token:
            events += self._block(0, {"type": "text", "text": ""}, [{"type": "text_delta", "text": "Let me"}])[:-1]
        return sse([*events, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}], True)

    def stream(self, request, answer, calls, usage):
        blocks = []
        if request.body.get("thinking", {}).get("type") in ("adaptive", "enabled"):
            signature = {"type": "signature_delta", "signature": self._signature(request.body, request.messages)}
            deltas = [{"type": "thinking_delta", "thinking": answer.thought}, signature]
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if answer.text:
            blocks.append(
                ({"type": "text", "text": ""}, [{"type": "text_delta", "text": each} for each in pieces(answer)])
            )
        for each in calls:
            start = {"type": "tool_use", "id": each["id"], "name": each["function"]["name"], "input": {}}
            blocks.append((start, [{"type": "input_json_delta", "partial_json": each["function"]["arguments"]}]))
        counted, cache = usage["usage"], usage["usage"].get("prompt_tokens_details", {})
        read, written = cache.get("cached_tokens", 0), cache.get("cache_write_tokens", 0)
        given = {"input_tokens": counted["prompt_tokens"] - read - written, "output_tokens": 1}
        given |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        endings = {"length": "max_tokens", "content_filter": "refusal", None: "tool_use" if calls else "end_turn"}
        ending = {"stop_reason": endings[answer.finish_reason], "stop_sequence": None}
        events = [self._start(request, given)]
        events += [event for index, block in enumerate(blocks) for event in self._block(index, *block)]
        events.append(
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": counted["completion_tokens"]}}
        )
        _anthropic()[1].validate_python(events)
        return sse([*events, {"type": "message_stop"}], named=True)

    def _start(self, request, usage):
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request.body["model"]}
        return {"type": "message_start", "message": message | {"content": [], "usage": usage}}

    def _block(self, index, start, deltas):
        return [
            {"type": "content_block_start", "index": index, "content_block": start},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]


@cache
def _openai():
    from openai.types.responses import Response
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    return ResponseCreateParamsStreaming.__annotations__.keys(), Response


class Responses:
    route, model, caches = "/v1/responses", "gpt-6.1-sol", True

    def messages(self, body):
        found = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "function_call_output":
                found.append({"role": "tool", "tool_call_id": item["call_id"], "content": text_in(item["output"])})
            elif item.get("role", "assistant") != "assistant":
                found.append({"role": item["role"], "content": text_in(item["content"])})
            else:
                if found[-1]["role"] != "assistant":
                    found.append({"role": "assistant", "content": "", "tool_calls": [], "thoughts": []})
                if kind == "function_call":
                    found[-1]["tool_calls"].append(as_call(item["call_id"], item["name"], item["arguments"]))
                elif kind == "reasoning":
                    found[-1]["thoughts"].append(item)
                else:
                    found[-1]["content"] += text_in(item["content"])
        return found

    def tools(self, body):
        return {tool["name"]: tool["parameters"] for tool in body.get("tools", [])}

    def schema_name(self, body):
        return body.get("text", {}).get("format", {}).get("name")

    def limit(self, body):
        return body["max_output_tokens"]

    def refusal(self, body):
        if unknown := body.keys() - _openai()[0]:
            return f"Unknown parameter: '{unknown.pop()}'."
        if body["max_output_tokens"] < 16:
            return "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
        schemas = [*self.tools(body).values(), body.get("text", {}).get("format", {}).get("schema", {"type": "object"})]
        if any(schema.get("type") != "object" or (CHOICES | {"enum", "not"}) & schema.keys() for schema in schemas):
            return "Invalid schema: it must have type 'object' and not have 'oneOf'/'anyOf'/'allOf' at the top level."
        for item in body["input"]:
            if item.get("type") == "reasoning" and item.get("encrypted_content") != seal(body["model"], item["id"]):
                return f"The encrypted content for item {item['id']} could not be verified."
            needed = f"rs_{item.get('id', '').partition('_')[2].partition('_')[0]}"
            if item.get("id") and not any(other.get("id") == needed for other in body["input"]):
                return f"Item '{item['id']}' was provided without its required 'reasoning' item: '{needed}'."
        return unanswered(self.messages(body))

    def error(self, status, message, code):
        return {"error": {"message": message, "type": "invalid_request_error" if status == 400 else None, "code": code}}

    def broken_stream(self, request, error):
        events = [{"type": "response.created", "response": self._response(request, "in_progress")}]
        if error.after_a_token:
            events.append(
                {
                    "type": "response.output_text.delta",
                    "item_id": "msg_1",
                    "output_index": 0,
                    "content_index": 0,
                    "delta": "Let me",
                }
            )
        failed = self._response(request, "failed") | {"error": {"code": "server_error", "message": "Overloaded"}}
        return sse([*events, {"type": "response.failed", "response": failed}], named=True)

    def stream(self, request, answer, calls, usage):
        own = seal(request.messages)[:8]
        thought = {
            "type": "reasoning",
            "id": f"rs_{own}",
            "summary": [{"type": "summary_text", "text": answer.thought}],
        }
        output = [thought | {"encrypted_content": seal(request.body["model"], thought["id"])}]
        if answer.text:
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            output.append(
                {"type": "message", "id": f"msg_{own}", "role": "assistant", "status": "completed", "content": content}
            )
        for place, each in enumerate(calls):
            output.append(
                {"type": "function_call", "id": f"fc_{own}_{place}", "call_id": each["id"], **each["function"]}
            )
        events = [{"type": "response.created", "response": self._response(request, "in_progress")}]
        for index, item in enumerate(output):
            at = {"output_index": index, "item_id": item["id"]}
            is_text = item["type"] == "message"
            summary = {"type": "response.reasoning_summary_part.added", **at, "summary_index": 0}
            events.append(
                {"type": "response.output_item.added", **at, "item": item | ({"content": []} if is_text else {})}
            )
            events += [
                {"type": "response.output_text.delta", **at, "content_index": 0, "delta": each}
                for each in pieces(answer) * is_text
            ]
            events += [summary | {"part": part} for part in item.get("summary", ())]
            events.append({"type": "response.output_item.done", **at, "item": item})
        counted = usage["usage"]
        given = {"input_tokens": counted["prompt_tokens"], "output_tokens": counted["completion_tokens"]}
        given |= {"total_tokens": sum(given.values()), "output_tokens_details": {"reasoning_tokens": 0}}
        given["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0} | counted.get(
            "prompt_tokens_details", {}
        )
        status = "incomplete" if answer.finish_reason else "completed"
        whole = self._response(request, status) | {"output": output, "usage": given, "service_tier": request.tier}
        if answer.finish_reason:
            whole["incomplete_details"] = {"reason": answer.finish_reason.replace("length", "max_output_tokens")}
        _openai()[1].model_validate(whole)
        return sse([*events, {"type": f"response.{status}", "response": whole}], named=True)

    def _response(self, request, status):
        head = {"id": "resp_1", "object": "response", "created_at": 1, "model": request.body["model"], "status": status}
        return head | {"output": [], "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}


DIALECTS = {"chat": Chat(), "messages": Messages(), "responses": Responses()}
