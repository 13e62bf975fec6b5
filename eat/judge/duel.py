"""The gate's decision: a sequential paired t-test that borrows the noise of earlier repeats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import NormalDist, fmean, median, stdev
from typing import NamedTuple

from eat.journal.events import Decided, NoiseLearned
from eat.journal.state import RunState

MAX_PAIRS = 12
ALPHA_PER_LOOK = 0.001
"""With up to eleven looks, this promotes under 1% of challengers that have no gain."""
ALPHA_ALONE, ALPHA_ALONE_EARLY = 0.002, {2: 0.005, 3: 0.02}
"""The pairs must also pass on their own scatter, which stops a noisy challenger and one stall of the champion.

Most of the risk is spent on the third pair, so that a great gain needs no fourth.
"""
MAX_BORROWED = 24
"""Only recent repeats are borrowed, since noise changes as the score does."""
LEAP = 100
"""Nor are those that the champion has left behind by so many of their deviations."""
UNLIKE = 5.0
"""This many deviations away, a pair is a stall, and a challenger's scatter is its own and can borrow nothing."""
WORTH_PURSUING = 1.0
"""A duel is given up once a gain of this many standard deviations of a difference has become unlikely."""
TRUSTED_FREEDOM = 3
SIGN_TEST_PAIRS = 7
STALL_PAIRS = 7
"""Among fewer pairs, a stall can't be told from the scatter of a noisy challenger."""
QUIETER, QUIETER_PAIRS = 3.0, 5
"""So many pairs, with a scatter so many times smaller than the borrowed one, need not borrow."""


class Noise(NamedTuple):
    """The standard deviation of one pair's difference, and the degrees of freedom behind it."""

    deviation: float = 0
    freedom: int = 0

    @property
    def trusted(self) -> float:
        """Zero if it rests on too little, as just after a leap."""
        return self.deviation if self.freedom >= TRUSTED_FREEDOM else 0


def difference(new: float, old: float) -> float:
    """Rounded, or 0.3 - 0.2 and 0.2 - 0.1 would pass for a scatter, and a very small one."""
    return float(f"{new - old:.9g}")


def pooled(parts: Sequence[Noise]) -> Noise:
    freedom = sum(part.freedom for part in parts)
    squares = math.hypot(*(part.deviation * math.sqrt(part.freedom) for part in parts))
    return Noise(squares / math.sqrt(freedom), freedom) if freedom else Noise()


def scatter(values: Sequence[float]) -> Noise:
    return Noise(stdev(values), len(values) - 1) if len(values) > 1 else Noise()


def without_stalls(values: Sequence[float], deviation: float) -> Sequence[float]:
    """Drop a few far outliers. Both sides are treated alike, so this favours neither commit."""
    middle = median(values)
    kept = [value for value in values if abs(value - middle) <= UNLIKE * deviation]
    return kept if len(values) - len(kept) <= len(values) // 4 else values


def recent_noise(repeats: Sequence[NoiseLearned | Decided]) -> Noise:
    groups: list[Sequence[float]] = []
    steps: list[float] = []
    moved = 0.0
    for repeat in reversed(repeats):
        if isinstance(repeat, Decided):
            group = [difference(*pair) for pair in repeat.pairs]
        else:
            group = [score * math.sqrt(2) for score in repeat.scores]  # A difference holds two evals' noise.
        if group and not 0 < LEAP * (max(group) - min(group)) / 2 < moved:
            groups.append(group)
        if isinstance(repeat, Decided) and repeat.promoted:
            moved += abs(fmean(group))
        steps = [abs(one - other) for group in groups for one, other in pairwise(group)]
        if len(steps) >= MAX_BORROWED:
            break
    # For Gaussian noise the median step is about one deviation, and a few stalls don't move it.
    usual = median(steps) if len(steps) >= MAX_BORROWED // 2 else 0
    if not usual:
        return pooled([scatter(group) for group in groups])
    parts = [scatter(without_stalls(group, usual)) for group in groups]
    return pooled([part for part in parts if part.deviation <= UNLIKE * usual])


