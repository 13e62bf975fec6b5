"""OpenAI's Chat Completions, as OpenAI and compatible servers speak it."""

from collections import defaultdict
from typing import Any

from msgspec import Raw

from eat.gateway import blocks
from eat.gateway.formats.openai import ROLES, Cached, OpenAIReply, OpenAIRequest, parts, text_or_parts
from eat.gateway.prices import Tariff
from eat.gateway.reply import Reply
from eat.gateway.request import Limit, allow, given

LIMITS = ("max_completion_tokens", "max_tokens")
BOUNDED_FIELDS = {
    *("messages", *LIMITS, "n", "modalities", "stop", "seed", "response_format", "reasoning_effort", "verbosity"),
    *("frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "functions", "function_call"),
    "search_parameters",
}
DEFAULT_TOKENS = 16_384
"""This API refuses a limit above the model's own, and gpt-4o has this one."""
THOUGHTS = ("reasoning_content", "reasoning")


class _Message(Cached):
    role: str
    content: Raw = Raw()
    audio: dict[str, Any] | None = None


class _Tool(Cached):
    type: str = "function"


class ChatRequest(OpenAIRequest):
    SYSTEM, CONVERSATION = "", "messages"

    def _read(self) -> None:
        self._read_settings(BOUNDED_FIELDS)
        self.max_tokens = min(filter(None, (self._field(n, Limit | None) for n in LIMITS)), default=DEFAULT_TOKENS)
        allow((tool.type for tool in self._field("tools", list[_Tool] | None) or ()), ("function", "custom"))
        for message in self._field("messages", list[_Message]):
            self._roles.append(ROLES.get(message.role, "user"))
            self._read_parts(message.content)
            if message.audio:
                allow(["audio"])
        self._streams = bool(self._field("stream", bool | None))
        self._options = self._field("stream_options", dict[str, Any] | None) or {}

    def _limited(self, tariff: Tariff, max_tokens: int) -> dict[str, Any]:
        # OpenAI's reasoning models refuse the old name, and some compatible servers pass over the new one.
        usual = LIMITS[0] if self._is_openais else LIMITS[1]
        fields = self._with_limit(tariff, max_tokens, usual, *(name for name in given(self._fields) if name in LIMITS))
        if self._is_openais:
            fields.pop("max_tokens", None)
        fields.pop("search_parameters", None)  # xAI's leave to search, which grok-cli gives with most prompts.
        if self._streams:
            fields["stream_options"] = {**self._options, "include_usage": True}
        return fields

    def new_reply(self) -> Reply:
        return ChatReply(wants_usage=bool(self._options.get("include_usage")))

    @staticmethod
    def content(message: Any) -> blocks.Content:
        if message["role"] == "tool":
            return [blocks.tool_result(message.get("tool_call_id"), text_or_parts(message["content"]))]
        return text_or_parts(message["content"])


class ChatReply(OpenAIReply):
    def __init__(self, *, wants_usage: bool = True) -> None:
        super().__init__()
        self._wants_usage, self._ended = wants_usage, False
        self._words: list[str] = []
        self._thoughts: list[str] = []
        self._calls: defaultdict[int, defaultdict[str, str]] = defaultdict(lambda: defaultdict(str))

    def add(self, event: Any) -> None:
        if event.get("error"):
            return self._fail(event["error"])
        for choice in event.get("choices") or ():
            self._has_output = True
            self._ended |= bool(choice.get("finish_reason")) or "message" in choice
            self._extend(choice.get("message") or choice.get("delta") or {})
        # Some servers put a running count in every chunk.
        if event.get("usage") and self._ended:
            self._count(event["usage"], "prompt_tokens", "completion_tokens")

    def _extend(self, delta: dict[str, Any]) -> None:
        self._words += [block["text"] for block in parts(delta.get("content") or delta.get("refusal"))]
        self._thoughts += [delta[key] for key in THOUGHTS if isinstance(delta.get(key), str)][:1]
        for place, call in enumerate(delta.get("tool_calls") or ()):
            whole, piece = self._calls[call.get("index", place)], call.get("function") or call.get("custom") or {}
            whole["id"], whole["name"] = whole["id"] or call.get("id") or "", whole["name"] or piece.get("name") or ""
            whole["arguments"] += piece.get("arguments") or piece.get("input") or ""

    def _is_for_client(self, event: Any) -> bool:
        """A client that did not ask for the usage may take for granted that every chunk has a choice."""
        return self._wants_usage or not event.get("usage") or bool(event.get("choices"))

    def _blocks(self) -> list[blocks.Block]:
        thoughts = "".join(self._thoughts)
        calls = [blocks.tool_use(call["id"], call["name"], call["arguments"]) for call in self._calls.values()]
        return [*([blocks.thinking(thoughts)] if thoughts else []), *parts("".join(self._words)), *calls]
