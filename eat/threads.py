"""Blocking work that must not outlive the task that asked for it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def to_end(work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """`asyncio.to_thread`, but a cancellation waits for the thread, which would refill a folder as it is removed."""
    thread = asyncio.get_running_loop().run_in_executor(None, lambda: work(*arguments, **options))
    try:
        return await asyncio.shield(thread)
    finally:
        while not thread.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(thread)