def eval_noise(state: RunState, score: float | None = None) -> float:
    """The standard deviation of one reading of the champion. At a greater `score` it is taken to grow in proportion."""
    deviation, level = recent_noise(state.repeats).deviation / math.sqrt(2), abs(state.champion.score or 0)
    return deviation * max(abs(score) / level, 1) if score and level > UNLIKE * deviation else deviation


@dataclass
class Duel:
    sign: int
    earlier: tuple[float, float]
    """The score that nominated the challenger, and the champion's. They tell of noise, and never of gain."""
    noise: Noise
    noisy: bool
    """Whether any repeat in the run has ever differed."""
    pairs: list[tuple[float, float]] = field(default_factory=list)

    def add(self, challenger: float, champion: float) -> None:
        self.pairs.append((challenger, champion))
        self.noisy |= (challenger, champion) != self.earlier

    @property
    def promising(self) -> bool:
        """Whether it looks like a win so far, the earlier scores included. This orders work, and decides nothing."""
        lead = fmean(self.sign * difference(*pair) for pair in [self.earlier, *self.pairs])
        return lead > WORTH_PURSUING * self.noise.deviation

    def verdict(self) -> bool | None:
        """Whether to promote, or None while another pair is needed."""
        gains = [self.sign * difference(*pair) for pair in self.pairs]
        hoped = self.sign * difference(*self.earlier)
        if not self.noisy:
            return False if hoped <= 0 else True if gains else None
        if not gains:
            return None
        last_chance = len(gains) >= MAX_PAIRS
        if len(gains) >= STALL_PAIRS:
            gains = list(without_stalls(gains, max(self.noise.deviation, _robust_deviation(gains))))
        count, mean, own = len(gains), fmean(gains), scatter(gains)
        noisier = scatter([*gains, hoped]).deviation > UNLIKE * self.noise.deviation
        # The borrowed repeats may hold a stall, or noise from the seed, which a pair cancels.
        quieter = count >= QUIETER_PAIRS and 0 < QUIETER * own.deviation < self.noise.deviation
        noise = own if noisier or quieter else pooled([self.noise, own])
        if noise.deviation == 0:
            # Coarse scores can agree by chance; only a long run of wins shows a gain then.
            return mean > 0 if count >= (SIGN_TEST_PAIRS if mean > 0 else 2) else None
        stands_alone = count > 1 and _chance(mean, count, own) < ALPHA_ALONE_EARLY.get(count, ALPHA_ALONE)
        if stands_alone and _chance(mean, count, noise) < ALPHA_PER_LOOK:
            return True
        usual = min(noise.deviation, self.noise.trusted or math.inf)
        error = noise.deviation / math.sqrt(count)
        hopeless = mean + quantile(noise.freedom, 0.95) * error < WORTH_PURSUING * usual
        return False if hopeless or last_chance else None


def _chance(mean: float, count: int, noise: Noise) -> float:
    """Of a mean this high, were there no gain."""
    from scipy.special import stdtr  # Slow to import, and most commands decide nothing.

    if noise.deviation == 0:
        return float(mean <= 0)
    return float(stdtr(noise.freedom, -mean / noise.deviation * math.sqrt(count)))


def quantile(freedom: int, share: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, share))


def _robust_deviation(values: Sequence[float]) -> float:
    middle = median(values)
    return median(abs(value - middle) for value in values) / NormalDist().inv_cdf(0.75)


def interval(differences: Sequence[float], known: Noise) -> tuple[float, float]:
    """The 95% confidence interval of the mean. Coarse scores can agree by chance, and then `known` noise counts."""
    mean, noise = fmean(differences), scatter(differences)
    if noise.deviation == 0 and known.deviation:
        noise = known
    half = quantile(noise.freedom, 0.975) * noise.deviation / math.sqrt(len(differences))
    return mean - half, mean + half
