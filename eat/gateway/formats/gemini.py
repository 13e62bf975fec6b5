"""Google's Gemini API."""

import re
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from eat.gateway import blocks
from eat.gateway.prices import Tariff
from eat.gateway.reply import Reply
from eat.gateway.request import DEFAULT_OUTPUT_TOKENS, Limit, Request, allow, given, read
from eat.journal.events import Usage

Fields = dict[str, Raw]
BOUNDED_FIELDS = {
    *("model", "contents", "systemInstruction", "tools", "toolConfig", "safetySettings", "generationConfig"),
    *("labels", "serviceTier"),
}
BOUNDED_CONFIG = {
    *("maxOutputTokens", "thinkingConfig", "temperature", "topP", "topK", "seed", "stopSequences", "candidateCount"),
    *("responseMimeType", "responseSchema", "responseJsonSchema", "responseModalities", "mediaResolution"),
    *("frequencyPenalty", "presencePenalty", "logprobs", "responseLogprobs"),
}
SIZED_PARTS = {"text", "thought", "thoughtSignature", "functionCall", "partMetadata"}
WINDOW = 1 << 20


class _Content(Struct, gc=False):
    role: str | None = None
    parts: list[Fields] | Fields = []


_decode_content = msgspec.json.Decoder(_Content).decode


@lru_cache(maxsize=256)
def _camel(name: str) -> str:
    return re.sub("_([a-z])", lambda match: match[1].upper(), name)


def _named(fields: dict[str, Any] | None) -> dict[str, Any]:
    """The service takes each name in two spellings."""
    return {_camel(name): value for name, value in (fields or {}).items()}


def _listed(value: Any) -> list[Any]:
    """The service takes one object for a list of one."""
    return value if isinstance(value, list) else [value]


class GeminiRequest(Request):
    SYSTEM, CONVERSATION = "systemInstruction", "contents"

    def _read(self) -> None:
        self._fields, self._window = _named(self._fields), WINDOW
        self._config = config = _named(self._field("generationConfig", Fields | None))
        allow(given(self._fields), BOUNDED_FIELDS)
        allow(given(config), BOUNDED_CONFIG)
        allow([f"candidateCount={read(config, 'candidateCount', int | None) or 1}"], ["candidateCount=1"])
        if (tier := (self._field("serviceTier", str | None) or "standard").lower()) not in ("standard", "unspecified"):
            allow([f"serviceTier={tier}"])
        allow(map(str.upper, read(config, "responseModalities", list[str] | None) or ()), ["TEXT"])
        for tool in _listed(self._field("tools", list[Fields] | Fields | None) or []):
            allow(map(_camel, given(tool)), ["functionDeclarations"])
        self.max_tokens = read(config, "maxOutputTokens", Limit | None) or DEFAULT_OUTPUT_TOKENS
        contents: list[_Content] = _listed(self._field("contents", list[_Content] | _Content))
        self._roles = ["assistant" if content.role == "model" else "user" for content in contents]
        for content in (self._field("systemInstruction", _Content | None) or _Content(), *contents):
            self._read_parts(content.parts)

    def _read_parts(self, parts: list[Fields] | Fields) -> None:
        for part in _listed(parts):
            for name in () if part.keys() <= SIZED_PARTS else given(part):
                if (kind := _camel(name)) == "functionResponse":
                    self._read_parts(_decode_content(part[name]).parts)
                elif kind == "mediaResolution":
                    allow(map(_camel, given(read(part, name, Fields))), ["level"])
                elif kind == "inlineData":
                    self._read_data(_named(read(part, name, Fields)))
                else:
                    allow([kind], SIZED_PARTS)

    def _read_data(self, data: Fields) -> None:
        kind = read(data, "mimeType", str)
        if kind.startswith("image/"):
            self._add_image(data.get("data", Raw()))
        elif kind.startswith(("text/", "application/pdf")):
            self._open_ended = True
        else:
            allow([kind])  # Sound has a price of its own.

    def _limited(self, tariff: Tariff, max_tokens: int) -> dict[str, Any]:
        """The limit covers thinking too. The model that was priced is the one in the path."""
        fields = {name: value for name, value in self._fields.items() if name != "model"}
        return {**fields, "generationConfig": {**self._config, "maxOutputTokens": max_tokens}}

    def new_reply(self) -> Reply:
        return GeminiReply()

    @staticmethod
    def content(message: Any) -> blocks.Content:
        return [block for part in _listed(message["parts"]) for block in _blocks(_named(part))]


class GeminiCount(GeminiRequest):
    """Counting is free, but would have the service fetch a file by its URL."""

    def _read(self) -> None:
        self._fields = _named(self._fields)
        whole = self._field("generateContentRequest", Fields | None)
        self._fields.pop("generateContentRequest", None)
        for fields in (self._fields, whole or {}):
            self._fields = {"contents": Raw(b"[]"), **fields}
            super()._read()


def _blocks(part: dict[str, Any]) -> list[blocks.Block]:
    """Older models give a call no id, and its result is then found by the tool's name."""
    if call := part.get("functionCall"):
        return [blocks.tool_use(call.get("id", call["name"]), call["name"], call.get("args", {}))]
    if result := part.get("functionResponse"):
        answer = result.get("response") or {}
        said = next(iter(answer.values())) if len(answer) == 1 else answer
        text = said if isinstance(said, str) else msgspec.json.encode(said).decode()
        return [blocks.tool_result(result.get("id", result["name"]), text, is_error="error" in answer)]
    if data := _named(part.get("inlineData")):
        is_image = data["mimeType"].startswith("image/")
        return [blocks.image(f"data:{data['mimeType']};base64,{data['data']}") if is_image else blocks.text("[file]")]
    return [(blocks.thinking if part.get("thought") else blocks.text)(part["text"])] if part.get("text") else []


class GeminiReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Any] = []
        self._ended = False

    def add(self, event: Any) -> None:
        # Without `alt=sse`, a stream is one JSON list.
        for chunk in event if isinstance(event, list) else [event]:
            if error := chunk.get("error"):
                self.error = int(error["code"]), str(error.get("message"))
            for candidate in chunk.get("candidates") or ():
                self._ended |= candidate.get("finishReason") not in (None, "", "FINISH_REASON_UNSPECIFIED")
                self._parts += (candidate.get("content") or {}).get("parts") or ()
            self._ended |= bool((chunk.get("promptFeedback") or {}).get("blockReason"))
            # Every chunk has a running count.
            if self._ended and "usageMetadata" in chunk:
                self._count(chunk["usageMetadata"])

    def _count(self, counts: dict[str, Any]) -> None:
        self.complete = False
        kinds = ("cachedContent", "toolUsePrompt", "candidates", "thoughts", "total")
        read, tools, answer, thoughts, total = (counts.get(f"{kind}TokenCount") or 0 for kind in kinds)
        inward = counts["promptTokenCount"] + tools
        self._finish(Usage(input=inward - read, cache_read=read, output=max(answer + thoughts, total - inward)))

    def _blocks(self) -> list[blocks.Block]:
        joined: list[blocks.Block] = []
        for block in (block for part in self._parts for block in _blocks(part)):
            if (kind := block["type"]) in ("text", "thinking") and joined and joined[-1]["type"] == kind:
                joined[-1][kind] += block[kind]
            else:
                joined.append(block)
        return joined
