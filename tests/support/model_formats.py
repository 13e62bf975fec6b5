"""The scripted server's OpenAI and Gemini routes, written apart from the product's readers.

A request is turned into a Messages request, so that one script serves every format, and the Messages reply is turned
back. Each format is as strict as its service about what matters to a bill.
"""

import json
from typing import NamedTuple

UNLIMITED = 128_000


class Counts(NamedTuple):
    prompt: int
    cached: int
    written: int
    answer: int
    thoughts: int


def counts_of(message):
    usage = message["usage"]
    cached, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
    thoughts = usage["output_tokens"] // 3
    return Counts(
        usage["input_tokens"] + cached + written, cached, written, usage["output_tokens"] - thoughts, thoughts
    )


def words(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content or ())


def result(content):
    return [{"type": "tool_result", "content": words(content)}]


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def sse(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


def conversation(body, model, turns, tools, limit):
    """`turns` are pairs of a role and content. What the model said at one time becomes one message."""
    messages = []
    for role, content in turns:
        if role not in ("system", "developer") and not (role == "assistant" == (messages or [{}])[-1].get("role")):
            messages.append({"role": role, "content": content})
    system = "\n".join(content for role, content in turns if role in ("system", "developer"))
    limit, stream = limit or UNLIMITED, body.get("stream")
    return {
        "model": model,
        "system": system,
        "messages": messages,
        "tools": tools,
        "max_tokens": limit,
        "stream": stream,
    }


def openai_surcharge(body):
    """This project's own setting is the priority tier."""
    return body.get("n", 1) * (
        1 if body.get("service_tier") == "default" or not body["model"].startswith("gpt-") else 2
    )


class Chat:
    key_header, writes_cache = "authorization", True
    surcharge = staticmethod(openai_surcharge)

    def fault(self, body):
        """What OpenAI refuses, and a compatible server takes."""
        if body["model"].startswith("gpt-") and "chat_template_kwargs" in body:
            return "Unknown parameter: 'chat_template_kwargs'."
        if body["model"].startswith("gpt-6") and "messages" in body and body.get("tools"):
            return "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses."
        return None

    def read(self, body, http):
        turns = [
            ("user", result(m["content"])) if m["role"] == "tool" else (m["role"], words(m.get("content")))
            for m in body["messages"]
        ]
        # OpenAI's own models know only the new name, and this server's others only the old one.
        limit = body.get("max_completion_tokens" if body["model"].startswith("gpt-") else "max_tokens")
        return conversation(body, body["model"], turns, [tool["function"] for tool in body.get("tools") or ()], limit)

    def whole(self, message, body):
        text = "".join(block.get("text", "") for block in message["content"])
        calls = [
            {"id": b["id"], "type": "function", "function": {"name": b["name"], "arguments": json.dumps(b["input"])}}
            for b in message["content"]
            if b["type"] == "tool_use"
        ]
        stop = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length"}[message["stop_reason"]]
        said = {"role": "assistant", "content": text or None, **({"tool_calls": calls} if calls else {})}
        n = counts_of(message)
        usage = {
            "prompt_tokens": n.prompt,
            "completion_tokens": n.answer + n.thoughts,
            "total_tokens": n.prompt + n.answer + n.thoughts,
            "prompt_tokens_details": {"cached_tokens": n.cached, "cache_write_tokens": n.written},
            "completion_tokens_details": {"reasoning_tokens": n.thoughts},
        }
        head = {"id": message["id"], "object": "chat.completion", "created": 1, "model": message["model"]}
        return {**head, "choices": [{"index": 0, "message": said, "finish_reason": stop}], "usage": usage}

    def events(self, message, body):
        """The first, those in the middle, and those that end the stream."""
        whole = self.whole(message, body)
        [choice] = whole["choices"]
        head = {**whole, "object": "chat.completion.chunk", "usage": None}

        def chunk(delta, stop=None):
            return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": stop}]}

        middle = [chunk({"content": half}) for half in halves(choice["message"]["content"] or "") if half]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            first, second = halves(call["function"]["arguments"])
            opening = {**call, "index": index, "function": {**call["function"], "arguments": first}}
            middle += [
                chunk({"tool_calls": [c]}) for c in (opening, {"index": index, "function": {"arguments": second}})
            ]
        asked = (body.get("stream_options") or {}).get("include_usage")
        usage = [{**head, "choices": [], "usage": whole["usage"]}] if asked else []
        return chunk({"role": "assistant"}), middle, [chunk({}, choice["finish_reason"]), *usage, "[DONE]"]

    def error(self, status, message):
        return {"error": {"message": message, "type": "server_error", "param": None, "code": None}}


class Responses(Chat):
    def read(self, body, http):
        items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        turns = [("system", body.get("instructions") or "")]
        for item in items:
            if item.get("type", "").endswith("_output"):
                turns.append(("user", result(item["output"])))
            else:
                turns.append((item.get("role", "assistant"), words(item.get("content"))))
        return conversation(body, body["model"], turns, self._tools(body), body.get("max_output_tokens"))

    def _tools(self, body):
        extra = [tool for item in body["input"] if isinstance(item, dict) for tool in item.get("tools", ())]
        return [inner for tool in (*(body.get("tools") or ()), *extra) for inner in tool.get("tools", [tool])]

    def _item(self, block, number):
        if block["type"] == "reasoning":
            return block
        if block["type"] == "text":
            part = {"type": "output_text", "text": block["text"], "annotations": []}
            return {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]}
        call = {"id": f"fc_{number}", "call_id": block["id"], "name": block["name"]}
        if isinstance(block["input"], str):
            return {**call, "type": "custom_tool_call", "input": block["input"]}
        return {**call, "type": "function_call", "arguments": json.dumps(block["input"])}

    def whole(self, message, body):
        n, cut = counts_of(message), message["stop_reason"] == "max_tokens"
        items = [self._item(block, f"{message['id']}_{index}") for index, block in enumerate(message["content"])]
        return {
            "id": message["id"],
            "object": "response",
            "created_at": 1,
            "model": message["model"],
            "error": None,
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": [{**item, "status": "completed"} for item in items],
            "usage": {
                "input_tokens": n.prompt,
                "input_tokens_details": {"cached_tokens": n.cached, "cache_write_tokens": n.written},
                "output_tokens": n.answer + n.thoughts,
                "output_tokens_details": {"reasoning_tokens": n.thoughts},
                "total_tokens": n.prompt + n.answer + n.thoughts,
            },
        }

    def events(self, message, body):
        whole, middle = self.whole(message, body), []
        for index, item in enumerate(whole["output"]):
            place = {"output_index": index, "item_id": item["id"], "content_index": 0}
            empty = {key: type(item[key])() for key in ("content", "arguments", "input") if key in item}
            middle.append({"type": "response.output_item.added", **place, "item": {**item, **empty}})
            for part in item.get("content", ()):
                middle.append({"type": "response.content_part.added", **place, "part": {**part, "text": ""}})
                middle += [{"type": "response.output_text.delta", **place, "delta": h} for h in halves(part["text"])]
            if "arguments" in item:
                middle.append({"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]})
            middle.append({"type": "response.output_item.done", **place, "item": item})
        opening = {**whole, "status": "in_progress", "output": [], "usage": None}
        last = {"type": f"response.{whole['status']}", "response": whole}
        events = [{"type": "response.created", "response": opening}, *middle, last]
        first, *middle, last = ({**event, "sequence_number": number} for number, event in enumerate(events))
        return first, middle, [last]

    def error(self, status, message):
        return {"type": "error", **super().error(status, message)}


class Gemini:
    fault = staticmethod(lambda body: None)
    key_header, writes_cache = "x-goog-api-key", False

    def surcharge(self, body):
        return body.get("generationConfig", {}).get("candidateCount", 1)

    def read(self, body, http):
        turns = [("system", words(body.get("systemInstruction", {}).get("parts")))]
        for content in body["contents"]:
            answers = [part.get("functionResponse") or part.get("function_response") for part in content["parts"]]
            results = [block for answer in answers if answer for block in result(json.dumps(answer["response"]))]
            turns.append(
                ("assistant" if content.get("role") == "model" else "user", results or words(content["parts"]))
            )
        groups = [groups] if isinstance(groups := body.get("tools", []), dict) else groups
        tools = [tool for group in groups for declared in group.values() for tool in declared]
        stream = {"stream": http.match_info["method"] == "streamGenerateContent"}
        limit = body.get("generationConfig", {}).get("maxOutputTokens")
        return conversation(stream, http.match_info["gemini"], turns, tools, limit)

    def whole(self, message, body):
        parts = [
            {"text": b["text"]} if b["type"] == "text" else {"functionCall": {"name": b["name"], "args": b["input"]}}
            for b in message["content"]
        ]
        n, stop = counts_of(message), "MAX_TOKENS" if message["stop_reason"] == "max_tokens" else "STOP"
        usage = {"promptTokenCount": n.prompt, "cachedContentTokenCount": n.cached, "candidatesTokenCount": n.answer}
        usage |= {"thoughtsTokenCount": n.thoughts, "totalTokenCount": n.prompt + n.answer + n.thoughts}
        return {
            "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": stop}],
            "usageMetadata": {name: count for name, count in usage.items() if count},
            "modelVersion": message["model"],
        }

    def events(self, message, body):
        whole = self.whole(message, body)
        [candidate] = whole["candidates"]
        running = {"promptTokenCount": counts_of(message).prompt}

        def chunk(part):
            content = {"role": "model", "parts": [part]}
            return {**whole, "candidates": [{"index": 0, "content": content}], "usageMetadata": running}

        parts = candidate["content"]["parts"]
        pieces = [
            p for part in parts for p in ([{"text": h} for h in halves(part["text"])] if "text" in part else [part])
        ]
        last = {**whole, "candidates": [{**candidate, "content": {"role": "model", "parts": [{"text": ""}]}}]}
        return chunk({"text": ""}), list(map(chunk, pieces)), [last]

    def error(self, status, message):
        return {"error": {"code": status, "message": message, "status": "UNAVAILABLE"}}


ROUTES = {
    "/v1/chat/completions": Chat(),
    "/v1/responses": Responses(),
    "/v1beta/models/{gemini}:{method:(generate|streamGenerate)Content}": Gemini(),
}
