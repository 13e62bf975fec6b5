"""One sandbox for many commands: its files and its servers last until it is closed."""

import asyncio
import marshal
import os
import socket
import sys
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace

from eat.errors import CannotGoOn
from eat.sandbox.base import Sandbox, Spec
from eat.sandbox.door import NAME, open_door
from eat.sandbox.launch import failed_start, framed, launch
from eat.sandbox.mounts import Mount
from eat.sandbox.runtime import PYTHON
from eat.sandbox.scripts import script
from eat.waiting import first_of

DOOR, SCRIPTS = "/eat/keeper", "/eat/scripts"
GONE = ("/bin/sh", "-c", "echo 'eat: the sandbox has ended' >&2; exit 137")


class Lasting:
    """It is made for the first command, whose mounts, and `more_mounts`, are those of all. `opening` runs first."""

    def __init__(self, inner: Sandbox, more_mounts: Callable[[], list[Mount]], opening: Sequence[str] = ()) -> None:
        self.name, self.isolated, self.images, self.roots = inner.name, inner.isolated, inner.images, inner.roots
        self._inner, self._more_mounts, self._opening = inner, more_mounts, opening
        self._stack, self._turn = AsyncExitStack(), asyncio.Lock()
        self._keeper: socket.socket | None = None

    def problem(self, gpu_kind: str = "") -> str | None:
        return self._inner.problem(gpu_kind)

    async def aclose(self) -> None:
        await self._stack.aclose()

    @asynccontextmanager
    async def start(self, spec: Spec, argv: Sequence[str], *, interactive: bool = False) -> AsyncIterator[Process]:
        """Leaving the context ends the command, but nothing that it left in the background on exiting."""
        if self.isolated:
            async with self._turn:
                if self._keeper is None:
                    await self._open(spec)
            starting = self._inside(spec, argv, interactive)
        else:  # The machine's own files last anyway.
            whole = replace(spec, mounts=[*spec.mounts, *self._more_mounts()])
            starting = self._inner.start(whole, argv, interactive=interactive)
        async with starting as process:
            yield process

    async def _open(self, spec: Spec) -> None:
        stack, mounts = self._stack, [*spec.mounts, *self._more_mounts()]
        self._path = spec.env.get("PATH", os.defpath)
        self._lent = [mount.target for mount in mounts if mount.mode == "rw"]
        if spec.image:  # As in Harbor, a command gets a copy of its scripts, which it can write to.
            mounts = [Mount(m.source, SCRIPTS + m.target) if m.mode == "scripts" else m for m in mounts]
        self._uploads = {m.target.removeprefix(SCRIPTS): m.target for m in mounts if m.target.startswith(SCRIPTS)}
        door, listener = stack.enter_context(open_door())
        proxies = [service for service in spec.services if service.refused and spec.watched]
        mounts.append(Mount(door, DOOR))
        outer = replace(spec, mounts=mounts, env={"PATH": self._path}, services=proxies, user="", cpus=())
        argv = [*script("keeper", PYTHON if spec.image else sys.executable), f"{DOOR}/{NAME}"]
        with listener:
            process = await stack.enter_async_context(self._inner.start(outer, argv))
            connection, _ = await first_of(asyncio.get_running_loop().sock_accept(listener), _failure(process))
        self._keeper = stack.enter_context(connection)
        if self._opening:
            image = self.images.describe(spec.image) if self.images and spec.image else None
            own = replace(spec, services=(), mounts=(), user=image.user if image else "")
            async with self._inside(own, self._opening, False) as opening:
                said = (await opening.communicate())[1].decode(errors="replace")
                if opening.returncode:
                    raise CannotGoOn(f"The task's environment did not start: {said.strip()}")

    def _inside(self, spec: Spec, argv: Sequence[str], interactive: bool) -> AbstractAsyncContextManager[Process]:
        assert self._keeper is not None
        ours, theirs = socket.socketpair()
        uploads = {m.target: self._uploads[m.target] for m in spec.mounts if m.target in self._uploads}
        place = {"cwd": spec.cwd, "user": spec.image and (spec.user or "0"), "lent": self._lent, "uploads": uploads}
        # The sandbox has added to the PATH that it was given.
        env = {name: value for name, value in spec.env.items() if (name, value) != ("PATH", self._path)}
        with theirs, suppress(ConnectionError):
            socket.send_fds(self._keeper, [b"!"], [theirs.fileno()])
            ours.sendall(framed(marshal.dumps(place)))
            relay = [*script("relay"), str(ours.fileno())]
            return launch(relay, replace(spec, env=env), argv, interactive=interactive, lend=[ours])
        ours.close()
        # What an agent has done to its sandbox is its own failure, and not the machine's.
        return launch(script("init"), replace(spec, env={}, mounts=(), services=()), GONE, interactive=interactive)


async def _failure(process: Process) -> tuple[socket.socket, object]:
    await process.wait()
    raise await failed_start(process)
