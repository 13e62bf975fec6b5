"""EAT's process on a node: a Ray actor that keeps a copy of what jobs need, and runs them as a local run would."""

import asyncio
import hashlib
import os
import subprocess
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from eat.cluster.mirror import Item, Mirror, Part, signature
from eat.devices.discover import select_devices
from eat.devices.model import Device
from eat.devices.pool import Pool
from eat.errors import Problems
from eat.files import remove
from eat.journal.folder import RunFolder
from eat.judge.executor import Command, CommandEnd, HookEnd, Timing, Users
from eat.judge.judge import Job, Judge
from eat.paths import PACKAGE
from eat.redact import Redactor
from eat.run.equipment import equip
from eat.sandbox.base import Refused
from eat.settings import Settings
from eat.tasks.model import Snapshot, Task
from eat.workspace.repository import Repository
from eat.workspace.tree import share_snapshot

RUN = "run"
Message = tuple[int | None, object]
"""The number of a listener and what it is told, or None and the result."""
SWEEP = 'read -r _; sleep 1; chmod -R u+rwX "$0"; rm -rf "$0"'


def code_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()


class Station:
    _judge: Judge

    def __init__(self) -> None:
        self._home = Path(tempfile.mkdtemp(prefix="eat-node-"))
        # Ray kills this process without warning, and the folder holds hidden files. The pipe closes however it ends.
        self._sweeper = subprocess.Popen(["setsid", "-f", "sh", "-c", SWEEP, self._home], stdin=subprocess.PIPE)
        self._folder = RunFolder(self._home / RUN)
        self._repository = Repository.create(self._folder.repository)
        self._mirrors: dict[Part, Mirror] = {}
        self._open = ExitStack()

    async def greet(self, gpus: str | None) -> tuple[str, Path, list[Device]]:
        """Ray's mask holds the GPUs that it has given to this process."""
        return code_digest(), self._home, select_devices(gpus, os.environ)

    async def ping(self) -> None: ...

    async def signature(self, root: Path, tops: Sequence[str]) -> list[tuple[int, int] | None]:
        return signature(root, tops)

    async def prepare(self, settings: Settings, task: Task, snapshot: Snapshot, passed: Mapping[str, str]) -> str:
        """Returns this machine's fingerprint."""
        os.environ.update(passed)
        problems = Problems()
        equipment = equip(replace(settings, ray=None, team=None, offline=True), task, problems, spends=False)
        problems.refuse()
        await equipment.make_ready(task)
        self._judge = self._open.enter_context(equipment.judge(task, snapshot, self._folder))
        share_snapshot(self._repository, snapshot, self._folder.shared_objects)
        return (await equipment.describe(self._judge)).fingerprint

    async def put(self, part: Part, items: list[Item]) -> None:
        await asyncio.to_thread(self._mirror(part).put, items)

    async def look(self, part: Part) -> None:
        await asyncio.to_thread(self._mirror(part).look)

    async def take(self, part: Part) -> list[Item]:
        return await asyncio.to_thread(self._mirror(part).take)

    async def forget(self, part: Part) -> None:
        self._mirrors.pop(part, None)
        await asyncio.to_thread(remove, self._home / part.place)

    async def store(self, pack: bytes) -> None:
        await asyncio.to_thread(self._repository.git, "unpack-objects", "-q", stdin=pack)

    async def time(
        self, jobs: Sequence[Job], devices: Sequence[Device], checked: bool, refused: Refused
    ) -> tuple[Timing, list[bytes]]:
        """With each job's log."""
        async with _alone(devices), self._judge.scratch() as scratch:
            logs = [scratch / str(number) for number in range(len(jobs))]
            logged = list(zip(jobs, logs, strict=True))
            timing = await self._judge.executor.time(logged, devices, refused, checked=checked)
            return timing, [log.read_bytes() if log.exists() else b"" for log in logs]

    async def strangers(self, devices: Sequence[Device]) -> Users:
        return await self._judge.executor.strangers(devices)

    async def try_profilers(self) -> dict[str, str | None]:
        return await self._judge.executor.try_profilers()

    async def run_hook(
        self, hook: str, commit: str, devices: Sequence[Device], env: Mapping[str, str], refused: Refused
    ) -> HookEnd:
        async with _alone(devices):
            return await self._judge.executor.run_hook(hook, commit, devices, env, refused)

    async def run_command(
        self, command: Command, usual: Mapping[str, str], devices: Sequence[Device], *listeners: Callable[[Any], None]
    ) -> CommandEnd:
        """`usual` is what a worker's environment starts as on the head, whose PATH and the like need not hold here."""
        ours, env = self._judge.view.env, dict(command.env)
        for name in usual.keys() & env.keys():
            env[name] = env[name].replace(usual[name], ours.get(name, usual[name]))
        async with _alone(devices):
            return await self._judge.executor.run_command(command._replace(env=env), devices, *listeners)

    async def follow(self, method: str, arguments: Sequence[object], listeners: int) -> AsyncIterator[Message]:
        """This end of `Node.follow`."""
        messages: asyncio.Queue[Message | None] = asyncio.Queue()

        def tell(listener: int, value: object) -> None:
            messages.put_nowait((listener, value))

        running = asyncio.create_task(getattr(self, method)(*arguments, *(partial(tell, n) for n in range(listeners))))
        running.add_done_callback(lambda _: messages.put_nowait(None))
        try:
            while message := await messages.get():
                yield message
            yield None, await running
        finally:
            running.cancel()

    def _mirror(self, part: Part) -> Mirror:
        return self._mirrors.setdefault(part, Mirror(self._home / part.place, part, Redactor()))


@asynccontextmanager
async def _alone(devices: Sequence[Device]) -> AsyncIterator[None]:
    """The head's lease doesn't bind this machine's other runs, nor a cancelled job that is still ending."""
    with closing(Pool(devices)) as pool:
        async with pool.lease("job", len(devices)):
            yield
