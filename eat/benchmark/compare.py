"""How each agent did, and how it did against each other one on the same tasks and seeds."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from msgspec import Struct

from eat.benchmark.intervals import Estimate, difference_of_shares, geometric_mean, mean, share
from eat.benchmark.records import TrialResult
from eat.text import dollars

PHRASES = {"better": "better than", "worse": "worse than", "unclear": "not shown to differ from"}
NO_INTERVAL = "One trial gives no interval: add --attempts."


class AgentSummary(Struct):
    agent: str
    model: str | None
    trials: int
    """Those that have finished, which are all that the figures count. `total_cost` counts the others too."""
    unfinished: int
    accuracy: Estimate | None
    speedup: Estimate | None
    """A geometric mean."""
    advantage: Estimate | None
    cost: Estimate | None
    mean_speedup_percentage: float | None
    cost_weighted_advantage: float | None
    total_cost: float
    failure_modes: dict[str, int]


class Comparison(Struct):
    agent: str
    against: str
    tasks: int
    accuracy: Estimate | None
    """A difference, as is `cost`. The speedups are ratios."""
    speedup: Estimate | None
    speedup_at_equal_cost: Estimate | None
    """With the dearer of each pair of trials taken back to where it had spent as much as the other."""
    cost: Estimate | None
    verdict: str = ""

    @property
    def figure(self) -> tuple[Estimate, float]:
        """What the verdict rests on, and its value for agents that are alike."""
        assert self.accuracy is not None
        return (self.speedup, 1) if self.speedup else (self.accuracy, 0)


def task_of(record: TrialResult) -> tuple[str, str]:
    return record.suite, record.task_id


def speedup_percentage(records: Sequence[TrialResult]) -> float | None:
    """An arithmetic mean, as in FC-Eval."""
    values = [(record.speedup - 1) * 100 for record in records if record.speedup]
    return fmean(values) if values else None


def summarize_agent(records: Sequence[TrialResult]) -> AgentSummary:
    done = [record for record in records if record.state == "finished"]
    advantage = mean((task_of(r), r.advantage) for r in done if r.advantage is not None)
    cost = mean((task_of(r), r.total_cost) for r in done)
    if cost and cost.low is not None:
        cost.low = max(cost.low, 0)
    return AgentSummary(
        agent=records[0].agent,
        model=records[0].model,
        trials=len(done),
        unfinished=len(records) - len(done),
        accuracy=share((task_of(r), float(bool(r.is_resolved))) for r in done),
        speedup=geometric_mean((task_of(r), r.speedup) for r in done if r.speedup),
        advantage=advantage,
        cost=cost,
        mean_speedup_percentage=speedup_percentage(done),
        cost_weighted_advantage=advantage.mean / cost.mean if advantage and cost and cost.mean else None,
        total_cost=sum(record.total_cost for record in records),
        failure_modes=dict(Counter(r.failure_mode for r in records if r.failure_mode not in ("none", "unset"))),
    )


def compare(ours: Sequence[TrialResult], theirs: Sequence[TrialResult]) -> Comparison | None:
    others = {(task_of(r), r.attempt): r for r in theirs if r.state == "finished"}
    found = ((r, others.get((task_of(r), r.attempt))) for r in ours if r.state == "finished")
    if not (pairs := [(task_of(one), one, other) for one, other in found if other]):
        return None
    timed = [(task, one, other) for task, one, other in pairs if one.speedup and other.speedup]
    paid = [(task, one, other, usd) for task, one, other in timed if (usd := min(one.total_cost, other.total_cost))]
    comparison = Comparison(
        agent=ours[0].agent,
        against=theirs[0].agent,
        tasks=len({task for task, _, _ in pairs}),
        accuracy=difference_of_shares(
            ((task, float(bool(one.is_resolved))) for task, one, _ in pairs),
            ((task, float(bool(other.is_resolved))) for task, _, other in pairs),
        ),
        speedup=geometric_mean((task, (one.speedup or 1) / (other.speedup or 1)) for task, one, other in timed),
        speedup_at_equal_cost=geometric_mean((t, _at(one, usd) / _at(other, usd)) for t, one, other, usd in paid),
        cost=mean((task, one.total_cost - other.total_cost) for task, one, other in pairs),
    )
    comparison.verdict = _verdict(comparison)
    return comparison


def _at(record: TrialResult, usd: float) -> float:
    """The speedup on a line between the evals before and after `usd`, in logarithms, from the start's at $0.

    An eval is one reading, picked for being high, so it counts for no more than what was verified.
    """
    final = record.speedup or 1
    earlier = [(spent, min(reached, max(final, 1))) for spent, reached in record.curve[:-1]]
    points = [(0.0, 1.0), *earlier, (record.curve[-1][0] if record.curve else record.total_cost, final)]
    for (before_usd, before), (after_usd, after) in pairwise(points):
        if before_usd <= usd < after_usd:
            return float(before * (after / before) ** ((usd - before_usd) / (after_usd - before_usd)))
    return final


def _verdict(found: Comparison) -> str:
    said = f"{found.agent} is {PHRASES[side(*found.figure)]} {found.against}"
    if found.cost and (more := found.cost.mean):
        said += f", for {dollars(abs(more))} {'more' if more > 0 else 'less'} a trial"
    if found.speedup_at_equal_cost:
        said += f"; at equal cost it is {PHRASES[side(found.speedup_at_equal_cost, 1)]} {found.against}"
    return f"{said}." + f" {NO_INTERVAL}" * (found.figure[0].low is None)


def side(figure: Estimate, even: float) -> str:
    if figure.low is not None and figure.low > even:
        return "better"
    return "worse" if figure.high is not None and figure.high < even else "unclear"
