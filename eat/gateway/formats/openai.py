"""What OpenAI's two formats have in common: parts of content, service tiers, usage and errors."""

import base64
import math
import struct
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from eat.gateway import blocks
from eat.gateway.health import NO_CREDIT, true_status
from eat.gateway.prices import Tariff
from eat.gateway.providers import is_openais, needs_responses
from eat.gateway.reply import Reply
from eat.gateway.request import IMAGE_TOKENS, Request, allow, given, is_list
from eat.journal.events import Usage

SHARED_FIELDS = {
    *("model", "stream", "stream_options", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "metadata"),
    *("temperature", "top_p", "top_logprobs", "store", "user", "safety_identifier", "service_tier"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
    # Those of compatible servers.
    *("top_k", "min_p", "repetition_penalty", "chat_template_kwargs", "enable_thinking", "thinking"),
}
BOUNDED_SETTINGS = {
    "service_tier": (None, "auto", "default"),
    "prompt_cache_options.ttl": (None, "30m"),
    "reasoning.mode": (None, "standard"),
    "reasoning.experimental": (None,),
    "n": (None, 1),
    "modalities": (None, ["text"]),
    "background": (None, False),
    "search_parameters.mode": (None, "off", "auto"),
}
TEXT_PARTS = {"text", "input_text", "output_text", "refusal", "summary_text", "reasoning_text", "encrypted_content"}
IMAGE_PARTS = {"image_url", "input_image", "computer_screenshot"}
FILE_PARTS = {"file", "input_file"}
ROLES = {"system": "system", "developer": "system", "assistant": "assistant"}
"""Any other, such as a tool's, is the user's."""
REFUSALS = {
    **dict.fromkeys(("rate_limit_exceeded", "rate_limit_error", "slow_down", "429"), 429),
    **dict.fromkeys(("insufficient_quota", "billing_not_active", "402"), 402),
    **dict.fromkeys(("context_length_exceeded", "400"), 400),
    "server_is_overloaded": 503,
}
"""The HTTP status of an error that comes in a stream, by its code or its type. OpenRouter's codes are numbers."""
OWN_WINDOW, ANY_WINDOW = 1_050_000, 1 << 21
DEAREST_IMAGE_TOKENS = 50_000
"""30,000 patches at 1.62 tokens each, or eight tiles on gpt-4o-mini."""
PNG = "data:image/png;base64,iVBORw0KGgo"


class Cached(Struct, gc=False, kw_only=True):
    """What can ask for a cache entry of its own. One that lasts longer than usual costs twice the input."""

    prompt_cache_breakpoint: dict[str, Any] | None = None
    cache_control: dict[str, Any] | None = None
    """For Claude behind a compatible server."""

    def __post_init__(self) -> None:
        if self.prompt_cache_breakpoint and self.prompt_cache_breakpoint.get("ttl") not in (None, "30m"):
            allow(["prompt_cache_breakpoint.ttl"])
        if self.cache_control and self.cache_control.get("ttl") not in (None, "5m"):
            allow(["cache_control.ttl"])


class _Source(Struct, gc=False):
    url: str | None = None
    file_data: str | None = None


class _Part(Cached):
    type: str
    image_url: _Source | str | None = None
    file: _Source | None = None
    file_url: str | None = None
    file_data: str | None = None


_decode_parts = msgspec.json.Decoder(list[_Part]).decode


def _is_link(source: str | None) -> bool:
    """Anything else is the data itself, as a `data:` URL or as bare base64."""
    return bool(source) and ":" in (head := str(source)[:100]) and not head.startswith("data:")


def _image_tokens(url: str, model: str) -> int:
    """At the dearest, ten screenshots would hold back dollars. Newer GPT models take 1.2 tokens for 32 by 32 pixels."""
    if url.startswith(PNG) and needs_responses(model):
        with suppress(ValueError, struct.error):
            width, height = struct.unpack_from(">II", base64.b64decode(url[:60].partition(",")[2][:32]), 16)
            return min(max(2 * math.ceil(width / 32) * math.ceil(height / 32), IMAGE_TOKENS), DEAREST_IMAGE_TOKENS)
    return DEAREST_IMAGE_TOKENS


class OpenAIRequest(Request):
    def _read_settings(self, own_fields: set[str]) -> None:
        self.model = self._field("model", str)
        self._window = OWN_WINDOW if self._is_openais else ANY_WINDOW
        allow(given(self._fields), SHARED_FIELDS | own_fields)
        for name, bounded in BOUNDED_SETTINGS.items():
            outer, _, inner = name.partition(".")
            value = (self._field(outer, dict[str, Any] | None) or {}).get(inner) if inner else self._field(outer, Any)
            if value not in bounded:
                allow([f"{name}={value}"])

    def _read_parts(self, content: Raw) -> None:
        for part in _decode_parts(content) if is_list(content) else ():
            if part.type in IMAGE_PARTS:
                self._read_image((part.image_url.url if isinstance(part.image_url, _Source) else part.image_url) or "")
            elif part.type in FILE_PARTS:
                self._open_ended = True
                if part.file_url or _is_link(part.file_data) or (part.file and _is_link(part.file.file_data)):
                    self.web = "file by URL"
            elif part.type not in TEXT_PARTS:
                allow([part.type])

    def _read_image(self, url: str) -> None:
        """Compatible servers take a PDF or a video here too."""
        self._add_image(url, _image_tokens(url, self.model))
        self._open_ended |= url.startswith("data:") and not url.startswith("data:image/")
        if _is_link(url):
            self.web = "image by URL"
            self._open_ended |= not self._is_openais

    @property
    def _is_openais(self) -> bool:
        return is_openais(self.model)

    def _with_limit(self, tariff: Tariff, max_tokens: int, *names: str) -> dict[str, Any]:
        """A small server refuses a limit beyond its context, so none is added where output is free."""
        fields: dict[str, Any] = dict(self._fields)
        if tariff.rates().output:
            fields |= dict.fromkeys(names, max_tokens)
        if self._is_openais:
            fields["service_tier"] = "default"  # Else the project's own setting applies, which may cost twice as much.
        if tariff.is_routed:
            # OpenRouter would otherwise pick among a model's sellers, of whom the listed price is the cheapest's.
            rates = tariff.rates(self.size)
            most = {"prompt": round(rates.input * 1e6, 6), "completion": round(rates.output * 1e6, 6)}
            fields["provider"] = {"max_price": most}
        return fields


def parts(content: Any) -> list[blocks.Block]:
    return [blocks.text(content)] if content and isinstance(content, str) else [_block(part) for part in content or ()]


def text_or_parts(content: Any) -> blocks.Content:
    return content if isinstance(content, str) else parts(content)


def _block(part: dict[str, Any]) -> blocks.Block:
    if url := part.get("image_url"):
        return blocks.image(url if isinstance(url, str) else url["url"])
    return blocks.text(part.get("text", part.get("refusal", f"[{part['type']}]")))


class OpenAIReply(Reply):
    _has_output = False
    _reported_usd = 0.0

    def cost(self, tariff: Tariff) -> float:
        """OpenRouter's sellers differ in their prices for the cache too, and it says what the call cost."""
        return max(super().cost(tariff), self._reported_usd if tariff.is_routed else 0)

    def _count(self, counts: dict[str, Any], inward: str, outward: str) -> None:
        """The input includes the cached tokens. Some compatible servers count reasoning only in the total."""
        self.complete = False
        total, details = counts[inward], counts.get(f"{inward}_details") or {}
        read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
        written = min(written, total - read)  # Chat Completions can count a token as both.
        self._reported_usd = float(counts["cost"]) if isinstance(counts.get("cost"), int | float) else 0
        output = max(counts[outward], (counts.get("total_tokens") or 0) - total)
        self._finish(Usage(input=total - read - written, cache_write=written, cache_read=read, output=output))

    def _fail(self, error: dict[str, Any]) -> None:
        code, message = str(error.get("code")), str(error.get("message"))
        status = REFUSALS.get(code) or REFUSALS.get(str(error.get("type"))) or (402 if NO_CREDIT.search(code) else None)
        status = status and true_status(status, message)
        self.error = status or 502, f"{code}: {message}"
        self.unbilled = None if self._has_output else status
