import asyncio
from dataclasses import replace
from itertools import count
from statistics import fmean

import pytest

from eat.journal.events import CandidateAdded, Decided, TeamProposed, Voided
from eat.team import Role, Team
from tests.judge.simulation import World, begin, decisions, false_claims, tally
from tests.support.journals import START

first_and_later = pytest.mark.parametrize("per_run", [1, 25], ids=["first", "later"])
EXACT = World(sigma=0)


def play(world, scenario, **options):
    async def main():
        await scenario(run := await begin(world, **options))
        return run

    return asyncio.run(main())


@first_and_later
@pytest.mark.parametrize(
    ("world", "most"), [(World(tries=3), 0.01), (World(devices=4), 0.01), (World(stalls=0.05), 0.02)]
)
def test_no_gain_is_rarely_promoted(world, most, per_run):
    assert tally(world, 0, 2500, per_run).promoted <= most


@first_and_later
@pytest.mark.parametrize("world", [World(), World(devices=4), World(seed_sigma=20), World(sigma=1, score=round)])
def test_three_sigma_are_promoted(world, per_run):
    assert tally(world, 3 * world.sigma, 300, per_run).promoted >= 0.95


@first_and_later
def test_ten_sigma_cost_three_pairs(per_run):
    found = tally(World(), 20, 500, per_run)
    assert found.promoted == 1 and found.mean_pairs <= 3 and found.within_three_pairs >= 0.98


def test_stalls_hide_few_great_gains():
    assert tally(World(stalls=0.05), 20, 300, 1).promoted >= 0.92


def test_a_clear_loss_costs_about_one_pair():
    found = tally(World(), -20, 200, 25)
    assert found.promoted == 0 and found.mean_pairs < 1.1


@pytest.mark.parametrize("times", [3, 10])
def test_a_noisy_challenger_cannot_borrow_the_champions_calm(times):
    assert tally(World(challenger_sigma=2 * times, tries=3), 0, 1200, 1).promoted <= 0.035


def test_coarse_scores_that_agree_by_chance_are_no_gain():
    assert tally(World(sigma=0.2, score=int), 0, 2000, 25).promoted <= 0.01


def test_a_deterministic_eval_costs_one_repeat():
    async def scenario(run):
        assert run.evals == {"noise": 1}
        made = [await run.challenge(gain) for gain in (1e-6, 0, -5)]
        assert [(d.promoted, len(d.pairs)) for d in made] == [(True, 1), (False, 0), (False, 0)]
        gain = await run.report()
        assert (gain.pairs, gain.claimed, gain.interval) == (2, True, pytest.approx((1e-6, 1e-6)))

    play(EXACT, scenario)


@pytest.mark.parametrize("world", [World(stalls=0.05), World(sigma=0.4, score=round)], ids=["fine", "coarse"])
@pytest.mark.parametrize(("factor", "offset"), [(1e-200, 0), (1e200, 0), (0.1, -1000), (-1, 0), (-0.01, 1)])
def test_decisions_do_not_depend_on_scale_sign_or_direction(world, factor, offset):
    direction = "maximize" if factor > 0 else "minimize"
    other = replace(world, score=lambda value: factor * world.score(value) + offset, direction=direction)
    plain, scaled = ([(d.promoted, len(d.pairs)) for d in decisions(w, 2 * w.sigma, 100, 5)] for w in (world, other))
    assert scaled == plain and 0 < sum(promoted for promoted, _ in plain) < 100


def test_runs_with_no_gain_rarely_claim_one():
    assert false_claims(World(), runs=200) <= 0.05


@pytest.mark.parametrize(
    "world", [World(), World(score=lambda value: -value, direction="minimize"), World(sigma=0.4, score=round)]
)
def test_the_reported_interval_holds_the_true_gain(world):
    async def report(seed):
        run = await begin(world, seed)
        for _ in range(3):
            await run.challenge(10)
        truth = run.state.task.sign * (run.levels[run.state.champion.candidate.commit] - run.levels[START])
        gain = await run.report()
        low, high = gain.interval
        assert low < high or not run.state.noisy
        return low <= truth <= high, gain.claimed

    held, claimed = map(fmean, zip(*(asyncio.run(report(seed)) for seed in range(200)), strict=True))
    assert held >= 0.92 and claimed >= 0.99


