"""Carrying out jobs on this machine. A cluster's node does the same with those that it is sent."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from eat.devices.foreign import strangers, watch
from eat.devices.model import Device, device_env, device_mounts
from eat.devices.profilers import try_profilers
from eat.journal.events import Result
from eat.judge.executor import Command, CommandEnd, HookEnd, Timing, Users
from eat.judge.judge import Evaluation, Job, Judge
from eat.sandbox.base import Refused, unheard
from eat.sandbox.output import Listener, Log, execute

SHORTEST_LIMIT_SEC = 600
"""A command may hold its devices for this long, or for as long as the task's eval may."""


class LocalExecutor:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge

    def attend(self, start: Result, notify: Callable[[str], None]) -> None:
        """This machine's devices neither come nor go."""

    async def score_start(self, job: Job, log: Path) -> Evaluation:
        pool = self._judge.pool
        async with pool.lease("start", pool.per_eval) as devices:
            return await self._judge.evaluate(job, devices, log, unheard)

    async def time(
        self, jobs: Sequence[tuple[Job, Path | None]], devices: Sequence[Device], refused: Refused, *, checked: bool
    ) -> Timing:
        if checked and (busy := await strangers(devices)):
            return Timing([], busy, set())
        async with watch(devices if checked else (), self._judge.sandbox.roots) as disturbed:
            evaluations = [await self._judge.evaluate(job, devices, log, refused) for job, log in jobs]
        return Timing(evaluations, {}, disturbed)

    async def strangers(self, devices: Sequence[Device]) -> Users:
        return await strangers(devices)

    async def run_hook(
        self, hook: str, commit: str, devices: Sequence[Device], env: Mapping[str, str], refused: Refused
    ) -> HookEnd:
        return await self._judge.run_hook(hook, commit, devices, env, refused)

    async def run_command(
        self, command: Command, devices: Sequence[Device], on_stdout: Listener, on_stderr: Listener, refused: Refused
    ) -> CommandEnd:
        judge = self._judge
        workspace = judge.folder.workspaces / command.worker
        spec = judge.view.spec(
            workspace / "tree",
            workspace,
            judge.folder.shared_objects,
            mounts=device_mounts(devices),
            env=command.env | device_env(devices, isolated=judge.sandbox.isolated),
            cpus=judge.pool.cpus(devices),
        )
        with Log(None, judge.redact) as log:
            ended = await execute(
                judge.sandbox,
                judge.view.for_job(spec, refused),
                ["bash", "-c", 'cd "$1" && shift && exec "$@"', "eat", command.cwd, *command.words],
                log,
                timeout_sec=max(SHORTEST_LIMIT_SEC, judge.task.config.timeout_sec),
                on_stdout=on_stdout,
                on_stderr=on_stderr,
            )
        return CommandEnd(ended.status, log.recent.splitlines()[-1] if ended.stopped else "")

    async def try_profilers(self) -> dict[str, str | None]:
        async with self._judge.pool.lease("profilers", 1) as devices:
            return await try_profilers(self._judge.sandbox, devices, os.environ)

    async def fingerprints(self) -> list[str]:
        return []
