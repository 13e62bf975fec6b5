"""The benchmark's own measures, and small trials with the real harness and the real Claude Code binary."""

import pytest

from ops.efficiency.arms import ARMS, phases
from ops.efficiency.bounds import fewest_hours, fewest_usd
from ops.efficiency.clock import NoTaskClock
from ops.efficiency.leases import double_leases, idle_share
from ops.efficiency.profiles import PROFILES, Profile, lines
from ops.efficiency.trial import run_trial
from tests.support.services import require


def test_overlapping_uses_of_one_device_are_counted():
    assert double_leases([("a", 0, 5), ("a", 5, 9), ("b", 1, 7)]) == 0
    assert double_leases([("a", 0, 9), ("a", 1, 2), ("a", 3, 4)]) == 2


def test_a_device_counts_as_idle_only_while_a_job_waits():
    assert idle_share([("a", 0, 20), ("b", 0, 4), ("b", 5, 10)], [(0, 8), (2, 10)], "ab") == pytest.approx(0.1)


def test_a_phase_holds_a_role_for_each_device_and_follows_what_it_needs():
    parts = [part for part in PROFILES["kernel"].parts if part.iteration == 1]
    assert [{part.name for part in phase} for phase in phases(parts, 2)] == [
        {"analyst1", "tiler1", "scheduler1"},
        {"fuser1"},
        {"integrator1"},
    ]


def trial(profile):
    try:
        return run_trial(profile, ARMS["ours"])
    except NoTaskClock:
        require(False, "the kernel's task clock")


@pytest.mark.slow
def test_a_waiting_worker_is_kept_warm_and_a_dear_one_hands_over():
    profile = Profile("opus", lines({"w": (26,)}), 10, 100, {18: 700}, devices=1, noise=0, result_tokens=6000)
    figures = trial(profile)
    assert (figures.handovers, figures.renewals, figures.tokens["ephemeral_1h_input_tokens"]) == (1, 2, 0)
    assert figures.calls == 11 + 26 + 1 + 11  # The supervisor, the work, its report, and the hand-over
    assert figures.tokens["ephemeral_5m_input_tokens"] < 230_000  # The context was 80,000 when it waited.
    assert 0.6 < fewest_usd(profile) / (figures.usd - figures.supervisor_usd) < 1
    assert figures.hours * 3600 == pytest.approx(fewest_hours(profile) * 3600 + 420, abs=60)


@pytest.mark.slow
def test_a_worker_whose_eval_takes_most_of_an_hour_gets_the_hour_cache():
    figures = trial(Profile("opus", lines({"w": (11,)}), 3000, 100, {}, devices=2, noise=0))
    assert figures.renewals == 0 and 25_000 < figures.tokens["ephemeral_1h_input_tokens"] < 40_000
