import math
import random

import pytest

from eat.benchmark.compare import compare
from eat.benchmark.intervals import difference_of_shares, mean, share
from eat.benchmark.records import TrialResult


def trial(agent, task, speedup, usd=0, curve=(), attempt=1):
    figures = {"is_resolved": speedup > 1, "speedup": speedup, "total_cost": usd, "curve": list(curve)}
    return TrialResult("", "suite", task, agent, None, attempt, False, "finished", **figures)


def passes(count, total):
    return [(task, float(task < count)) for task in range(total)]


def test_intervals_agree_with_published_values():
    assert (share(passes(81, 263)).low, share(passes(81, 263)).high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    difference = difference_of_shares(passes(56, 70), passes(48, 80))
    assert (difference.low, difference.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)
    assert mean(enumerate([1, 2, 3])).high == pytest.approx(2 + 4.3027 / math.sqrt(3), abs=1e-3)
    assert mean([("a", 1)]).low is None and mean([]) is None


def test_equal_agents_are_seldom_told_apart_however_many_attempts_there_are():
    dice, told_apart = random.Random(3), 0
    for _ in range(400):
        sides = []
        for agent in "ab":
            luck = {task: dice.gauss(0, 0.3) for task in "uvwxyz"}
            attempts = [(task, n, math.exp(luck[task] + dice.gauss(0, 0.02))) for task in luck for n in range(5)]
            sides.append([trial(agent, task, speedup, attempt=n) for task, n, speedup in attempts])
        told_apart += "not shown to differ" not in compare(*sides).verdict
    assert told_apart < 0.08 * 400


def test_a_team_that_only_outspends_is_no_better_at_equal_cost():
    team = [trial("team", task, 4, 10, [(1, 1.5), (8, 1.5), (9, 4)]) for task in "xyz"]
    solo = [trial("solo", task, 2, 2, [(2, 2)]) for task in "xy"]
    found = compare(team, solo)
    assert (found.tasks, found.speedup.mean, found.speedup_at_equal_cost.mean) == pytest.approx((2, 2, 0.75))
    assert found.verdict == "team is better than solo, for $8.00 more a trial; at equal cost it is worse than solo."


def test_a_slightly_dearer_agent_that_evals_only_at_its_end_keeps_nearly_all_its_gain():
    late = [trial("late", task, 4, 1.01, [(1.01, 4)]) for task in "xy"]
    cheap = [trial("cheap", task, 2, 1, [(0.5, 2)]) for task in "xy"]
    found = compare(late, cheap)
    assert found.speedup_at_equal_cost.mean == pytest.approx(2, rel=0.02)
    assert found.verdict.endswith("at equal cost it is better than cheap.")


@pytest.mark.parametrize(
    ("curve", "at_two_dollars"),
    [
        ([], 2),  # A verifier that an agent can't ask gives no curve.
        ([(1, 16)], 16),
        ([(1, 3), (7, 3), (8, 16)], 3),
        ([(1, 90), (8, 100)], 16),
    ],
)
def test_the_dearer_trial_is_read_between_its_evals_and_never_above_what_was_verified(curve, at_two_dollars):
    found = compare([trial("dear", "x", 16, 8, curve)], [trial("cheap", "x", 1, 2)])
    assert found.speedup_at_equal_cost.mean == pytest.approx(at_two_dollars)
