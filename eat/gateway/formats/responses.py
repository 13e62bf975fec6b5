"""OpenAI's Responses API, without the state that it can keep on the server."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from eat.gateway import blocks
from eat.gateway.formats.openai import ROLES, OpenAIReply, OpenAIRequest, parts, text_or_parts
from eat.gateway.prices import Tariff
from eat.gateway.providers import needs_responses
from eat.gateway.reply import Reply
from eat.gateway.request import DEFAULT_OUTPUT_TOKENS, Limit, allow

BOUNDED_FIELDS = {
    *("input", "instructions", "max_output_tokens", "max_tool_calls", "include", "text", "truncation"),
    *("background", "client_metadata"),
}
OWN_TOOLS = ("function", "custom", "namespace")
DESIGNED_TOOLS = ("local_shell", "apply_patch", "computer", "computer_use_preview", "client tool_search", "local shell")
"""OpenAI describes these to the model, and the client carries them out."""
CALLS = {f"{kind}_call" for kind in ("function", "custom_tool", "local_shell", "shell", "apply_patch", "tool_search")}
RESULTS = {*(f"{call}_output" for call in CALLS), "tool_search_output"}
SIZED_ITEMS = {
    *(*CALLS, *RESULTS, "message", "reasoning", "computer_call", "computer_call_output"),
    *("additional_tools", "agent_message", "configuration_update"),
}
FROM_MODEL = {*CALLS, "computer_call", "reasoning", "item_reference"}
ENCRYPTED = "reasoning.encrypted_content"
ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class _Tool(Struct):
    type: str
    execution: str = "server"
    environment: dict[str, Any] | str | None = None
    tools: list["_Tool"] = []

    @property
    def kind(self) -> str:
        if self.type == "shell" and isinstance(self.environment, dict):
            return f"{self.environment.get('type')} shell"
        return f"{self.execution} tool_search" if self.type == "tool_search" else self.type


class _Item(Struct, gc=False):
    type: str | None = None
    role: str = ""
    content: Raw = Raw()
    output: Raw = Raw()
    encrypted_content: Raw = Raw()
    tools: list[_Tool] = []
    reasoning: dict[str, Raw] = {}


class ResponsesRequest(OpenAIRequest):
    SYSTEM, CONVERSATION = "instructions", "input"

    def _read(self) -> None:
        self._read_settings(BOUNDED_FIELDS)
        self.max_tokens = self._field("max_output_tokens", Limit | None) or DEFAULT_OUTPUT_TOKENS
        self._included: list[str] = self._field("include", list[str] | None) or []
        self._read_tools(self._field("tools", list[_Tool] | None) or [])
        conversation = self._field("input", list[_Item] | str)
        for item in [_Item(role="user")] if isinstance(conversation, str) else conversation:
            kind = item.type or ("message" if item.role else "item_reference")
            self._roles.append("assistant" if kind in FROM_MODEL else ROLES.get(item.role, "user"))
            # These stand for text that only the server holds.
            if kind in ("item_reference", "compaction") or (kind == "reasoning" and len(item.encrypted_content) < 8):
                self._open_ended = True
            elif kind not in SIZED_ITEMS:
                allow([kind])
            if item.tools or item.reasoning:
                allow(item.reasoning, ["effort"])
                self._read_tools(item.tools)
            if item.content:
                self._read_parts(item.content)
            if kind == "computer_call_output":
                self._read_parts(Raw(msgspec.json.encode([item.output])))
            elif item.output and kind != "shell_call_output":
                self._read_parts(item.output)

    def _read_tools(self, tools: list[_Tool]) -> None:
        for tool in tools:
            allow([tool.kind], (*OWN_TOOLS, *DESIGNED_TOOLS))
            self._designed_tools += tool.kind in DESIGNED_TOOLS
            self._read_tools(tool.tools)

    def _limited(self, tariff: Tariff, max_tokens: int) -> dict[str, Any]:
        fields = self._with_limit(tariff, max_tokens, "max_output_tokens")
        if needs_responses(self.model) and ENCRYPTED not in self._included:
            # Reasoning that comes back by its id alone would have every later call reserve a whole context.
            fields["include"] = [*self._included, ENCRYPTED]
        return fields

    def new_reply(self) -> Reply:
        return ResponsesReply()

    @staticmethod
    def content(message: Any) -> blocks.Content:
        if not isinstance(message, dict):
            return text_or_parts(message)
        return _blocks(message) if message.get("type") not in (None, "message") else text_or_parts(message["content"])


def _blocks(item: dict[str, Any]) -> list[blocks.Block]:
    kind, call_id = item["type"], item.get("call_id")
    if kind == "reasoning":
        return [blocks.thinking(part["text"]) for part in item.get("content") or item.get("summary") or ()]
    if kind.endswith("_call"):
        arguments: Any = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), {})
        return [blocks.tool_use(call_id, item.get("name") or kind.removesuffix("_call"), arguments)]
    if kind.endswith("_output"):
        output = item.get("output", "")
        if kind == "shell_call_output":
            output = "".join(chunk["stdout"] + chunk["stderr"] for chunk in output)
        return [blocks.tool_result(call_id, text_or_parts([output] if isinstance(output, dict) else output))]
    return parts(item.get("content"))


class ResponsesReply(OpenAIReply):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Any] = []

    def add(self, event: Any) -> None:
        kind = event.get("type", "")
        self._has_output |= kind.startswith("response.output")
        if kind == "error":
            self._fail(event.get("error") or event)
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in ENDINGS or not kind:
            response = event["response"] if kind else event
            self._items = response.get("output") or self._items
            self._has_output |= bool(self._items)
            if response.get("error"):
                self._fail(response["error"])
            self._count(response["usage"], "input_tokens", "output_tokens")

    def _blocks(self) -> list[blocks.Block]:
        return [block for item in self._items for block in _blocks(item)]
