"""A clock that counts the processor time of a trial's processes, and skips ahead while they all wait.

A uniform scale would multiply each process start, and each moment of a busy machine, by that scale. Here computing
takes as long as it would on one core of an idle machine, whatever else this one is doing.
"""

import asyncio
import ctypes
import heapq
import os
import platform
import selectors
import struct
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from itertools import count

import aiohttp

from eat.sandbox.bwrap import Bubblewrap
from eat.worker.commands import Commands

LOOK_SEC = 0.05
PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
SOFTWARE, TASK_CLOCK, INHERIT, CLOSE_ON_EXEC = 1, 1, 2, 8


class NoTaskClock(OSError):
    pass


def processor_clock():
    """Reads the processor seconds of this thread, and of the threads and processes that it starts from now on."""
    attributes = struct.pack("IIQ24xQ16x", SOFTWARE, 64, TASK_CLOCK, INHERIT)
    libc = ctypes.CDLL(None, use_errno=True)
    counter = libc.syscall(PERF_EVENT_OPEN[platform.machine()], attributes, 0, -1, -1, CLOSE_ON_EXEC)
    if counter < 0:
        raise NoTaskClock(ctypes.get_errno(), "The kernel refuses a task clock. Run the benchmark as root.")
    return lambda: struct.unpack("Q", os.read(counter, 8))[0] / 1e9


class Clock:
    def __init__(self):
        self._skipped_sec = self._turn_sec = 0.0
        self._sleepers, self._order, self._lock = [], count(), threading.Lock()
        self._busy = 0
        """Sandboxes, threads and requests under way, less the sandboxes that wait for an `eat` command."""

    def install(self):
        """For the whole process, and for event loops made from now on."""
        clock, wall, monotonic, run_thread = self, time.time(), time.monotonic(), threading.get_ident()
        self._processor_sec = processor_clock()

        def now():
            """The run's loop sees one time for each of its turns, which spares it thousands of readings."""
            return self._turn_sec if threading.get_ident() == run_thread else self._read()

        time.time, time.monotonic = lambda: wall + now(), lambda: monotonic + now()

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                events = super().select(0)
                if not events and timeout != 0 and not clock._skip(timeout):
                    events = super().select(LOOK_SEC)
                clock._turn()
                return events

        class Loop(asyncio.SelectorEventLoop):
            def run_in_executor(self, *arguments):
                clock._busy += 1
                future = super().run_in_executor(*arguments)
                future.add_done_callback(clock._end_of_thread)
                return future

        def new_loop():
            self._loop = Loop(Selector())
            return self._loop

        asyncio.events.new_event_loop = new_loop
        start = Bubblewrap.start

        @asynccontextmanager
        async def counted_start(*arguments, **options):
            with self._counted(1):
                async with start(*arguments, **options) as process:
                    yield process

        Bubblewrap.start = counted_start
        Commands.answer = self._counting(Commands.answer, -1)
        aiohttp.ClientSession._request = self._counting(aiohttp.ClientSession._request, 1)

    async def sleep(self, seconds, idlers=1):
        """From another thread, on behalf of so many of the things under way, which do nothing else meanwhile."""
        woken = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, woken.set)
        with self._lock:
            heapq.heappush(self._sleepers, (self._read() + seconds, next(self._order), idlers, wake))
        self._loop.call_soon_threadsafe(lambda: None)
        try:
            await woken.wait()
        except asyncio.CancelledError:
            with self._lock:
                self._sleepers = sorted(sleeper for sleeper in self._sleepers if sleeper[-1] is not wake)
            raise

    @contextmanager
    def _counted(self, change):
        self._busy += change
        try:
            yield
        finally:
            self._busy -= change

    def _counting(self, function, change):
        async def counted(*arguments, **options):
            with self._counted(change):
                return await function(*arguments, **options)

        return counted

    def _end_of_thread(self, _):
        self._busy -= 1

    def _read(self):
        return self._processor_sec() + self._skipped_sec

    def _skip(self, timer_sec):
        """If nobody is awake, move on to the next sleeper or to the loop's next timer. Returns whether it did."""
        with self._lock:
            if not 0 < sum(idlers for _, _, idlers, _ in self._sleepers) >= self._busy:
                return False
            until = min(self._sleepers[0][0], self._turn_sec + (timer_sec or float("inf")))
            self._skipped_sec += max(until - self._read(), 0)
            return True

    def _turn(self):
        with self._lock:
            self._turn_sec = self._read()
            while self._sleepers and self._sleepers[0][0] <= self._turn_sec:
                heapq.heappop(self._sleepers)[-1]()
