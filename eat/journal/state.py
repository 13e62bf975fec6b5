"""A run's state: a pure fold of its events."""

from statistics import fmean

from msgspec.structs import replace

from eat.journal import events as e
from eat.journal.entities import PENDING as PENDING
from eat.journal.entities import Candidate as Candidate
from eat.journal.entities import Iteration as Iteration
from eat.journal.entities import Reign as Reign
from eat.journal.entities import Worker as Worker
from eat.journal.facts import START_LOG as START_LOG
from eat.journal.facts import Facts

REOPENINGS = (e.RunResumed, e.Reopened)
READINGS = ("candidate", "noise", "gate", "report", "compare")


class RunState(Facts):
    def __init__(self, first: e.RunStarted) -> None:
        super().__init__(first)
        self._ticking = True
        self._lines: dict[str, str] = {}

    def apply(self, event: e.Event) -> None:
        self.events += 1
        if isinstance(event, REOPENINGS):
            self._ticking = isinstance(event, e.RunResumed)
        elif self._ticking and (gap := event.at - self.last_at) > 0:
            self.elapsed_sec += gap if gap < 120 else 120  # More than two heartbeats: a suspend.
        self.last_at = event.at
        # Nearly every event is one of these two, and `match` takes several times as long.
        if type(event) is e.CallReserved:
            return self.spend.reserve(event)
        if type(event) is e.CallSettled:
            return self.spend.settle(event)
        match event:
            case e.CallRefused():
                self.spend.refuse(event.payer)
            case e.Measured():
                self._measure(event)
            case e.Compared():
                self._compare(event)
            case e.JobEnded() if worker := self.workers.get(event.owner):
                worker.job_sec += event.held_sec
                worker.queue_sec += event.waited_sec
                if event.kind not in ("tune", "compare"):
                    self.recent_waits.append(event.waited_sec + event.held_sec)
            case e.CandidateAdded():
                self._add_candidate(event)
            case e.NoteAdded():
                self.all_notes.append(event)
                if event.author == "user":
                    self.fresh_start = len(self.iterations)
            case e.TeamProposed():
                self._add_team(event)
            case e.WorkerStarted():
                self.workers[event.worker].base = event.base
                self.workers[event.worker].started_sec = self.elapsed_sec
            case e.WorkerEnded():
                ended = self.live.pop(event.worker)
                ended.end, ended.ended_sec = event, self.elapsed_sec
            case e.WorkerDone():
                self.workers[event.worker].done = True
            case e.HandedOver() if worker := self.workers.get(event.payer):
                worker.handovers += 1
            case e.NoiseLearned():
                self._learn_noise(event)
            case e.Decided():
                self._decide(event)
            case e.Reviewed():
                self.candidates[event.commit].review = event
            case e.Voided():
                self._void(self.candidates[event.commit])
            case e.GainMeasured():
                self.last_gain = event
            case e.AgentFailed():
                self.workers[event.worker].failure_mode = event.mode
            case e.Verified():
                self.verdict = event
            case e.HookRan():
                self.hooks[event.hook] = event
            case e.RunPaused() | e.RunEnded():
                self.ending = event
            case e.RunResumed():
                self._resume(event)

    def _add_team(self, event: e.TeamProposed) -> None:
        lines = self._lines
        workers = [
            Worker(event.iteration, role, lines.get(role.parent) or lines.get(role.name, role.name))
            for role in event.team.roles
        ]
        self.iterations.append(Iteration(event.iteration, event.team, workers, self.elapsed_sec))
        for worker in workers:
            self.workers[worker.id] = self.live[worker.id] = worker
            lines[worker.role.name] = worker.line

    def _add_candidate(self, event: e.CandidateAdded) -> None:
        worker = self.workers[event.worker]
        candidate = Candidate(
            event.commit, event.tree, worker, event.parents, event.summary, event.stat, event.is_merge
        )
        candidate.void = self._rests_on_void(candidate)
        worker.candidates.append(candidate)
        self.candidates[event.commit] = candidate
        self.by_tree.setdefault(event.tree, []).append(candidate)

    def _measure(self, event: e.Measured) -> None:
        if event.purpose in ("candidate", "cached"):
            candidate = self.candidates[event.commit]
            candidate.result, candidate.log = event.result, event.log
        is_reading = event.purpose in READINGS and event.split == "dev" and event.result.score is not None
        if is_reading and event.result.metrics:
            self.readings[self.candidates[event.commit].tree].append(event.result)

    def _compare(self, event: e.Compared) -> None:
        own, other = self.candidates[event.commit], self.candidates[event.against]
        own.comparisons[event.against] = event
        gains = [self.task.sign * bound for bound in event.interval]
        for winner, loser, shown in ((own, other, min(gains) > 0), (other, own, max(gains) < 0)):
            self._beaten_by[loser.tree].discard(winner.tree)
            if shown:
                self._beaten_by[loser.tree].add(winner.tree)

    def _learn_noise(self, event: e.NoiseLearned) -> None:
        if self.moved:
            self.champion.score = fmean(event.scores) if event.scores else None
        self.moved = False
        self.repeats.append(event)
        self.noisy |= len(set(event.scores)) > 1

    def _decide(self, event: e.Decided) -> None:
        candidate = self.candidates[event.commit]
        candidate.decision = event
        self.noisy |= event.noisy
        if len(event.pairs) > 1:
            self.repeats.append(event)
        if event.promoted:
            gain = abs(fmean(new - old for new, old in event.pairs)) if event.pairs else 0
            self.reigns.append(Reign(candidate, event.score, gain, len(self.iterations)))

    def _void(self, first: Candidate) -> None:
        first.void = True
        self.hooks.pop("done", None)
        self.fresh_start = len(self.iterations)
        while spread := [c for c in self.candidates.values() if not c.void and self._rests_on_void(c)]:
            for candidate in spread:
                candidate.void = True

    def _rests_on_void(self, candidate: Candidate) -> bool:
        """Whether it descends from a void candidate, or is a copy of one that first brought its tree."""
        original = self.by_tree.get(candidate.tree, [candidate])[0]
        return original.void or any(self.candidates[parent].void for parent in candidate.parents)

    def _resume(self, event: e.RunResumed) -> None:
        if self.stop_reason in ("plateau", "error") or event.limits != self.limits:
            self.fresh_start = len(self.iterations)
        if event.machine.fingerprint != self.machine.fingerprint:
            self.moved, self.repeats, self.last_gain = True, [], None
            self.readings.clear()
            for candidate in self.candidates.values():
                candidate.stale = candidate.result.outcome != "pending"
        self.settings = replace(self.settings, limits=event.limits, gpus=event.gpus, ray=event.ray, prices=event.prices)
        self.machine, self.ending = event.machine, None
