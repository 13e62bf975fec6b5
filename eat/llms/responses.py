"""OpenAI's newer models, which take tools together with reasoning only in its Responses API."""

import json
from collections.abc import Iterator
from typing import Any, cast

import openai

from eat.llms.compatible import Compatible, data_url, tool_use
from eat.llms.model import Block, Message, Reply, Tool, as_blocks, failure, text_block

RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}


class Responses(Compatible):
    def _send(self, messages: list[Message], system: str, tools: list[Tool]) -> Reply:
        if not tools:
            return super()._send(messages, system, tools)
        fields = {RENAMED.get(name, name): value for name, value in self._fields().items()}
        if effort := fields.pop("reasoning_effort", None):
            fields["reasoning"] = {"effort": effort, **fields.get("reasoning", {})}
        try:
            answer = self._client.responses.create(
                model=self.settings.name,
                instructions=system or openai.omit,
                input=cast(Any, [item for message in messages for item in _items(message)]),
                tools=cast(Any, [_function(tool) for tool in tools]),
                store=False,
                include=["reasoning.encrypted_content"],
                extra_body=fields,
            )
        except openai.APIError as error:
            raise failure(getattr(error, "status_code", None), str(error)) from None
        if answer.error:
            raise failure(
                500 if answer.error.code in ("server_error", "rate_limit_exceeded") else 400, str(answer.error)
            )
        content = [block for item in answer.output for block in _blocks(item.to_dict(warnings=False))]
        tokens = (answer.usage.input_tokens, answer.usage.output_tokens) if answer.usage else (0, 0)
        return Reply(content, *tokens, is_cut=getattr(answer.incomplete_details, "reason", "") == "max_output_tokens")


def _function(tool: Tool) -> dict[str, Any]:
    """This API takes a schema for strict unless told, and then demands every property."""
    described = {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["input_schema"]}
    return {"type": "function", **described, "strict": False}


def _blocks(item: dict[str, Any]) -> list[Block]:
    """Reasoning is kept as it came, so that the model has it again in its next turn."""
    match item["type"]:
        case "function_call":
            return [tool_use(item["call_id"], item["name"], item["arguments"])]
        case "message":
            return [text_block(part.get("text") or part.get("refusal", "")) for part in item["content"]]
        case "reasoning" if item.get("encrypted_content"):
            return [{name: item[name] for name in ("type", "id", "summary", "encrypted_content")}]
    return []


def _items(message: Message) -> Iterator[dict[str, Any]]:
    for block in as_blocks(message["content"]):
        match block["type"]:
            case "reasoning":
                yield block
            case "tool_use":
                call = {"call_id": block["id"], "name": block["name"], "arguments": json.dumps(block["input"])}
                yield {"type": "function_call", **call}
            case "tool_result":
                output = [_part(inner) for inner in as_blocks(block["content"])]
                yield {"type": "function_call_output", "call_id": block["tool_use_id"], "output": output}
            case _:
                is_own = message["role"] == "assistant"
                yield {"role": message["role"], "content": block["text"] if is_own else [_part(block)]}


def _part(block: Block) -> dict[str, Any]:
    if block["type"] == "image":
        return {"type": "input_image", "image_url": data_url(block)}
    return {"type": "input_text", "text": block["text"]}
