"""OpenAI, and any server that speaks its Chat Completions."""

import json
from collections.abc import Iterator
from typing import Any, cast

import openai

from eat.gateway.providers import is_openais
from eat.llms.model import Block, Message, Model, ModelError, ModelSettings, Reply, Tool, as_blocks, failure, text_block


class Compatible(Model):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._client = openai.OpenAI(max_retries=0, timeout=None)

    def _fields(self) -> dict[str, Any]:
        settings = self.settings
        fields = ({} if settings.temperature is None else {"temperature": settings.temperature}) | settings.fields
        if not settings.disable_thinking:
            return fields
        if is_openais(settings.name):  # It refuses a field that it doesn't know.
            return {"reasoning_effort": "none", **fields}
        template = {**settings.fields.get("chat_template_kwargs", {}), "enable_thinking": False}
        return {**fields, "chat_template_kwargs": template}

    def _send(self, messages: list[Message], system: str, tools: list[Tool]) -> Reply:
        turns = [{"role": "system", "content": system}] if system else []
        turns += [turn for message in messages for turn in _turns(message)]
        fields = ({"tools": [_function(tool) for tool in tools]} if tools else {}) | self._fields()
        try:
            answer = self._client.chat.completions.create(
                model=self.settings.name, messages=cast(Any, turns), extra_body=fields
            )
        except openai.APIError as error:
            raise failure(getattr(error, "status_code", None), str(error)) from None
        if not getattr(answer, "choices", None):
            raise ModelError(f"This is no answer of Chat Completions: {str(answer)[:300]}")
        choice, usage = answer.choices[0], answer.usage
        content = [text_block(choice.message.content)] if choice.message.content else []
        content += [
            tool_use(call.id, call.function.name, call.function.arguments)
            for call in choice.message.tool_calls or ()
            if call.type == "function"
        ]
        tokens = (usage.prompt_tokens, usage.completion_tokens) if usage else (0, 0)
        return Reply(content, *tokens, is_cut=choice.finish_reason == "length")


def _function(tool: Tool) -> dict[str, Any]:
    function = {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["input_schema"]}
    return {"type": "function", "function": function}


def tool_use(call_id: str, name: str, arguments: str) -> Block:
    """Broken arguments reach the tool under a name that it lacks, so that the model hears of its mistake."""
    try:
        parsed = json.loads(arguments or "{}")
    except ValueError:
        parsed = None
    given = parsed if isinstance(parsed, dict) else {"invalid_json": arguments}
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


def _turns(message: Message) -> Iterator[dict[str, Any]]:
    """A tool's message can hold only text, so its images follow as the user's."""
    blocks = message["content"]
    if isinstance(blocks, str):
        yield {"role": message["role"], "content": blocks}
    elif message["role"] == "assistant":
        calls = [
            {"id": b["id"], "type": "function", "function": {"name": b["name"], "arguments": json.dumps(b["input"])}}
            for b in blocks
            if b["type"] == "tool_use"
        ]
        yield {"role": "assistant", "content": _text(blocks), **({"tool_calls": calls} if calls else {})}
    else:
        shown = []
        for block in blocks:
            if block["type"] == "tool_result":
                inner = as_blocks(block["content"])
                yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": _text(inner) or "See below."}
                shown += [part for part in inner if part["type"] == "image"]
            else:
                shown.append(block)
        if shown:
            yield {"role": "user", "content": [_part(block) for block in shown]}


def _text(blocks: list[Block]) -> str:
    return "\n".join(block["text"] for block in blocks if block["type"] == "text")


def _part(block: Block) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": data_url(block)}} if block["type"] == "image" else block


def data_url(image: Block) -> str:
    return "data:{media_type};base64,{data}".format(**image["source"])
