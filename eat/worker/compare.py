"""`eat eval --against`: whether a worker's candidate beats another, in fresh pairs. The gate uses none of them."""

import math
from collections import defaultdict
from statistics import fmean

from eat.briefing.metrics import margin
from eat.briefing.prompts import comparison
from eat.errors import BadInput
from eat.journal.events import Compared, Result
from eat.journal.state import Candidate, Worker
from eat.judge.duel import difference, interval, recent_noise, scatter
from eat.judge.pairs import planned_pairs
from eat.judge.scorer import Scorer
from eat.text import duration, some
from eat.worker.allowance import Allowance

MOST_PAIRS = 24
SHOWN_METRICS = 8
Pair = tuple[Result, Result]


class Comparisons:
    def __init__(self, scorer: Scorer, worker: Worker, allowance: Allowance) -> None:
        self._scorer, self._state, self._worker, self._allowance = scorer, scorer.state, worker, allowance
        self._pairs: defaultdict[tuple[str, str], list[Pair]] = defaultdict(list)
        """By trees. Asking again adds to them, so that no worker can throw pairs away until it is lucky."""

    async def opponent(self, name: str) -> Candidate:
        other = self._state.find(name)
        await self._scorer.scored(other)
        if other.void or other.result.score is None:
            why = "was withdrawn" if other.void else "has no score"
            raise BadInput(f"{other.short} {why}, so there is nothing to compare with. `eat history` lists others.")
        return other

    async def compare(self, own: Candidate, other: Candidate) -> str:
        if own.tree == other.tree:
            return f"Your tree is the same as {other.short}, so there is nothing to compare."
        if own.void:
            raise BadInput(f"{own.short} was withdrawn, so it is not compared.")
        pairs = self._pairs[own.tree, other.tree]
        wanted = self._next_total(len(pairs))
        while len(pairs) < wanted and not self._is_exact(pairs, own, other) and not self._allowance.time_is_short:
            pairs.append(await self._pair(own, other))
        exact = self._is_exact(pairs, own, other)
        if len(pairs) < 2 and not exact:
            return f"There is too little time left to compare with {other.short}."
        scores = [(new.score or 0, old.score or 0) for new, old in pairs]
        gains = [difference(*pair) for pair in scores]
        bounds = (gains[0], gains[0]) if exact else interval(gains, recent_noise(self._state.repeats))
        event = Compared(self._worker.id, own.commit, other.commit, scores, bounds)
        self._scorer.journal.append(event)
        lines = [f"Yours is {comparison(event, self._state.task.sign)}."]
        more = self._next_total(len(pairs)) - len(pairs)
        if bounds[0] <= 0 <= bounds[1] and more > 0 and not exact and not self._allowance.time_is_short:
            lines[0] += f" Asking again adds {more} pairs, in about {duration(2 * more * self._state.first.eval_sec)}."
        if moved := moved_metrics(pairs):
            lines.append(f"Metrics that differ by more than their noise: {some(moved, SHOWN_METRICS)}")
        return "\n".join(lines)

    def _next_total(self, taken: int) -> int:
        """It doubles, since a few more pairs would hardly narrow the interval, and each look can mislead."""
        return min(max(2 * taken, planned_pairs(self._state)), MOST_PAIRS)

    def _is_exact(self, pairs: list[Pair], own: Candidate, other: Candidate) -> bool:
        scores = {(new.score, old.score) for new, old in pairs}
        return not self._state.noisy and scores == {(own.result.score, other.result.score)}

    async def _pair(self, own: Candidate, other: Candidate) -> Pair:
        """A lease of its own for each, in the worker's place in the queue, so that others' jobs come between."""
        new, old = await self._scorer.pair("compare", own.commit, other.commit, owner=self._worker.id)
        for candidate, result in ((own, new.result), (other, old.result)):
            if result.score is None:
                raise BadInput(f"{candidate.short} failed when measured again: {result.reason}.")
        return new.result, old.result


def moved_metrics(pairs: list[Pair]) -> list[str]:
    """Those whose paired differences stand out, the largest change in proportion first."""
    names = [name for name in pairs[0][0].metrics if all(name in result.metrics for pair in pairs for result in pair)]
    moved = {}
    for name in names:
        values = [(new.metrics[name], old.metrics[name]) for new, old in pairs]
        new, old = map(fmean, zip(*values, strict=True))
        gains = [difference(*pair) for pair in values]
        if abs(fmean(gains)) * math.sqrt(len(gains)) > margin(scatter(gains), 2 * len(names)):
            moved[f"{name} {new:.4g} against {old:.4g}"] = abs(new - old) / (max(abs(new), abs(old)) or 1)
    return sorted(moved, key=lambda text: -moved[text])
