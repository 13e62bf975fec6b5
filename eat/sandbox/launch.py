"""The run's side of `init.py`, shared by the sandboxes."""

import asyncio
import marshal
import os
import socket
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress

from eat.errors import CannotGoOn
from eat.sandbox.base import MAX_PROCESSES, Spec
from eat.sandbox.watch import RunTap, watcher, watching

LINE_BYTES = 64 << 20  # One message of an agent, with its images, is one line.
EXIT_WAIT_SEC = 10


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(4) + message


@asynccontextmanager
async def launch(
    first: Sequence[str],
    spec: Spec,
    argv: Sequence[str],
    *,
    interactive: bool,
    cwd: str | None = None,
    max_threads: int | None = None,
    lend: Sequence[socket.socket] = (),
    run_tap: RunTap | None = None,
) -> AsyncIterator[Process]:
    """`first` leads to `init.py`. The command's environment travels by socket, and so never shows in `ps`."""
    refused = watcher(spec) if run_tap and not spec.online else None
    config = {
        "argv": list(argv),
        "env": dict(spec.env),
        "cpus": list(spec.cpus),
        "services": [dict(service.env) for service in spec.services],
        "memory_bytes": spec.memory_bytes,
        "max_processes": MAX_PROCESSES,
        "max_threads": max_threads,
        "overlays": [mount.target for mount in spec.mounts if mount.mode == "overlay"],
        "waits": bool(refused),
    }
    ours, theirs = socket.socketpair()
    async with AsyncExitStack() as stack:
        stack.enter_context(ours).setblocking(False)
        spawning = asyncio.create_task(
            asyncio.create_subprocess_exec(
                *(*first, str(theirs.fileno())),
                stdin=PIPE if interactive else DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                pass_fds=[each.fileno() for each in (theirs, *lend)],
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                cwd=cwd,
                start_new_session=True,
                limit=LINE_BYTES if interactive else 1 << 16,
            )
        )
        lent = ExitStack()
        for each in (theirs, *lend):
            lent.enter_context(each)
        spawning.add_done_callback(lambda _: lent.close())
        stack.push_async_callback(_end, spawning, ours)
        # Cancelled in here, asyncio would wait for pipes that the sandbox holds until `ours` is closed.
        process = await asyncio.shield(spawning)
        listeners = await _handshake(ours, marshal.dumps(config), len(spec.services))
        if listeners is None:
            raise await failed_start(process)
        for service, listener in zip(spec.services, listeners, strict=True):
            stack.callback((await service.serve(listener)).close)
        if run_tap and refused:
            await stack.enter_async_context(watching(run_tap, listeners[0], refused))
            with suppress(ConnectionError):
                ours.send(b"!")
        yield process


async def failed_start(process: Process) -> CannotGoOn:
    return CannotGoOn(f"The sandbox did not start: {(await process.communicate())[1].decode(errors='replace').strip()}")


async def _handshake(channel: socket.socket, config: bytes, ports: int) -> list[socket.socket] | None:
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await loop.sock_sendall(channel, framed(config))
        await readable.wait()
        ready, descriptors, _, _ = socket.recv_fds(channel, 1, ports)
    except ConnectionError:
        return None
    finally:
        loop.remove_reader(channel)
    return [socket.socket(fileno=descriptor) for descriptor in descriptors] if ready else None


async def _end(spawning: "asyncio.Task[Process]", channel: socket.socket) -> None:
    channel.close()
    process = await spawning
    if process.stdin:
        process.stdin.close()

    async def discard(stream: asyncio.StreamReader | None) -> None:
        # asyncio reports an exit only once the pipes are drained. A reader that is still at it will drain them.
        with suppress(RuntimeError):
            while stream and await stream.read(1 << 16):
                pass

    try:
        async with asyncio.timeout(EXIT_WAIT_SEC):
            await asyncio.gather(discard(process.stdout), discard(process.stderr), process.wait())
    except TimeoutError:
        with suppress(ProcessLookupError):
            process.kill()
