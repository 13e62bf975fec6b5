"""Anthropic's Messages API."""

from contextlib import suppress
from copy import copy
from typing import Any

import msgspec
from msgspec import Raw, Struct

from eat.gateway.blocks import Block, Content
from eat.gateway.prices import REGIONAL, Tariff
from eat.gateway.reply import Reply
from eat.gateway.request import Limit, Request, allow, given, is_list
from eat.journal.events import Usage

# Anything else, such as fast mode, fallback models or a container, changes the price or adds turns on the server.
BOUNDED_FIELDS = {
    *("model", "messages", "max_tokens", "system", "tools", "tool_choice", "thinking", "stream", "metadata"),
    *("temperature", "top_p", "top_k", "stop_sequences", "output_config", "context_management", "cache_control"),
    *("service_tier", "inference_geo", "diagnostics"),
}
BOUNDED_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_", "web_search_")
SIZED_BLOCKS = {"text", "thinking", "redacted_thinking", "tool_use", "tool_result", "tool_reference", "image"}
DEFAULT_SEARCHES = 5
SMALLEST_THINKING = 1024
DELTA_KEYS = ("text", "thinking", "partial_json")
STREAM_ERRORS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class _Cache(Struct):
    ttl: str = "5m"


class _Block(Struct, gc=False):
    type: str = ""
    content: Raw = Raw()
    source: Raw = Raw()
    cache_control: _Cache | None = None


class _Message(Struct, gc=False):
    role: str
    content: Raw


class _Edits(Struct):
    edits: list[_Block] = []


_decode_blocks = msgspec.json.Decoder(list[_Block]).decode
_decode_block = msgspec.json.Decoder(_Block).decode


def _blocks(contents: list[Raw]) -> list[_Block]:
    blocks = [block for content in contents if is_list(content) for block in _decode_blocks(content)]
    inner = [block.content for block in blocks if block.content]
    inner += [_decode_block(block.source).content for block in blocks if block.type == "document"]
    return blocks and blocks + _blocks(inner)


def _link(blocks: list[_Block]) -> str:
    """What the service would fetch, if anything."""
    media = (block for block in blocks if block.type in ("image", "document"))
    return next((f"{block.type} by URL" for block in media if _decode_block(block.source).type == "url"), "")


