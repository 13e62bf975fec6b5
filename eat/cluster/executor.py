"""Carrying out jobs on a cluster's nodes."""

import asyncio
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from eat.cluster.mirror import LIMITS, Part
from eat.cluster.node import Node
from eat.cluster.roster import Roster
from eat.cluster.supplies import STATE, send_inputs, workspace
from eat.cluster.suspects import VERDICT, Suspects, Work
from eat.devices.model import Device
from eat.errors import BadInput
from eat.files import TooLarge
from eat.journal.events import Habits, Result
from eat.judge.executor import Command, CommandEnd, HookEnd, NodeLost, Timing, Users
from eat.judge.judge import Evaluation, Job, Judge
from eat.sandbox.base import Refused
from eat.sandbox.output import Listener, Log

if TYPE_CHECKING:
    from eat.cluster.cluster import Cluster

DYING_SEC = 2.0
KILLED = 128 + signal.SIGKILL


class RayExecutor:
    def __init__(self, cluster: "Cluster", judge: Judge) -> None:
        self._cluster, self._judge, self._roster = cluster, judge, Roster(cluster, judge)
        self._suspects = Suspects(cluster, self._roster)
        self._workspaces: dict[str, tuple[Path, Part]] = {}

    def attend(self, start: Result, notify: Callable[[str], None]) -> None:
        self._cluster.report_to(notify)
        self._roster.keep(start)

    async def score_start(self, job: Job, log: Path) -> Evaluation:
        """Every node scores it. One that can is believed over one that can't."""
        starts = {node: node.start for node in await self._roster.prepared(job) if node.start}
        start = min(starts.values(), key=lambda it: (it.result.score is None, it.result.outcome != "incorrect"))
        for node in starts:
            self._roster.admit(node, start.result)
        self._roster.keep(start.result)
        self._log(log, start.output.encode())
        return start

    async def time(
        self, jobs: Sequence[tuple[Job, Path | None]], devices: Sequence[Device], refused: Refused, *, checked: bool
    ) -> Timing:
        works = [Work(f"The eval of {job.commit[:8]}", job) for job, _ in jobs]
        guilty = self._suspects.guilty.intersection(works)
        if len(jobs) > 1 and (guilty or await self._suspects.include(*works)):
            # One by one, to see which of them it is.
            return _together([await self.time([each], devices, refused, checked=checked) for each in jobs])
        if guilty:
            self._log(jobs[0][1], f"eat: {VERDICT}\n".encode())
            return Timing([Evaluation(Result("crashed", reason=VERDICT), Habits(), 0, "")], {}, set())
        async with self._suspects.running(devices[0].host, *works) as node:
            await send_inputs(node, self._judge, [job.commit for job, _ in jobs])
            arguments = [job for job, _ in jobs], node.own(devices), checked
            timing, outputs = await node.follow("time", *arguments, listeners=[refused])
            if any(evaluation.result.score is None for evaluation in timing.evaluations):
                await _require_alive(node)
        for (_, log), output in zip(jobs, outputs, strict=True):
            if output:
                self._log(log, output)
        busy = {node.ours(device): pids for device, pids in timing.busy.items()}
        return Timing(timing.evaluations, busy, set(map(node.ours, timing.disturbed)))

    async def strangers(self, devices: Sequence[Device]) -> Users:
        with self._roster.using(devices[0].host) as node:
            found = await node.call("strangers", node.own(devices))
        return {node.ours(device): pids for device, pids in found.items()}

    async def run_hook(
        self, hook: str, commit: str, devices: Sequence[Device], env: Mapping[str, str], refused: Refused
    ) -> HookEnd:
        work = Work(f"eat/{hook}.sh", (commit, *env.items()))
        if work in self._suspects.guilty:
            return HookEnd(KILLED, f"eat: {VERDICT}")
        async with self._suspects.running(devices[0].host, work) as node:
            await send_inputs(node, self._judge, [commit])
            status, output = await node.follow("run_hook", hook, commit, node.own(devices), env, listeners=[refused])
            if status > 128 or status < 0:
                await _require_alive(node)
            await node.fetch(STATE)
        self._log(self._judge.folder.path / "hooks" / f"{hook}.log", output.encode())
        return HookEnd(status, output)

    async def run_command(
        self, command: Command, devices: Sequence[Device], on_stdout: Listener, on_stderr: Listener, refused: Refused
    ) -> CommandEnd:
        judge = self._judge
        root, part = self._workspaces.setdefault(command.worker, workspace(judge, command.worker))
        work = Work(f"A command of {command.worker}", (command.cwd, *command.words))
        if work in self._suspects.guilty:
            self._suspects.guilty.remove(work)  # The worker may mend the files that it runs.
            return CommandEnd(KILLED, f"eat: this was stopped, since {VERDICT}.")
        async with self._suspects.running(devices[0].host, work) as node:
            for ended, its in list(self._workspaces.values()):
                if not ended.exists():
                    await node.forget(its)
            try:
                await send_inputs(node, judge, [])
                await node.send(root, part, judge.redact)
                sent = self._for_node(command, str(root), str(node.home / part.place))
                listeners = on_stdout, on_stderr, refused
                end: CommandEnd = await node.follow("run_command", *sent, node.own(devices), listeners=listeners)
                if end.status > 128 or end.status < 0:
                    await _require_alive(node)
                await node.fetch(part)
            except (TooLarge, OSError) as error:
                await node.forget(part)
                why = f"they are over {LIMITS}, at {error}" if isinstance(error, TooLarge) else error
                raise BadInput(f"Your files can't be copied to or from the node: {why}.") from None
        return end

    async def try_profilers(self) -> dict[str, str | None]:
        for node in await self._roster.prepared():
            with suppress(NodeLost):
                return dict(await node.call("try_profilers"))
        return {}

    async def fingerprints(self) -> list[str]:
        return sorted({str(node.fingerprint) for node in await self._roster.prepared()})

    def _for_node(self, command: Command, here: str, there: str) -> tuple[Command, dict[str, str]]:
        """With no key in it, and with the node's paths, which a worker sees where there is no sandbox.

        Variables that the user passes to jobs by name are the node's already.
        """
        redact = self._judge.redact.text
        env = {name: value for name, value in command.env.items() if redact(value) == value}
        usual = {name: value for name, value in self._judge.view.env.items() if env.get(name) and value}
        cwd, *words = (redact(word).replace(here, there) for word in (command.cwd, *command.words))
        env = {name: value.replace(here, there) for name, value in env.items()}
        return Command(command.worker, cwd, words, env), usual

    def _log(self, path: Path | None, output: bytes) -> None:
        with Log(path, self._judge.redact) as log:
            log.write(output)


def _together(parts: list[Timing]) -> Timing:
    return Timing(
        [evaluation for part in parts for evaluation in part.evaluations],
        {device: pids for part in parts for device, pids in part.busy.items()},
        {device for part in parts for device in part.disturbed},
    )


async def _require_alive(node: Node) -> None:
    """A shutdown or a scheduler signals all of a node's processes, and a job's may die before Ray's do.

    Many evals answer any failure with a score of 0, so that can look like an incorrect candidate.
    """
    await asyncio.sleep(DYING_SEC)
    await node.call("ping")
