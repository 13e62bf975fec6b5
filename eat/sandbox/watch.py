"""Hearing of the connections and look-ups that go past the proxy, and find no network. The run's side of `tap.py`."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress

from eat.sandbox.base import Refused, Spec
from eat.sandbox.door import open_door
from eat.sandbox.packets import attempt
from eat.text import brief, tail

RunTap = Callable[[str, socket.socket], Awaitable[str]]
"""Runs `tap.py` with the door in this folder, in the network of this socket. Returns what it printed."""
BATCH, BUFFERED = 64, 1 << 14
SWEEP_FROM, MAX_NESTED = 16, 128


def watcher(spec: Spec) -> Refused | None:
    """Whoever hears of the proxy's refusals hears of the others."""
    return next(filter(None, (service.refused for service in spec.services)), None) if spec.watched else None


@asynccontextmanager
async def watching(run_tap: RunTap, member: socket.socket, refused: Refused) -> AsyncIterator[None]:
    """Where the kernel allows no tap, connections are still blocked, and the one record says that they go unseen."""
    with open_door() as (folder, door):
        said, descriptors = await run_tap(folder, member), list[int]()
        with suppress(BlockingIOError), door.accept()[0] as connection:
            descriptors = socket.recv_fds(connection, 1, 2)[1]
    if not descriptors:
        refused(_unrecorded("any address past the proxy", said))
        yield
        return
    tap, inbox = (socket.socket(fileno=descriptor) for descriptor in descriptors)
    with closing(Taps(tap, inbox, refused)):
        yield


class Taps:
    """That of a sandbox's own network, and those of the nested ones, which arrive at `inbox`."""

    def __init__(self, own: socket.socket, inbox: socket.socket, refused: Refused) -> None:
        self._own, self._inbox, self._refused = own, inbox, refused
        self._nested: dict[socket.socket, str] = {}
        self._loop = asyncio.get_running_loop()
        inbox.setblocking(False)
        self._loop.add_reader(inbox, self._receive, BATCH)
        self._loop.add_reader(own, self._read, own, BATCH)

    def close(self) -> None:
        self._loop.remove_reader(self._inbox)
        with self._inbox:
            self._receive(BUFFERED)
        for tap in (self._own, *self._nested):
            self._release(tap)

    def _receive(self, most: int) -> None:
        """Anything in the sandbox can write here, so nothing that comes is taken on trust."""
        with suppress(BlockingIOError):
            for _ in range(most):
                message, descriptors, _, _ = socket.recv_fds(self._inbox, 1024, 1)
                said, tap = message.decode(errors="replace"), _as_tap(*descriptors) if descriptors else None
                if len(self._nested) >= SWEEP_FROM:
                    self._sweep()
                if tap and len(self._nested) < MAX_NESTED:
                    self._nested[tap] = said
                    self._loop.add_reader(tap, self._read, tap, BATCH)
                    continue
                if tap:
                    said = f"more than {MAX_NESTED} at once"
                    self._release(tap)
                self._refused(_unrecorded("any address from a nested sandbox", said))

    def _sweep(self) -> None:
        """A tap keeps its network in being, and an eval may start a candidate for each of thousands of cases."""
        inhabited = set()
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                inhabited.add(os.readlink(f"/proc/{pid}/ns/net"))
        for tap in [tap for tap, network in self._nested.items() if network not in inhabited]:
            del self._nested[tap]
            self._release(tap)

    def _read(self, tap: socket.socket, most: int) -> None:
        with suppress(OSError):
            for _ in range(most):
                if address := attempt(tap.recv(512, socket.MSG_DONTWAIT)):
                    self._refused(address)

    def _release(self, tap: socket.socket) -> None:
        self._loop.remove_reader(tap)
        self._read(tap, BUFFERED)
        self._loop.run_in_executor(None, tap.close)  # The kernel takes about 10 ms over it.


def _as_tap(descriptor: int) -> socket.socket | None:
    with suppress(OSError):
        if (tap := socket.socket(fileno=descriptor)).family == socket.AF_PACKET:
            return tap
        tap.detach()
    os.close(descriptor)
    return None


def _unrecorded(what: str, said: str) -> str:
    return f"{what}, unrecorded on this machine ({brief(tail(said, 1), 200)})"