class MessagesRequest(Request):
    SYSTEM, CONVERSATION, SURCHARGE = "system", "messages", REGIONAL

    def _read(self) -> None:
        self.model, self.max_tokens = self._field("model", str), self._field("max_tokens", Limit)
        messages: list[_Message] = self._field("messages", list[_Message])
        self._roles = [message.role for message in messages]
        self._tools: list[dict[str, Any]] = self._field("tools", list[dict[str, Any]] | None) or []
        self._thinking: dict[str, Any] = self._field("thinking", dict[str, Any] | None) or {}
        choice, output = (self._field(name, dict[str, Any] | None) or {} for name in ("tool_choice", "output_config"))
        self._demands_output = choice.get("type") in ("any", "tool") or bool(output.get("format"))
        edits = (self._field("context_management", _Edits | None) or _Edits()).edits
        allow(given(self._fields), BOUNDED_FIELDS)
        allow(edit.type for edit in edits if not edit.type.startswith("clear_"))
        allow(kind for tool in self._tools if not (kind := _kind(tool)).startswith(BOUNDED_TOOLS))
        contents = [self._fields.get("system", Raw()), *(message.content for message in messages)]
        blocks = _blocks(contents)
        caches = [block.cache_control for block in (*blocks, *_blocks([self._fields.get("tools", Raw())]))]
        self._hour_cache = any(c and c.ttl != "5m" for c in (*caches, self._field("cache_control", _Cache | None)))
        for block in blocks:
            if block.type == "image":
                self._add_image(block.source)
        self._open_ended = any(block.type not in SIZED_BLOCKS for block in blocks)
        self._designed_tools = sum(_kind(tool) != "custom" for tool in self._tools)
        self.searches = sum(map(_bound_searches, self._tools))
        self.web = "web_search" if self.searches else _link(blocks)

    def _limited(self, tariff: Tariff, max_tokens: int) -> dict[str, Any]:
        fields: dict[str, Any] = {**self._fields, "model": tariff.model, "max_tokens": max_tokens}
        if self.searches:
            fields["tools"] = self._tools
        thinking = self._thinking.get("budget_tokens")
        if max_tokens < self.max_tokens and isinstance(thinking, int) and thinking >= max_tokens:
            fields["thinking"] = {**self._thinking, "budget_tokens": max(max_tokens * 3 // 4, SMALLEST_THINKING)}
            if max_tokens <= SMALLEST_THINKING:
                fields["thinking"] = {"type": "disabled"}
                fields.pop("context_management", None)  # Clearing thinking is an error without thinking.
        return fields

    def renewal(self) -> Request | None:
        """The service accepts `max_tokens` 0 only unstreamed, with no output demanded. A change of thinking would miss
        the cache.
        """
        if self.searches or self._demands_output or self._thinking.get("type") == "enabled":
            return None
        unstreamed = copy(self)
        unstreamed._fields = {**self._fields, "stream": Raw(b"false")}
        return unstreamed

    def new_reply(self) -> Reply:
        return MessagesReply()

    @staticmethod
    def content(message: Any) -> Content:
        content: Content = message["content"] if isinstance(message, dict) else message
        return content


class MessagesCount(MessagesRequest):
    """Counting is free, but would have the service fetch a URL, or ask an MCP server for its tools."""

    def _read(self) -> None:
        allow(name for name in given(self._fields) if name == "mcp_servers")
        messages: list[_Message] = self._field("messages", list[_Message] | None) or []
        self.web = _link(_blocks([self._fields.get("system", Raw()), *(message.content for message in messages)]))


def _kind(tool: dict[str, Any]) -> str:
    return str(tool.get("type") or "custom")


def _bound_searches(tool: dict[str, Any]) -> int:
    if not _kind(tool).startswith("web_search_"):
        return 0
    if not isinstance(tool.get("max_uses"), int) or not 0 < tool["max_uses"] <= 1000:
        tool["max_uses"] = DEFAULT_SEARCHES
    return int(tool["max_uses"])


class MessagesReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self.begun = False
        self._counts: dict[str, Any] = {}
        self._opened: list[Block] = []
        self._parts: list[list[str]] = []

    def add(self, event: Any) -> None:
        match event["type"]:
            case "message_start" | "message":
                message, self.complete = event.get("message", event), False
                self.begun, self._counts = True, dict(message["usage"])
                if event["type"] == "message":
                    self._count()
                self._opened = [dict(block) for block in message.get("content") or ()]
                self._parts = [[] for _ in self._opened]
            case "content_block_start":
                self._opened.append(dict(event["content_block"]))
                self._parts.append([])
            case "content_block_delta":
                self._parts[event["index"]] += [str(event["delta"][key]) for key in DELTA_KEYS if key in event["delta"]]
            case "message_delta":
                self.complete = False
                self._counts |= {key: value for key, value in event["usage"].items() if value is not None}
                if event["usage"].get("output_tokens") is not None:
                    self._count()
            case "error":
                kind = str(event["error"]["type"])
                self.error = STREAM_ERRORS.get(kind, 502), kind

    def cost(self, tariff: Tariff) -> float:
        return super().cost(tariff) * (REGIONAL if self._counts.get("inference_geo") == "us" else 1)

    def _count(self) -> None:
        raw = self._counts
        written = raw.get("cache_creation_input_tokens") or 0
        hour = min((raw.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0, written)
        usage = Usage(
            input=raw["input_tokens"],
            cache_write=written - hour,
            cache_write_1h=hour,
            cache_read=raw.get("cache_read_input_tokens") or 0,
            output=raw["output_tokens"],
            web_searches=(raw.get("server_tool_use") or {}).get("web_search_requests") or 0,
        )
        self._finish(usage)

    def _blocks(self) -> list[Block]:
        blocks = []
        for block, parts in zip(self._opened, self._parts, strict=True):
            whole, text = {key: value for key, value in block.items() if key != "signature"}, "".join(parts)
            if parts and "input" in block:
                whole["input"] = text
                with suppress(msgspec.DecodeError, RecursionError):
                    whole["input"] = msgspec.json.decode(text)
            elif parts:
                whole["thinking" if "thinking" in block else "text"] = text
            blocks.append(whole)
        return blocks
