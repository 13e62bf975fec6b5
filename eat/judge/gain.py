"""The gain that a run reports: a fresh measurement of champion against start, and never a product of promotions."""

from statistics import mean

from eat.journal.events import GainMeasured
from eat.judge.duel import difference, interval, recent_noise
from eat.judge.pairs import Pairs, planned_pairs
from eat.judge.scorer import Scorer


async def measure_gain(scorer: Scorer) -> None:
    state = scorer.state
    champion = state.champion.candidate
    split = "heldout" if state.task.config.heldout else "dev"
    scores: list[float] = []
    starts: list[float | None] = []
    problem = ""
    async with Pairs(scorer, "report", champion.commit, state.start.commit, split) as pairs:
        for left in range(planned_pairs(state), 0, -1):
            new, old = await pairs.take(left)
            if new.result.score is None:
                problem = f"the champion failed: {new.result.reason}"
                break
            scores.append(new.result.score)
            starts.append(old.result.score)
            # Only an eval that has never given a commit two scores, these pairs included, is taken to be deterministic.
            repeated = set(scores) == {champion.result.score} and set(starts) == {state.start.result.score}
            if len(scores) == 2 and repeated and not state.noisy and split == "dev":
                break
    valid = [start for start in starts if start is not None]
    gains = [difference(score, start) for score, start in zip(scores, starts, strict=True) if start is not None]
    bounds = interval(gains, recent_noise(state.repeats)) if len(gains) > 1 and not problem else None
    scorer.journal.append(
        GainMeasured(
            commit=champion.commit,
            split=split,
            pairs=len(scores),
            start=mean(valid) if valid else None,
            champion=mean(scores) if scores and not problem else None,
            interval=bounds,
            claimed=bounds is not None and all(state.task.sign * bound > 0 for bound in bounds),
            problem=problem,
        )
    )
