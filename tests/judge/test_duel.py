import math
import random
from statistics import fmean

import pytest
from pytest import approx
from scipy import stats

from eat.journal.events import Decided, NoiseLearned
from eat.journal.state import RunState
from eat.judge.duel import MAX_PAIRS, SIGN_TEST_PAIRS, Duel, Noise, eval_noise, interval, recent_noise
from tests.support.journals import START, first_event


def fight(pairs, noise, earlier=(101, 100)):
    duel = Duel(1, earlier, noise, noisy=True)
    for pair in pairs:
        duel.add(*pair)
        if (verdict := duel.verdict()) is not None:
            return verdict, len(duel.pairs)
    raise AssertionError("no verdict")


def repeats(rng, sigma, count):
    draws = [[(rng.gauss(0, sigma), rng.gauss(0, sigma)) for _ in range(6)] for _ in range(count)]
    return [Decided("a", "b", False, "", pairs) for pairs in draws]


def test_the_score_that_nominated_a_challenger_is_no_evidence_of_a_gain():
    assert fight([(100.5, 100), (99.5, 100)] * 6, Noise(1, 20), earlier=(1000, 100))[0] is False


def test_one_stall_of_the_champion_is_no_gain():
    assert fight([(100, 60), *[(100.5, 100), (99.5, 100)] * 6], Noise(1, 20))[0] is False


def test_one_stall_of_the_challenger_hides_no_gain():
    assert fight([(105, 100), (60, 100), *[(105.5, 100), (104.5, 100)] * 5], Noise(1, 20), (105, 100))[0] is True


def test_equal_steps_of_a_coarse_score_need_a_long_run_of_wins():
    assert fight([(0.3, 0.2), (0.2, 0.1)] * 6, Noise(0, 1), (0.3, 0.2)) == (True, SIGN_TEST_PAIRS)


def test_every_duel_ends():
    rng = random.Random(0)
    for _ in range(1000):
        values = rng.sample([0, 1, 2, -1, 0.1, 5e-324, 1e-300, 1e300, -1e300], rng.randint(1, 3))
        noise = recent_noise([NoiseLearned("a", rng.choices(values, k=rng.choice([0, 1, 2, 4, 14])))])
        earlier, *pairs = (tuple(rng.choices(values, k=2)) for _ in range(MAX_PAIRS + 1))
        promoted, count = fight(pairs, noise, earlier)
        assert not promoted or any(new > old for new, old in pairs[:count])


def test_noise_is_that_of_a_difference_and_forgets_old_repeats():
    assert recent_noise([NoiseLearned("a", [9, 10, 11])]) == (approx(math.sqrt(2)), 2)
    rng = random.Random(0)
    recent = repeats(rng, 1, 5)
    assert recent_noise([*repeats(rng, 100, 50), *recent]) == recent_noise(recent)
    deviations = [recent_noise(repeats(rng, 1, 5)).deviation for _ in range(200)]
    assert fmean(deviations) == approx(math.sqrt(2), rel=0.05)


def test_a_stall_does_not_count_as_noise():
    recent = repeats(random.Random(0), 1, 5)
    calm = recent_noise(recent)
    recent[2].pairs[3] = (-500, 0)
    assert recent_noise(recent).deviation == approx(calm.deviation, rel=0.1)


def test_the_interval_is_students():
    gains = [1.0, 2.5, 1.5, 4.0]
    assert interval(gains, Noise(9, 9)) == approx(tuple(stats.ttest_1samp(gains, 0).confidence_interval()))


def test_equal_gains_are_exact_only_where_no_noise_is_known():
    assert interval([1, 1, 1, 1], Noise(0, 1)) == (1, 1)
    assert interval([1, 1, 1, 1], Noise(1, 3))[0] < 0


@pytest.mark.parametrize(
    ("scores", "at", "expected"),
    [
        ([0.99, 1, 1.01], 1, 0.01),
        ([0.99, 1, 1.01], 12, 0.12),
        ([0.99, 1, 1.01], 0.1, 0.01),
        ([0.99, 1, 1.01], None, 0.01),
        ([-0.009, 0.001, 0.011], 12, 0.01),
        ([], 12, 0),
    ],
)
def test_the_noise_that_agents_are_told_of_grows_with_a_speedup(scores, at, expected):
    state = RunState(first_event(start_score=fmean(scores or [1])))
    state.apply(NoiseLearned(START, scores))
    assert eval_noise(state, at) == approx(expected)
