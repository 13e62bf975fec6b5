"""The SDK's connection to a Claude Code process that a sandbox has started."""

from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import msgspec
from claude_agent_sdk import Transport

from eat.gateway.surrogates import decode_mended

_decode = msgspec.json.Decoder(dict[str, Any]).decode


class SandboxTransport(Transport):
    """The SDK's own transport would start the process itself, with the run's whole environment and the real key."""

    def __init__(self, process: Process, observe: Callable[[dict[str, Any]], None]) -> None:
        assert process.stdin and process.stdout
        self._stdin, self._stdout, self._observe = process.stdin, process.stdout, observe

    async def connect(self) -> None:
        pass

    async def write(self, data: str) -> None:
        self._stdin.write(data.encode())
        await self._stdin.drain()

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        async for line in self._stdout:
            try:
                message = decode_mended(_decode, line)
            except (msgspec.DecodeError, UnicodeError):
                continue
            self._observe(message)
            if message.get("type") != "stream_event":
                yield message
        raise ConnectionError("Claude Code exited")

    async def end_input(self) -> None:
        with suppress(ConnectionError):
            self._stdin.close()

    async def close(self) -> None:
        await self.end_input()

    def is_ready(self) -> bool:
        return not self._stdin.is_closing()
