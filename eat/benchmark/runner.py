"""Running a plan's trials side by side, under one budget."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as changed

from eat.benchmark.plan import Plan, Slot
from eat.benchmark.planning import Supplies
from eat.benchmark.records import TrialResult, read_trial
from eat.benchmark.results import Results, collect
from eat.benchmark.starts import Start, make_start
from eat.benchmark.trial import SoloTrial, TeamTrial
from eat.journal.events import RunPaused, RunResumed
from eat.journal.folder import RunFolder
from eat.journal.journal import Journal
from eat.run.equipment import Equipment, redactor
from eat.run.funding import has_hard_budget
from eat.run.run import Run, handle_signals
from eat.tasks.needs import find_needs
from eat.threads import to_end
from eat.traces.trajectories import keep_trajectories
from eat.waiting import all_of, first_of

REWRITE_SEC = 5
ROUNDING = 1e-11
"""Even shares must add up to no more than their budget."""


def claim(plan: Plan, slot: Slot, record: TrialResult) -> float:
    """What a trial has spent, or all that it still may."""
    may_go_on = record.trial_started_at and record.state != "finished" and slot.contestant.pays
    return max(record.total_cost, (plan.trial_usd or 0) if may_go_on else 0)


class Runner:
    """The caller holds the folder's lock. Each trial's gateway holds it to its share, and the shares fit the budget."""

    def __init__(self, folder: Path, plan: Plan, supplies: Supplies, tell: Callable[[TrialResult], None]) -> None:
        self._folder, self._plan, self._supplies, self._tell = folder, plan, supplies, tell
        slots = list(plan.slots())
        self._records = {slot.name: read_trial(folder, slot) for slot in slots}
        self._waiting = deque(slot for slot in slots if self._records[slot.name].state != "finished")
        self._claims = {slot.name: claim(plan, slot, self._records[slot.name]) for slot in slots}
        self._starts: dict[str, asyncio.Task[Start | None]] = {}
        self._running: dict[str, Run | None] = {}
        self._halted, self._ended = asyncio.Event(), asyncio.Event()
        self._written_at = time.monotonic()
        self.message = ""
        """Why the model service made it halt."""

    async def conduct(self) -> Results:
        handle_signals(self._halt, self._halt)
        if self._waiting:
            await all_of(*(self._take_turns() for _ in range(min(self._plan.parallel, len(self._waiting)))))
        for start in self._starts.values():
            start.cancel()
        await asyncio.gather(*self._starts.values(), return_exceptions=True)
        return self._write(live=False)

    def _next(self) -> Slot | None:
        """The first that has its share already, needs none, or can be given a whole one."""
        share, budget = self._plan.trial_usd or 0, self._plan.settings.limits.budget_usd or 0
        fits = sum(self._claims.values()) + share <= budget * (1 + ROUNDING)
        for slot in self._waiting:
            if fits or self._claims[slot.name] or not slot.contestant.pays:
                self._waiting.remove(slot)
                self._claims[slot.name] = max(self._claims[slot.name], share * slot.contestant.pays)
                return slot
        return None

    async def _take_turns(self) -> None:
        while self._waiting and not self._halted.is_set():
            if slot := self._next():
                self._running[slot.name] = None
                await self._attempt(slot)
                del self._running[slot.name]
                self._book(slot)
            elif self._running:
                await self._ended.wait()
            else:
                return

    def _book(self, slot: Slot) -> None:
        record = self._records[slot.name] = read_trial(self._folder, slot)
        self._claims[slot.name] = claim(self._plan, slot, record)
        self._ended.set()
        self._ended = asyncio.Event()
        if record.state in ("finished", "error"):
            self._tell(record)
        if time.monotonic() > self._written_at + REWRITE_SEC:
            self._write(live=True)

    def _write(self, *, live: bool) -> Results:
        results = collect(self._plan, list(self._records.values()), live=live)
        results.write(self._folder)
        self._written_at = time.monotonic()
        return results

    def _halt(self) -> None:
        self._halted.set()
        for run in filter(None, self._running.values()):
            run.pause()

    async def _start(self, slot: Slot) -> Start | None:
        async def halted() -> None:
            await self._halted.wait()

        async def made() -> Start | None:
            return await asyncio.shield(self._starts[slot.pairing.name])

        if slot.pairing.name not in self._starts:
            making = make_start(self._folder, self._plan, slot.pairing, self._supplies)
            self._starts[slot.pairing.name] = asyncio.create_task(making)
        return await first_of(halted(), made())

    async def _attempt(self, slot: Slot) -> None:
        if (start := await self._start(slot)) is None:
            return
        folder, equipment = RunFolder(self._folder / slot.name), self._equip(slot, start)
        settings, payment = equipment.settings, equipment.payment
        kind, hard = payment.kind if payment else None, has_hard_budget(settings, payment)
        machine = changed(start.first.machine, payment=kind, hard_budget=hard)
        folder.path.mkdir(exist_ok=True)
        with folder.lock():
            if not (resumed := folder.journal.exists()):
                folder.clear()
                await to_end(start.copy_to, folder)
                run_id = f"{self._plan.id}.{slot.name}"
                first = changed(start.first, run_id=run_id, settings=settings, machine=machine, trial=slot.trial)
                Journal.begin(folder.journal, first, equipment.redact)
            with (
                Journal(folder.journal, equipment.redact) as journal,
                equipment.judge(start.first.task, start.first.snapshot, folder) as judge,
                keep_trajectories(folder, journal),
            ):
                if resumed:
                    journal.append(RunResumed.of(settings, machine))
                kind_of_trial = SoloTrial if slot.contestant.solo else TeamTrial
                run = self._running[slot.name] = kind_of_trial(journal, judge, equipment)
                ending = RunPaused() if self._halted.is_set() else await run.carry_out()
        if isinstance(ending, RunPaused) and ending.message:
            self.message = ending.message
            self._halt()

    def _equip(self, slot: Slot, start: Start) -> Equipment:
        settings = self._plan.settings_of(slot.contestant, slot.pairing.entry.source, slot.trial.attempt)
        settings.sandbox, task = start.equipment.sandbox.name, start.first.task
        if not slot.contestant.solo and settings.limits.time_sec is None:
            settings.limits.time_sec = task.package.agent_timeout_sec
        payment, prices = self._supplies.funds[slot.contestant.label]
        redact = redactor(settings, payment, find_needs(task, settings.env, os.environ))
        return replace(start.equipment, settings=settings, payment=payment, prices=prices, redact=redact)
