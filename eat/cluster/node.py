"""The head's side of one node: calling its station, and sending it files and commits."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from eat.cluster.mirror import Mirror, Part
from eat.cluster.station import Station, code_digest
from eat.devices.model import Device
from eat.errors import BadInput, CannotGoOn
from eat.files import TooLarge
from eat.judge.executor import NodeLost
from eat.judge.judge import Evaluation
from eat.redact import Redactor
from eat.text import brief, tail
from eat.workspace.repository import Repository

SAME_EAT = "Install this version of EAT in the Python that runs Ray there"


class Node:
    home: Path
    """Its station's own folder."""

    def __init__(self, ray_id: str, name: str, held: int, gpus: str | None) -> None:
        """Asks Ray for `held` of its GPUs, which `gpus` then indexes."""
        self.ray_id, self.name, self.gpus = ray_id, name, gpus
        here = NodeAffinitySchedulingStrategy(ray_id, soft=False)
        actor: Any = ray.remote(Station)
        self._station = actor.options(num_cpus=0, num_gpus=held, scheduling_strategy=here).remote()
        self.greeting = self._station.greet.remote(gpus)
        self.devices: dict[Device, Device] = {}
        """What the node itself calls each."""
        self.fingerprint: str | None = None
        """None until the task's environment is ready there."""
        self.start: Evaluation | None = None
        self.half_prepared = False
        self.jobs = 0
        """How many it is running."""
        self._mirrors: dict[Part, Mirror] = {}
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._commits: list[str] = []

    def meet(self) -> None:
        """Once the greeting has come."""
        with _losing():
            digest, self.home, own = ray.get(self.greeting)
        if digest != code_digest():
            raise NodeLost(f"it has another version of EAT. {SAME_EAT}")
        for device in own:
            name = f"{device.name} of {self.name}" if device.kind == "cpu" else device.name
            self.devices[device._replace(id=f"{device.id}@{self.name}", name=name, host=self.ray_id)] = device

    def dismiss(self) -> None:
        ray.kill(self._station)

    def own(self, devices: Sequence[Device]) -> list[Device]:
        return [self.devices[device] for device in devices]

    def ours(self, own: Device) -> Device:
        return next(device for device, its in self.devices.items() if its == own)

    async def call(self, method: str, *arguments: object) -> Any:
        with _losing(), _cancelling(getattr(self._station, method).remote(*arguments)) as reference:
            return await reference

    async def follow(self, method: str, *arguments: object, listeners: Sequence[Callable[[Any], None]]) -> Any:
        """Like `call`, for a method whose last arguments are `listeners`. They hear from it as it goes."""
        with _losing(), _cancelling(self._station.follow.remote(method, arguments, len(listeners))) as references:
            async for reference in references:
                listener, value = await reference
                if listener is not None:
                    listeners[listener](value)
        return value

    async def send(self, root: Path, part: Part, redact: Redactor) -> None:
        """Bring the node's copy up to date. Raises TooLarge."""

        async def transfer() -> None:
            mirror = self._mirrors.setdefault(part, Mirror(root, part, redact))
            await asyncio.to_thread(mirror.look)
            while items := await asyncio.to_thread(mirror.take):
                await self.call("put", part, items)

        await self._in_turn(part.place, transfer)

    async def fetch(self, part: Part) -> None:
        """Bring back what has changed there since it was sent. Raises TooLarge."""

        async def transfer() -> None:
            await self.call("look", part)
            while (items := await self.call("take", part)) and (mirror := self._mirrors.get(part)):
                await asyncio.to_thread(mirror.put, items)

        await self._in_turn(part.place, transfer)

    async def forget(self, part: Part) -> None:
        """Remove the node's copy."""

        async def transfer() -> None:
            if self._mirrors.pop(part, None):
                await self.call("forget", part)

        await self._in_turn(part.place, transfer)

    async def send_commit(self, repository: Repository, commit: str, start: str) -> None:
        async def transfer() -> None:
            if commit not in (start, *self._commits):
                had = "".join(f"^{name}\n" for name in (start, f"{start}^{{tree}}", *self._commits[-100:]))
                command = ("pack-objects", "--revs", "--stdout", "-q")
                pack = await asyncio.to_thread(repository.git, *command, stdin=f"{commit}\n{had}".encode())
                await self.call("store", pack)
                self._commits.append(commit)

        await self._in_turn("commits", transfer)

    async def _in_turn(self, name: str, transfer: Callable[[], Awaitable[None]]) -> None:
        """To its end even if the job is cancelled: half a transfer would leave each side wrong about the other."""

        async def whole() -> None:
            async with self._turns[name]:
                await transfer()

        await asyncio.shield(whole())


@contextmanager
def _cancelling(reference: Any) -> Iterator[Any]:
    try:
        yield reference
    except (asyncio.CancelledError, GeneratorExit):
        ray.cancel(reference)
        raise


@contextmanager
def _losing() -> Iterator[None]:
    """A full disk or a sandbox that won't start is as much the node's fault as its death is."""
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, TooLarge):
            raise error.cause from None
        expected = isinstance(error.cause, BadInput | CannotGoOn | OSError)
        raise NodeLost(brief(str(error.cause) if expected else repr(error.cause), 1000).rstrip(".")) from error
    except RayError as error:
        if "ModuleNotFoundError" in str(error) or "ImportError" in str(error):
            raise NodeLost(f"it can't import EAT ({brief(tail(str(error), 1), 200)}). {SAME_EAT}") from error
        raise NodeLost("it has stopped answering") from error
