"""Where a run's jobs are carried out: on this machine, or on a cluster's nodes."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from eat.devices.model import Device
from eat.journal.events import Result
from eat.sandbox.base import Refused
from eat.sandbox.output import Listener

if TYPE_CHECKING:
    from eat.judge.judge import Evaluation, Job

T = TypeVar("T")
Users = dict[Device, set[int]]


class NodeLost(Exception):
    """The devices went away under a job. That says nothing about the job, which is to be run again."""


class Timing(NamedTuple):
    """The evaluations count only if no device was `busy` beforehand or `disturbed` meanwhile."""

    evaluations: list["Evaluation"]
    busy: Users
    disturbed: set[Device]


class Command(NamedTuple):
    """What a worker gave to `eat gpu`."""

    worker: str
    cwd: str
    words: list[str]
    env: dict[str, str]


class HookEnd(NamedTuple):
    status: int
    output: str


class CommandEnd(NamedTuple):
    status: int
    remark: str
    """Why it was stopped, if it was."""


class Executor(Protocol):
    """The caller leases `devices` from the judge's pool. Each method that takes them can raise NodeLost.

    `refused` hears at once of each address that a job may not reach, and so also of a job that never ends or counts.
    """

    def attend(self, start: Result, notify: Callable[[str], None]) -> None:
        """The run goes on from a start that gave `start`. `notify` hears of devices that come and go."""

    async def score_start(self, job: "Job", log: Path) -> "Evaluation":
        """A new run's first evaluation, on devices that this leases itself."""

    async def time(
        self, jobs: Sequence[tuple["Job", Path | None]], devices: Sequence[Device], refused: Refused, *, checked: bool
    ) -> Timing:
        """Evaluate the jobs in turn, each with its log. If `checked`, look out for foreign processes."""

    async def strangers(self, devices: Sequence[Device]) -> Users: ...

    async def run_hook(
        self, hook: str, commit: str, devices: Sequence[Device], env: Mapping[str, str], refused: Refused
    ) -> HookEnd: ...

    async def run_command(
        self, command: Command, devices: Sequence[Device], on_stdout: Listener, on_stderr: Listener, refused: Refused
    ) -> CommandEnd:
        """In the worker's own view. What it writes there is the worker's afterwards."""

    async def try_profilers(self) -> dict[str, str | None]:
        """For each profiler: why it doesn't work in a job, or None if it does."""

    async def fingerprints(self) -> list[str]:
        """Of the other machines that jobs run on."""


async def until_done(
    lease: Callable[[], AbstractAsyncContextManager[list[Device]]], work: Callable[[list[Device]], Awaitable[T]]
) -> T:
    """Do `work` on leased devices, and again on others if those are lost."""
    while True:
        with suppress(NodeLost):
            async with lease() as devices:
                return await work(devices)
