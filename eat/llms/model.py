"""One interface to every model. Messages and tools are written as in Anthropic's Messages API."""

import itertools
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

Block = dict[str, Any]
Message = dict[str, Any]
Tool = dict[str, Any]
LONGEST_PAUSE_SEC = 30
OVERFLOWS = (
    *("prompt is too long", "context_length_exceeded", "context length", "context window", "context limit"),
    *("context size", "too many tokens", "maximum model length", "request_too_large"),
)


class ModelError(Exception):
    """The service refused a call, and would refuse it again."""


class ContextLengthExceededError(ModelError):
    pass


class OutputLengthExceededError(ModelError):
    pass


class OutOfBudgetError(ModelError):
    pass


class Unavailable(Exception):
    """The service may answer later."""


class ModelSettings(msgspec.Struct):
    provider: str
    name: str
    """As its service knows it."""
    context_window: int
    temperature: float | None = None
    disable_thinking: bool = False
    fields: dict[str, Any] = {}
    """Added to each request."""


class Reply(NamedTuple):
    content: list[Block]
    input_tokens: int
    output_tokens: int
    is_cut: bool = False
    """It ended at the limit on output."""

    def whole(self) -> "Reply":
        if self.is_cut:
            raise OutputLengthExceededError(f"The reply was cut off after {self.output_tokens} tokens.")
        return self

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.content if block["type"] == "text")

    @property
    def tool_calls(self) -> list[Block]:
        return [block for block in self.content if block["type"] == "tool_use"]

    @property
    def message(self) -> Message:
        """No service takes an empty message back."""
        return {"role": "assistant", "content": self.content or [text_block("(nothing)")]}


class Model(ABC):
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.input_tokens = self.output_tokens = 0
        self.latest = Reply([], 0, 0)

    def call(self, prompt: str, message_history: Sequence[Message] = (), **_: Any) -> str:
        """The answer to `prompt`, as text.

        model.call("What is wrong with this loop?", message_history=[])
        """
        return self.reply([*message_history, {"role": "user", "content": prompt}]).whole().text

    def reply(self, messages: Sequence[Message], *, system: str = "", tools: Sequence[Tool] = ()) -> Reply:
        """An outage is waited out: the run knows of it too, and ends the agent if it lasts."""
        systems = [system, *(message["content"] for message in messages if message["role"] == "system")]
        turns = [message for message in messages if message["role"] != "system"]
        for failures in itertools.count():
            try:
                self.latest = self._send(turns, "\n\n".join(filter(None, systems)), list(tools))
                break
            except Unavailable as error:
                print(f"The model service failed, and will be tried again: {error}", file=sys.stderr, flush=True)
                time.sleep(min(0.5 * 2 ** min(failures, 10), LONGEST_PAUSE_SEC))
        self.input_tokens += self.latest.input_tokens
        self.output_tokens += self.latest.output_tokens
        return self.latest

    @abstractmethod
    def _send(self, messages: list[Message], system: str, tools: list[Tool]) -> Reply: ...


def failure(status: int | None, message: str) -> Exception:
    """`status` is None without an answer, and 200 for an error in the middle of a stream."""
    if status == 402:
        return OutOfBudgetError(message)
    if status == 413 or (status == 400 and any(words in message.lower() for words in OVERFLOWS)):
        return ContextLengthExceededError(message)
    return Unavailable(message) if status in (None, 200, 408, 409, 429) or (status or 0) >= 500 else ModelError(message)


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def image_block(media_type: str, data: str) -> Block:
    """`data` is in base64."""
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def as_blocks(content: str | list[Block]) -> list[Block]:
    return [text_block(content)] if isinstance(content, str) else content


def tool_result(call: Block, content: list[Block], *, is_error: bool = False) -> Block:
    family = {"toolset_name": call["toolset_name"]} if call.get("toolset_name") else {}
    return {"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": is_error, **family}
