"""Concurrent work whose failures are never lost."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def first_of(*work: Coroutine[Any, Any, T]) -> T:
    """The result of whichever ends first; of several, the earliest given. The others are cancelled and awaited."""
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel(tasks)
    return next(task for task in tasks if task in done).result()


async def all_of(*work: Coroutine[Any, Any, T]) -> list[T]:
    """The results in the order given. If one fails, the others are cancelled and awaited."""
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        await cancel(tasks)
    return [task.result() for task in tasks if task in done]


async def cancel(tasks: list["asyncio.Task[Any]"]) -> None:
    """Being cancelled meanwhile doesn't cut their clean-up short: a sandbox must be gone before its lease is."""
    for task in tasks:
        task.cancel()
    cancelled = None
    while pending := [task for task in tasks if not task.done()]:
        try:
            await asyncio.wait(pending)
        except asyncio.CancelledError as error:
            cancelled = error
    for task in tasks:
        if not task.cancelled():
            task.exception()
    if cancelled:
        raise cancelled


class Background:
    """Tasks that nobody has to wait for. `failed` hears of each one's exception."""

    def __init__(self, failed: Callable[[BaseException], None]) -> None:
        self._failed = failed
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def cancel(self) -> None:
        while tasks := [task for task in self._tasks if not task.done()]:
            await cancel(tasks)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._failed(error)
