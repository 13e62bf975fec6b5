"""Leads on single metrics, on simulated runs with 2% of noise."""

import random

import pytest
from msgspec.structs import replace

from eat.briefing.metrics import directions, lagging_metrics
from eat.journal import events as e
from eat.journal.state import RunState
from eat.team import Role
from tests.supervisor.iterations import add_iteration
from tests.support.journals import first_event


def simulate(seed, lead=1.0, *, scale=1.0, repeats=9):
    """The champion is `scale` times the start in all. Twelve others equal it, but one has `lead` times its `w0`."""
    chance, state = random.Random(seed), RunState(first_event())

    def reading(level, first=1.0):
        return {f"w{n}": level * (first if n == 0 else 1) * chance.gauss(1, 0.02) for n in range(6)}

    state.start.result.metrics = reading(1)
    for _ in range(repeats):
        state.apply(e.Measured(state.start.commit, "noise", e.Result("scored", 1, reading(1))))
    add_iteration(state, [Role("champion")], [3], metrics=lambda: reading(scale))
    for _ in range(min(repeats, 3)):
        state.apply(e.Measured(state.champion.candidate.commit, "gate", e.Result("scored", 3, reading(scale))))
    add_iteration(state, [Role(f"equal-{n}") for n in range(11)], [2.9] * 11, metrics=lambda: reading(scale))
    add_iteration(state, [Role("leader")], [2.9], metrics=lambda: reading(scale, lead))
    return state


def leaders(state):
    return {lag.metric: lag.leader.worker.id for lag in lagging_metrics(state) if lag.leader}


@pytest.mark.parametrize("scale", [2, 100])
def test_noise_seldom_makes_a_leader_and_a_real_lead_is_found(scale):
    assert sum(bool(leaders(simulate(seed, scale=scale))) for seed in range(40)) <= 4
    assert sum(leaders(simulate(seed, 1.2, scale=scale)).get("w0") == "3-leader" for seed in range(20)) >= 19


def test_the_noise_is_given_at_the_champions_level():
    assert all(1 < lag.noise < 4 for lag in lagging_metrics(simulate(0, scale=100)))


def test_no_lead_is_shown_before_any_repeat_or_from_another_machine():
    assert leaders(simulate(0, 2, scale=2, repeats=0)) == {}
    state = simulate(0, 2, scale=2)
    assert leaders(state) == {"w0": "3-leader"}
    state.apply(e.RunResumed(state.limits, replace(state.machine, fingerprint="other")))
    for _ in range(2):
        state.apply(e.Measured(state.champion.candidate.commit, "noise", e.Result("scored", 3, {"w0": 1})))
    assert leaders(state) == {}


@pytest.mark.parametrize("score_sign", [1, -1])
def test_a_workload_that_the_best_candidates_sacrifice_keeps_its_direction(score_sign):
    for seed in range(30):
        chance, results = random.Random(seed), []
        for levels in [(1, 1, 1)] * 5 + [(0.9, 2, 1)] * 4 + [(1.05, 1.1, 1), (0.95, 1.6, 1), (1.2, 1, 1)]:
            a, b, c = (level * chance.gauss(1, 0.01) for level in levels)
            metrics = {"a": a, "b": b, "c": c, "b_ms": 5 / b, "fixed": 0}
            results.append(e.Result("scored", (a * b * c) ** (score_sign / 3), metrics))
        found = directions(["a", "b", "c", "fixed"], results, score_sign)
        assert found == {"a": 1, "b": 1, "c": 1, "fixed": 1}
        assert directions(["b", "b_ms"], results, score_sign) == {"b": 1, "b_ms": -1}


@pytest.mark.filterwarnings("error")
def test_any_finite_metrics_can_be_briefed():
    values = [0, 1e-320, -1e-300, 1, -1, 1e300, -1e300]
    for seed in range(100):
        chance, state = random.Random(seed), RunState(first_event())

        def metrics(chance=chance):
            return {name: chance.choice(values[: chance.randint(1, 7)]) for name in "abc" if chance.random() < 0.9}

        add_iteration(state, [Role(f"r{n}") for n in range(4)], chance.choices(values, k=4), metrics=metrics)
        for candidate in chance.choices(list(state.candidates), k=4):
            state.apply(e.Measured(candidate, "gate", e.Result("scored", chance.choice(values), metrics())))
        assert {lag.metric for lag in lagging_metrics(state)} == set(state.champion.candidate.result.metrics)


def test_held_out_readings_reach_no_briefing():
    state = simulate(0, scale=2)
    before = lagging_metrics(state)
    for _ in range(9):
        held_out = e.Result("scored", 3, {"w0": 77})
        state.apply(e.Measured(state.champion.candidate.commit, "report", held_out, split="heldout"))
    assert lagging_metrics(state) == before
