"""The judge at work for a run: leases, seeds and the journal."""

import asyncio
import random
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from eat.devices.model import Device
from eat.journal.events import CandidateAdded, ConnectionRefused, JobEnded, Measured, Notice, Purpose
from eat.journal.journal import Journal
from eat.journal.state import Candidate, Worker
from eat.judge.executor import NodeLost, Users, until_done
from eat.judge.judge import Evaluation, Job, Judge
from eat.judge.tamper import check_habits
from eat.sandbox.base import Refused
from eat.text import brief, some
from eat.workspace.repository import Commit

Spawn = Callable[[Coroutine[Any, Any, None]], "asyncio.Task[None]"]
RECHECK_SEC = 10.0
MAX_DIFF_CHARS = 1 << 20


class Scorer:
    def __init__(self, judge: Judge, journal: Journal, spawn: Spawn) -> None:
        self.judge, self.journal, self.state, self.pool = judge, journal, journal.state, judge.pool
        self._spawn = spawn
        self._scoring: dict[str, asyncio.Task[None]] = {}
        # A resumed run must not deal the seeds that it has dealt already.
        self._random = random.Random(f"{self.state.settings.seed}:{self.state.events}")
        judge.executor.attend(self.state.first.start, self._notice)

    def fresh_seed(self) -> int:
        return self._random.getrandbits(31)

    async def add(
        self, commit: Commit, worker: Worker, parents: list[str], summary: str, *, is_merge: bool
    ) -> Candidate:
        """Make a stored commit one of the worker's candidates, and have it scored."""
        branch = worker.branch + "+champion" * is_merge
        stat = await asyncio.to_thread(self._publish, commit.id, parents[0], branch)
        self.journal.append(
            CandidateAdded(commit.id, commit.tree, worker.id, parents, brief(summary, 300), stat, is_merge)
        )
        candidate = self.state.candidates[commit.id]
        self._begin(candidate)
        return candidate

    async def scored(self, candidate: Candidate) -> None:
        """Wait for its score. The scoring is the run's, so it happens once, whoever stops waiting."""
        if candidate.result.outcome == "pending":
            await asyncio.shield(self._begin(candidate))

    async def measure(self, owner: str, purpose: Purpose, *jobs: Job) -> list[Measured]:
        """Run the jobs one after another on the same devices, and again if a foreign process used those."""
        checked = self.state.settings.uses("busy-check") and self.pool.has_gpus
        refused = self.refusals_of("judge")

        async def attempt(devices: list[Device]) -> list[Measured]:
            logs = [_log_name(job, purpose) for job in jobs]
            logged = [(job, self.judge.folder.path / log) for job, log in zip(jobs, logs, strict=True)]
            evaluations, busy, disturbed = await self.judge.executor.time(logged, devices, refused, checked=checked)
            self._set_aside(busy)
            if disturbed:
                names = some(device.id for device in disturbed)
                self._notice(f"A foreign process used {names} during a timing, which is taken again.")
            if busy or disturbed:
                return []
            return [self._record(purpose, devices, *each) for each in zip(jobs, logs, evaluations, strict=True)]

        while not (measured := await until_done(partial(self.lease, owner, purpose, self.pool.per_eval), attempt)):
            pass
        return measured

    async def pair(
        self, purpose: Purpose, one: str, other: str, split: str = "dev", *, owner: str = "gate"
    ) -> tuple[Measured, Measured]:
        """Fresh measurements of two commits: one device, one new seed, random order."""
        seed = self.fresh_seed()
        order = self._random.sample([one, other], 2)
        measured = await self.measure(owner, purpose, *(Job(commit, seed, split) for commit in order))
        return measured[order.index(one)], measured[order.index(other)]

    @asynccontextmanager
    async def lease(self, owner: str, kind: str, count: int) -> AsyncIterator[list[Device]]:
        asked = time.monotonic()
        async with self.pool.lease(owner, count) as devices:
            granted = time.monotonic()
            try:
                yield devices
            finally:
                times = round(granted - asked, 4), round(time.monotonic() - granted, 4)
                self.journal.append(JobEnded(owner, kind, [device.id for device in devices], *times))

    def refusals_of(self, owner: str) -> Refused:
        return lambda address: self.journal.append(ConnectionRefused(owner, address))

    def _notice(self, text: str) -> None:
        self.journal.append(Notice(text))

    def _publish(self, commit: str, parent: str, branch: str) -> str:
        repository, diffs = self.judge.repository, self.judge.folder.diffs
        repository.point(branch, commit)
        diff = repository.diff(parent, commit)
        diffs.mkdir(exist_ok=True)
        (diffs / f"{commit[:8]}.diff").write_text(diff[:MAX_DIFF_CHARS])
        *files, total = diff.split("\n\n", 1)[0].splitlines() or [""]
        return brief(f"{some((line.split('|')[0].strip() for line in files), 3)}:{total.partition(',')[2]}", 160)

    def _begin(self, candidate: Candidate) -> "asyncio.Task[None]":
        if candidate.commit not in self._scoring:
            task = self._scoring[candidate.commit] = self._spawn(self._score(candidate))
            task.add_done_callback(lambda _: self._scoring.pop(candidate.commit))
        return self._scoring[candidate.commit]

    async def _score(self, candidate: Candidate) -> None:
        assert candidate.worker is not None
        same = self.state.by_tree[candidate.tree] if self.state.settings.uses("score-cache") else []
        twins = [twin for twin in same if not twin.stale]
        if twins and twins[0] is not candidate:
            await self.scored(twins[0])
        # A crash or a timeout may have been the machine's doing, so those are tried again.
        if twin := next((twin for twin in twins if twin.result.outcome in ("scored", "incorrect")), None):
            self.journal.append(Measured(candidate.commit, "cached", twin.result, log=twin.log))
        else:
            await self.measure(candidate.worker.id, "candidate", Job(candidate.commit, self.fresh_seed()))

    def _record(self, purpose: Purpose, devices: list[Device], job: Job, log: str, evaluation: Evaluation) -> Measured:
        result = check_habits(evaluation.result, evaluation.habits, self.state.first.habits)
        if not self.state.task.shows_log:
            # Code that read a hidden file could pass it on as the name of a metric.
            result.metrics = {name: x for name, x in result.metrics.items() if name in self.state.start.result.metrics}
        device = " ".join(device.id for device in devices)
        event = Measured(job.commit, purpose, result, device, job.seed, job.split, round(evaluation.sec, 3), log)
        self.journal.append(event)
        return event

    def _set_aside(self, busy: Users) -> None:
        async def take_back(device: Device) -> None:
            with suppress(NodeLost):
                while await self.judge.executor.strangers([device]):
                    await asyncio.sleep(RECHECK_SEC)
                self._notice(f"{device.id} is free again.")
                self.pool.take_back(device)

        for device, pids in busy.items():
            self.pool.set_aside(device)
            users = some(map(str, sorted(pids)))
            self._notice(f"{device.id} is in use by process {users}, and is set aside until it is free.")
            self._spawn(take_back(device))


def _log_name(job: Job, purpose: Purpose) -> str:
    # Agents may read evals/, so what concerns held-out inputs is kept with the judge's own files.
    home = "evals" if job.split == "dev" else "judge/heldout"
    return f"{home}/{job.commit[:8]}-{purpose}-{secrets.token_hex(3)}.log"
