"""Starting each role once its inputs exist."""

import asyncio

from eat.journal.events import WorkerDone, WorkerEnded, WorkerStarted
from eat.journal.state import RunState, Worker
from eat.judge.gate import Gate
from eat.waiting import Background, first_of
from eat.worker.harness import Harness
from eat.worker.shift import Shift


class Scheduler:
    def __init__(self, harness: Harness, gate: Gate, background: Background) -> None:
        self._harness, self._gate, self._background = harness, gate, background
        self._journal, self._state = harness.scorer.journal, harness.scorer.state
        self.unfinished: list[Worker] = []

    def launch(self, workers: list[Worker]) -> None:
        """Each is taken up where the journal left it."""
        for worker in workers:
            if not worker.done:
                self.unfinished.append(worker)
                self._background.spawn(self._see_through(worker))

    async def drain(self) -> None:
        await self._journal.until(lambda: not self.unfinished)

    async def _see_through(self, worker: Worker) -> None:
        if worker.end is None:
            await first_of(self._work(worker), self._call_off(worker))
        await self._gate.nominate(worker)
        self.unfinished.remove(worker)
        self._journal.append(WorkerDone(worker.id))

    async def _work(self, worker: Worker) -> None:
        state, pool = self._state, self._harness.scorer.pool
        inputs = [state.workers[f"{worker.iteration}-{name}"] for name in worker.role.after]
        await self._journal.until(lambda: all(other.done for other in inputs))
        async with pool.reserve(min(worker.role.gpus, pool.reservable)) as devices:
            if worker.base is None:
                self._journal.append(WorkerStarted(worker.id, starting_point(state, worker)))
            await Shift(self._harness, worker, devices).work()

    async def _call_off(self, worker: Worker) -> None:
        """End a role that has not begun when the run winds down. One that has begun ends itself."""
        await self._journal.until(lambda: worker.base or self._harness.winding_down())
        if worker.base:
            await asyncio.Future()
        self._journal.append(WorkerEnded(worker.id, "stopped"))


def starting_point(state: RunState, worker: Worker) -> str:
    """After another role: that one's best candidate, or its last if none has a score."""
    name = worker.role.start_from
    if name in worker.role.after:
        earlier = state.workers[f"{worker.iteration}-{name}"]
        start = state.best(earlier.own_candidates) or state.find(earlier.head or "champion")
    else:
        start = state.find(name)
    return (state.champion.candidate if start.void else start).commit