def test_two_equal_pairs_end_the_report_only_if_they_repeat_the_known_scores():
    async def scenario(run):
        await run.challenge(1)
        run.levels[START] -= 1
        assert (await run.report()).pairs > 2

    play(EXACT, scenario)


def fails_below(level):
    return World(score=lambda value: value if value > level else None)


def test_the_first_valid_score_beats_an_incorrect_start():
    async def scenario(run):
        assert await run.challenge(0) is None
        assert (await run.challenge(100)).promoted
        gain = await run.report()
        assert (gain.start, gain.interval, gain.claimed) == (None, None, False) and gain.champion > 150

    play(fails_below(150), scenario)


def after_evals(run, count, action):
    """Do something once the gate has measured that many pairs."""
    measure = run.measure

    async def spy(owner, purpose, *jobs):
        events = await measure(owner, purpose, *jobs)
        if purpose == "gate" and run.evals["gate"] == 2 * count:
            action()
        assert run.evals["gate"] < 100, "the duel doesn't end"
        return events

    run.measure = spy


def test_a_champion_that_stops_passing_during_a_duel_loses_it():
    async def scenario(run):
        after_evals(run, 1, lambda: run.levels.update({START: 0}))
        decision = await run.challenge(20)
        assert (decision.promoted, decision.reason) == (True, "the champion no longer passes the eval")

    play(fails_below(50), scenario)


@pytest.mark.parametrize(("devices", "gain"), [(1, 20), (4, 20), (4, 0)])
def test_a_challenger_that_fails_once_is_never_ranked(devices, gain):
    async def scenario(run):
        draw, draws = run.draw, count()
        run.draw = lambda commit, seed: None if commit != START and next(draws) == 1 else draw(commit, seed)
        decision = await run.challenge(gain)
        assert (decision.promoted, decision.score) == (False, None) and "it crashed" in decision.reason

    play(World(devices=devices), scenario)


def test_a_challenger_voided_during_its_duel_is_not_promoted():
    async def scenario(run):
        after_evals(run, 1, lambda: run.journal.append(Voided(list(run.levels)[-1])))
        assert await run.challenge(20) is None

    run = play(World(), scenario)
    assert run.state.champion.candidate is run.state.start


def test_a_duel_whose_champion_is_voided_is_fought_again():
    async def scenario(run):
        first = await run.challenge(10)
        run.journal.append(TeamProposed(2, Team([Role("other")])))
        run.journal.append(CandidateAdded("rival", "its tree", "2-other", [START]))
        run.levels["rival"] = 105
        run.sigmas["rival"] = 0.001
        run.journal.append(Decided(first.commit, START, False, "noise was seen", noisy=True))
        after_evals(run, 2, lambda: run.journal.append(Voided(first.commit)))
        await run.gate.nominate(run.state.workers["2-other"])

    decision = play(EXACT, scenario).state.candidates["rival"].decision
    assert (decision.against, decision.promoted) == (START, True)


def test_only_a_jump_is_reviewed_and_a_broken_rule_voids_it():
    reviewed = []

    async def review(candidate, score):
        reviewed.append(score)
        return "it reads the answers" if score > 1000 else None

    async def scenario(run):
        made = [await run.challenge(gain) for gain in (5, 20, 200, 5000)]
        assert [decision.promoted for decision in made] == [True, True, True, False]
        assert run.state.candidates[made[-1].commit].void and "reads the answers" in made[-1].reason

    assert play(EXACT, scenario, review=review).state.champion.score == 325
    assert reviewed == [325, 5325]


def test_the_calm_of_the_start_is_forgotten_after_a_leap():
    found = tally(World(leap=10), 0, 1000, 1)
    assert found.promoted <= 0.012 and found.mean_pairs < 6
