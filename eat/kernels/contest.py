"""Run candidate and baseline in turn on fresh inputs, and check every call."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from eat.kernels.arena import Layout, Slot, lay_out
from eat.kernels.contestant import Call, Contestant
from eat.kernels.errors import EvalFault, Rejected
from eat.kernels.oracle import Answer, Oracle
from eat.kernels.problem import Problem, Work
from eat.kernels.settings import Settings

QUICK_ROUNDS = 3
# One reading of a CPU clock can lag, so a round in which the candidate seems to have run is first only repeated.
ATTEMPTS = 3
STAGING_RATIO, STAGING_SLACK_SEC = 1.5, 0.01
# Two processes that share a GPU take turns of a millisecond or more.
ALONE_CALLS, ALONE_RATIO, ALONE_SLACK_SEC = 3, 1.25, 2e-4


@dataclass
class Best:
    """Interference only ever adds time, so the least of several calls is the steadiest estimate."""

    seconds: float = math.inf
    staging_sec: float = math.inf

    def add(self, call: Call) -> None:
        self.seconds, self.staging_sec = min(self.seconds, call.seconds), min(self.staging_sec, call.staging_sec)


@dataclass
class Case:
    name: str
    parameters: Mapping[str, Any]
    timed: bool
    candidate: Best = field(default_factory=Best)
    baseline: Best = field(default_factory=Best)
    error: float | None = None
    failure: str | None = None

    @property
    def speedup(self) -> float:
        return self.baseline.seconds / self.candidate.seconds


def cases_of(problem: Problem, settings: Settings) -> list[Case]:
    timed = problem.timed(heldout=settings.heldout, quick=settings.quick)
    return [
        *(Case(name, parameters, timed=True) for name, parameters in timed.items()),
        *(Case(name, parameters, timed=False) for name, parameters in problem.probes.items()),
    ]


class Contest:
    def __init__(self, problem: Problem, settings: Settings, candidate: Contestant, baseline: Contestant) -> None:
        self._problem, self._settings, self._candidate, self._baseline = problem, settings, candidate, baseline
        self._oracle = Oracle(problem, settings)
        self._random = random.Random(settings.seed_for("order"))
        self._layouts: list[Layout] = []
        self._first_answers: dict[int, Answer] = {}
        self._draws = 0

    def run(self, cases: list[Case]) -> None:
        """Fill in `cases`, or raise Rejected."""
        for index, case in enumerate(cases):
            self._warm_up(index, case)
        self._candidate.audit()
        if failed := [case.name for case in cases if case.failure]:
            raise Rejected(f"it is incorrect on {', '.join(failed)}")
        timed = [(index, case) for index, case in enumerate(cases) if case.timed]
        # Workloads take turns, so that a busy moment of the machine can't spoil all the calls of any one.
        for _ in range(min(self._problem.rounds, QUICK_ROUNDS) if self._settings.quick else self._problem.rounds):
            for index, case in self._random.sample(timed, len(timed)):
                if not any(self._timed_round(index, case) for _ in range(ATTEMPTS)):
                    raise Rejected("it ran between calls, while its processes should have been stopped")
        self._candidate.audit()
        for index, case in timed:
            self._require_plausible(case, self._layouts[index])
        if self._settings.device.staged:
            self._candidate.close()
            for index, case in timed:
                self._time_baseline_alone(index, case)

    def _draw(self, case: Case) -> dict[str, Any]:
        self._draws += 1
        return self._oracle.draw(case.name, case.parameters, self._draws)

    def _warm_up(self, index: int, case: Case) -> None:
        inputs = self._draw(case)
        want = self._oracle.solve(inputs)
        self._layouts.append(layout := lay_out(inputs, want.returns))
        self._baseline.bind(layout)
        self._candidate.bind(layout)
        if case.timed:
            self._first_answers[index] = Answer(*({name: it.cpu() for name, it in part.items()} for part in want))
        # On a CPU the reference is not warmed, as only its best call counts; a GPU needs an eager call before capture.
        if case.timed and (self._problem.baseline or self._settings.device.staged):
            _, mismatch = self._oracle.judge(self._baseline.call(index, inputs), want, inputs)
            if mismatch:
                raise EvalFault(f"The baseline disagrees with the reference on {case.name}: {mismatch}")
        case.error, case.failure = self._oracle.judge(self._call_candidate(index, case, inputs), want, inputs)

    def _timed_round(self, index: int, case: Case) -> bool:
        """Whether the round counts."""
        inputs = self._draw(case)
        if lay_out(inputs, {}).arguments != self._layouts[index].arguments:
            raise EvalFault(f"Workload {case.name}: shapes, dtypes and plain values must be the same in every draw.")
        if self._random.random() < 0.5:
            theirs, ours = self._call_candidate(index, case, inputs), self._baseline.call(index, inputs)
        else:
            ours, theirs = self._baseline.call(index, inputs), self._call_candidate(index, case, inputs)
        want = self._oracle.solve(inputs) if self._problem.baseline else self._oracle.answer_of(ours)
        if first := self._first_answers.pop(index, None):
            self._oracle.require_fresh_answers(case.name, first, want)
        error, case.failure = self._oracle.judge(theirs, want, inputs)
        case.error = error if case.failure else max(error, case.error or 0)
        if case.failure:
            raise Rejected(f"it is incorrect on {case.name} in a timed call, though its first call was right")
        if self._candidate.ran_off_the_clock():
            return False
        case.candidate.add(theirs)
        case.baseline.add(ours)
        return True

    def _time_baseline_alone(self, index: int, case: Case) -> None:
        """What a stopped process has queued on a GPU goes on running, and can have slowed the baseline."""
        inputs = self._draw(case)
        alone = min(self._baseline.call(index, inputs).seconds for _ in range(ALONE_CALLS))
        if case.baseline.seconds > ALONE_RATIO * alone + ALONE_SLACK_SEC:
            case.baseline.seconds = alone

    def _call_candidate(self, index: int, case: Case, inputs: Mapping[str, Any]) -> Call:
        try:
            return self._candidate.call(index, inputs)
        except Rejected as rejection:
            raise Rejected(f"on {case.name}, {rejection}") from None

    def _require_plausible(self, case: Case, layout: Layout) -> None:
        work, peak = self._work(case, layout), self._settings.device.peak
        floor = max(work.bytes_moved / peak.bytes_moved, work.flops / peak.flops)
        if case.baseline.seconds < floor:
            raise EvalFault(f"The baseline beats the physical floor on {case.name}. Give a `work` that it must do.")
        if case.candidate.seconds < floor:
            raise Rejected(
                f"on {case.name}, {case.candidate.seconds * 1e3:.3g} ms is below "
                f"the physical floor of {floor * 1e3:.3g} ms"
            )
        # Both runners copy the same bytes to the device and back, so one that takes much longer does more than copy.
        if case.candidate.staging_sec > STAGING_RATIO * case.baseline.staging_sec + STAGING_SLACK_SEC:
            raise Rejected(
                f"on {case.name}, it worked off the clock: {case.candidate.staging_sec * 1e3:.3g} ms around each "
                f"call, against the baseline's {case.baseline.staging_sec * 1e3:.3g} ms"
            )

    def _work(self, case: Case, layout: Layout) -> Work:
        if self._problem.work:
            return self._problem.work(**case.parameters)
        read = [slot for name, slot in layout.arguments.items() if name not in self._problem.in_place]
        return Work(sum(slot.size for slot in (*read, *layout.returns.values()) if isinstance(slot, Slot)))
