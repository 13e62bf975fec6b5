"""A request in any wire format: the most that it can cost, and lowering its output to fit."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sized
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Raw

from eat.gateway.blocks import MALFORMED, Content
from eat.gateway.ledger import Quote
from eat.gateway.prices import LARGEST_CONTEXT, Tariff
from eat.gateway.reply import Reply
from eat.gateway.surrogates import decode_mended

PREAMBLE_TOKENS = 2000
"""The server adds its own text for tool use, and for each tool of its own design."""
DEFAULT_OUTPUT_TOKENS = 48_000
"""For a request that sets no limit. It leaves room for long reasoning."""
IMAGE_TOKENS = 5000
Limit = Annotated[int, Meta(ge=1, le=1 << 31)]
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_NULL = Raw(b"null")


class Unbounded(Exception):
    """The request is invalid, or its cost has no bound."""


def allow(names: Iterable[str], bounded: Container[str] = ()) -> None:
    """Whatever is not known to have a bound is refused, so that a service's new feature can't pass the budget."""
    for name in names:
        if name not in bounded:
            raise Unbounded(f"EAT can't bound the cost of `{name}`, so it can't be used under a budget.")


def given(fields: dict[str, Raw]) -> list[str]:
    return [name for name, value in fields.items() if value != _NULL]


def is_list(value: Raw) -> bool:
    return bool(value) and memoryview(value)[0] == ord("[")


def read(fields: dict[str, Raw], name: str, kind: Any) -> Any:
    try:
        return msgspec.json.decode(fields.get(name, _NULL), type=kind)
    except msgspec.ValidationError as error:
        raise Unbounded(f"This is not a valid request: {name}: {error}") from None


class Request(ABC):
    """Decodes only what pricing needs: the long strings stay bytes."""

    SYSTEM: ClassVar[str]
    CONVERSATION: ClassVar[str]
    """The fields that hold the system prompt and the messages."""
    SURCHARGE: ClassVar[float] = 1
    """The most that an account's settings can add to the list price."""

    def __init__(self, body: bytes, model: str = "") -> None:
        """`model` is for a format that names it in the path."""
        self.model = model
        self.max_tokens = DEFAULT_OUTPUT_TOKENS
        self.size = len(body)
        """In bytes of text."""
        self.searches = 0
        self.web = ""
        """What in it has the service read the web, if anything."""
        self._roles: list[str] = []
        self._window = LARGEST_CONTEXT
        """The most that a model of this service reads. Its listed window can be rounded, missing, or widened."""
        self._designed_tools = 0
        self._open_ended = self._hour_cache = False
        try:
            self._fields = decode_mended(_decode_fields, body)
            self._read()
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Unbounded(f"This is not a valid request: {error}") from None

    @abstractmethod
    def _read(self) -> None:
        """Fill in the attributes from `_fields`, and refuse what has no bound."""

    @abstractmethod
    def _limited(self, tariff: Tariff, max_tokens: int) -> dict[str, Any]:
        """The fields to send."""

    @abstractmethod
    def new_reply(self) -> Reply: ...

    @staticmethod
    @abstractmethod
    def content(message: Any) -> Content:
        """One of this format's messages, or its system prompt, in the Messages API's blocks."""

    def quote(self, tariff: Tariff, known_bytes: int = 0, known_tokens: int = 0) -> Quote:
        """No token is shorter than a byte. `known_*` are the payer's last call, which this one probably extends."""
        window = max(tariff.context_window, self._window)
        worst = min(self.size + PREAMBLE_TOKENS * (1 + self._designed_tools), window)
        likely = known_tokens + self.size - known_bytes if 0 < known_bytes <= self.size else worst
        # A document, a file or search results can be of any size, and each search has the context read again.
        if self.searches or self._open_ended:
            likely = worst = window
        rates, turns = tariff.rates(worst), self.SURCHARGE * (1 + self.searches)
        written = rates.cache_write_1h if self._hour_cache else rates.cache_write
        rate, fees = turns * max(written, rates.input, rates.cache_read), self.searches * rates.web_search
        return Quote(
            tariff.model, worst * rate + fees, min(likely, worst) * rate + fees, turns * rates.output, self.max_tokens
        )

    def encode(self, tariff: Tariff, max_tokens: int) -> bytes:
        """Always encoded anew, so that what was priced is what is sent, even if a key was given twice."""
        return msgspec.json.encode(self._limited(tariff, max_tokens))

    def renewal(self) -> "Request | None":
        """The form in which it can be sent again for no output, to keep it in the prompt cache."""
        return None

    def news(self, *, first: bool = False) -> list[tuple[str, Content]]:
        """What the model hasn't seen before: the messages since its last reply, and at first the system prompt.

        An agent's `first` request may already hold replies, as examples.
        """
        roles, conversation = self._roles, self._fields.get(self.CONVERSATION, Raw(b"[]"))
        start = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0
        messages = msgspec.json.decode(conversation, type=list[Raw]) if is_list(conversation) else [conversation]
        fresh = [("system", self._fields[self.SYSTEM])] if (first or not start) and self.SYSTEM in self._fields else []
        fresh += [
            (role, message)
            for place, (role, message) in enumerate(zip(roles, messages, strict=False))
            if place >= start or (first and role == "system")
        ]
        return [(role, content) for role, message in fresh if (content := self._readable(message))]

    def _readable(self, message: Raw) -> Content:
        try:
            return self.content(msgspec.json.decode(message))
        except MALFORMED:
            return bytes(message).decode(errors="replace")

    def _field(self, name: str, kind: Any) -> Any:
        return read(self._fields, name, kind)

    def _add_image(self, source: Sized, tokens: int = IMAGE_TOKENS) -> None:
        """An image costs by its pixels, of which the service keeps a limited number."""
        self.size += tokens - len(source)
