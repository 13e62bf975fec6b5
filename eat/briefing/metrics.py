"""Which of the champion's metrics lag, and which candidate leads one by more than its noise."""

import math
from statistics import median
from typing import NamedTuple

from eat.journal.events import Result
from eat.journal.state import Candidate, RunState
from eat.judge.duel import MAX_BORROWED, Noise, pooled, quantile, scatter

RECENT_CANDIDATES = 500
RIDGE = 0.05
"""Metrics that move together share their weight, where an exact fit would give them opposite signs."""
CLEAR_WEIGHT = 0.25
"""As a share of the largest."""
FALSE_LEADS = 0.05
"""The chance that noise alone makes any of the differences that are looked at stand out."""


class Lag(NamedTuple):
    """The values are medians of all the readings of a tree."""

    metric: str
    start: float | None
    champion: float
    noise: float
    """The standard deviation of one reading of the champion."""
    progress: float
    leader: Candidate | None
    lead: float | None


def margin(noise: Noise, looks: int) -> float:
    """What a difference with this noise must exceed to stand out among so many."""
    if not noise.deviation:
        return 0 if noise.freedom else math.inf
    return noise.deviation * quantile(noise.freedom, 1 - FALSE_LEADS / looks)


def lagging_metrics(state: RunState) -> list[Lag]:
    """The champion's metrics, those that have moved least since the start first."""
    champion = state.champion.candidate
    if not champion.result.metrics:
        return []
    scored = [c for c in state.candidates.values() if c.result.score is not None and not c.void][-RECENT_CANDIDATES:]
    rivals = {c.tree: c for c in reversed(scored) if c.tree != champion.tree}
    results = [result for tree in (champion.tree, *rivals) for result in state.readings.get(tree, ())]
    signs = directions(list(champion.result.metrics), results, state.task.sign)
    looks = max(len(rivals) * len(signs), 1)
    return sorted((_lag(state, *each, rivals, looks) for each in signs.items()), key=lambda lag: lag.progress)


def _lag(state: RunState, metric: str, sign: int, rivals: dict[str, Candidate], looks: int) -> Lag:
    def readings(tree: str) -> list[float]:
        return [result.metrics[metric] for result in state.readings.get(tree, ()) if metric in result.metrics]

    champion = state.champion.candidate
    own, starts = readings(champion.tree) or [champion.result.metrics[metric]], readings(state.start.tree)
    others = {tree: values for tree in rivals if (values := readings(tree))}
    # A time's noise shrinks with it, and a rate's grows. On a log scale, slow and fast candidates share theirs.
    relative = min(map(min, [own, *others.values()])) > 0
    scale = math.log if relative else float
    noise = Noise()
    for values in (own, *others.values()):
        if len(values) > 1 and noise.freedom < MAX_BORROWED:
            noise = pooled([noise, scatter(list(map(scale, values)))])
    value, start, needed = median(own), median(starts) if starts else None, margin(noise, looks)
    leads = {
        tree: level
        for tree, values in others.items()
        if sign * (scale(level := median(values)) - scale(value)) > needed * math.sqrt(1 / len(values) + 1 / len(own))
    }
    best = max(leads, key=lambda tree: sign * leads[tree], default="")
    progress = sign * (value - start) / (max(abs(start), abs(value)) or 1) if start is not None else 0
    deviation = noise.deviation * (value if relative else 1)
    return Lag(metric, start, value, deviation, progress, rivals.get(best), leads.get(best))


def directions(metrics: list[str], results: list[Result], score_sign: int) -> dict[str, int]:
    """1 where higher is better, else -1. An eval doesn't say, so it is read from each one's weight in the score.

    A plain correlation would reverse a workload that the best candidates sacrifice, which is the one to know of.
    A metric with little weight is taken to point as the others do together.
    """
    import numpy as np  # Slow to import, and many evals have no metrics.

    rows = [[r.score, *map(r.metrics.get, metrics)] for r in results if r.metrics.keys() >= set(metrics)]
    if len(rows) < 2:
        return dict.fromkeys(metrics, score_sign)
    table = np.array(rows, dtype=float)
    positive = table.min(axis=0) > 0
    table[:, positive] = np.log(table[:, positive])
    table -= table[0]
    table /= np.abs(table).max(axis=0).clip(min=np.finfo(float).tiny)  # Or squares could overflow.
    table -= table.mean(axis=0)
    table /= np.linalg.norm(table, axis=0).clip(min=np.finfo(float).tiny)
    scores, values = score_sign * table[:, 0], table[:, 1:]
    weights = np.linalg.solve(values.T @ values + RIDGE * np.eye(len(metrics)), values.T @ scores)
    weights[np.abs(weights) <= CLEAR_WEIGHT * np.abs(weights).max()] = weights.sum() or score_sign
    return {metric: -1 if weight < 0 else 1 for metric, weight in zip(metrics, weights, strict=True)}
