"""One agent on one task, verified once: a run that ends in a verdict."""

import asyncio
import random
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import replace

from msgspec.structs import replace as changed

from eat.benchmark.verdict import passes
from eat.files import remove
from eat.journal.events import (
    Decided,
    StopReason,
    TeamProposed,
    Verified,
    WorkerDone,
    WorkerEnded,
    WorkerStarted,
)
from eat.journal.state import Candidate, Worker
from eat.judge.judge import Job
from eat.judge.scorer import Scorer
from eat.judge.stage import Stage
from eat.run.run import Run
from eat.run.stopping import await_replies
from eat.supervisor.teams import DEFAULT_MINUTES
from eat.team import Team
from eat.worker.shift import Shift

LOG = "judge/verifier.log"


class TeamTrial(Run):
    def stop(self) -> None:
        """A trial that was cut short would not compare with the others, so it waits to be resumed."""
        self.pause()

    async def _work(self) -> StopReason:
        from eat.run.loop import RolesFail

        reason: StopReason = "iterations"
        if self.state.verdict is None:
            with suppress(RolesFail):
                reason = await super()._work()
            await self._verify(self.state.champion.candidate)
        return reason

    @property
    def _seed(self) -> int:
        """The same for every agent at this attempt, and none that an eval was given before."""
        return random.Random(f"trial:{self.state.settings.seed}").getrandbits(31)

    async def _verify(self, candidate: Candidate) -> None:
        state = self.state
        compared = candidate is not state.start and state.start.result.score is not None
        commits = [candidate.commit, *[state.start.commit] * compared]
        jobs = [Job(commit, self._seed, "heldout" if state.task.config.heldout else "dev") for commit in commits]
        measured = await self.harness.scorer.measure("trial", "trial", *jobs)
        own, start = measured[0], None
        if state.start.result.score is not None:
            start = next(x for x in (measured[-1].result.score, state.start.result.score) if x is not None)
        passed, champion, score = passes(state, own.result, start), state.champion.candidate, own.result.score
        if passed and score is not None and candidate is not champion:  # One agent's work meets no gate.
            pairs = [] if start is None else [(score, start)]
            reason = "passed the trial's verification"
            self.journal.append(Decided(candidate.commit, champion.commit, True, reason, score=score, pairs=pairs))
        self.journal.append(Verified(candidate.commit, own.result, start, passed, own.log, own.sec))


class SoloTrial(TeamTrial):
    async def _work(self) -> StopReason:
        if self.state.verdict is None:
            await (self._on_stage() if self.state.task.stateful else self._on_files())
        await await_replies(self.journal)
        return "iterations"

    async def _on_files(self) -> None:
        """As in a team, the best that the agent had scored counts. If none was valid, its last does."""
        worker = next(iter(self.state.workers.values()), None) or self._hire()
        if worker.base is None:
            self.journal.append(WorkerStarted(worker.id, self.state.start.commit))
        if worker.end is None:
            await Shift(self.harness, worker, ()).work()
        for candidate in worker.candidates:
            await self.harness.scorer.scored(candidate)
        if not worker.done:
            self.journal.append(WorkerDone(worker.id))
        await self._verify(self.state.best(worker.candidates) or [self.state.start, *worker.candidates][-1])

    async def _on_stage(self) -> None:
        """A sandbox doesn't outlive its process, so an interrupted agent begins again, with the dollars it has left."""
        scorer, judge, state = self.harness.scorer, self._judge, self.state
        for earlier in state.workers.values():
            if earlier.end is None:
                self.journal.append(WorkerEnded(earlier.id, "stopped"))
            if not earlier.done:
                self.journal.append(WorkerDone(earlier.id))
        worker = self._hire()
        folder = judge.folder.workspaces / worker.id
        async with AsyncExitStack() as stack:
            stack.push_async_callback(asyncio.to_thread, remove, folder)
            lease = scorer.lease(worker.id, "trial", judge.pool.per_eval)
            # A GPU can't be added to a sandbox later. A core can, so the agent holds none.
            gpus = await stack.enter_async_context(lease) if judge.pool.has_gpus else []
            stage = await stack.enter_async_context(aclosing(Stage(judge, folder, gpus)))
            harness = replace(self.harness, scorer=Scorer(stage.judge, self.journal, self._background.spawn))
            self.journal.append(WorkerStarted(worker.id, state.start.commit))
            await Shift(harness, worker, gpus).work()
            self.journal.append(WorkerDone(worker.id))
            devices = gpus or await stack.enter_async_context(lease)
            refused = scorer.refusals_of("judge")
            result, _, sec, _ = await stage.verify(self._seed, devices, judge.folder.path / LOG, refused)
            passed = passes(state, result, None)
            self.journal.append(Verified(state.start.commit, result, None, passed, LOG, round(sec, 3)))

    def _hire(self) -> Worker:
        """The task's own time limit is the agent's. Without any, dollars end one that pays."""
        state = self.state
        assert state.settings.team is not None
        role, limit_sec = state.settings.team.roles[0], state.task.package.agent_timeout_sec
        minutes = limit_sec / 60 if limit_sec else None if self.harness.access else DEFAULT_MINUTES
        role = changed(role, minutes=None if state.limits.time_sec else minutes)
        self.journal.append(TeamProposed(len(state.iterations) + 1, Team([role])))
        return state.iterations[-1].workers[0]
