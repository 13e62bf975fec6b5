"""A model's reply in any wire format, put together from a stream's events or read whole."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import msgspec

from eat.gateway.blocks import MALFORMED, Block
from eat.gateway.prices import Tariff
from eat.gateway.surrogates import decode_mended
from eat.journal.events import Usage


class Reply(ABC):
    def __init__(self) -> None:
        self.usage = Usage()
        self.complete = False
        """Whether the final usage has arrived."""
        self.error: tuple[int, str] | None = None
        """An error event in the stream: the HTTP status that it stands for, and its text."""
        self.unbilled: int | None = None
        """The status with which the call was turned away before any work, or 0 if it never arrived."""
        self._rest = b""

    @abstractmethod
    def add(self, event: Any) -> None:
        """One event, or a whole reply."""

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def _is_for_client(self, event: Any) -> bool:
        return True

    def feed(self, chunk: bytes) -> bytes:
        """Takes bytes of a server-sent event stream, cut anywhere. Returns what to pass on."""
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        return b"".join(line + b"\n" for line in lines if not line.startswith(b"data:") or self.feed_json(line[5:]))

    def feed_json(self, text: bytes) -> bool:
        """Whether to pass it on. What can't be understood leaves the usage unknown."""
        with suppress(*MALFORMED):
            self.add(event := decode_mended(msgspec.json.decode, text))
            return self._is_for_client(event)
        return True

    @property
    def content(self) -> list[Block]:
        """In the Messages API's blocks."""
        try:
            return self._blocks()
        except MALFORMED:
            return []

    def cost(self, tariff: Tariff) -> float:
        return tariff.cost(self.usage)

    def _finish(self, usage: Usage) -> None:
        self.usage = usage
        self.complete = all(type(count) is int and 0 <= count < 1 << 40 for count in msgspec.structs.astuple(usage))
