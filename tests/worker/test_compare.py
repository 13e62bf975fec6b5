"""`eat eval --against`."""

import asyncio
import random
from types import SimpleNamespace

import pytest

from eat.errors import BadInput
from eat.journal import events as e
from eat.journal.state import RunState
from eat.team import Role, Team
from eat.worker.compare import Comparisons
from tests.support.journals import START, first_event
from tests.support.project import role


class Bench:
    """A worker with the candidates `old` and `new`, whose scores have 1 of noise and a greater shift by the seed."""

    def __init__(self, gain, seed=0, *, first=(100, 100), **options):
        self.state = state = RunState(first_event(**{"eval_sec": 60, **options}))
        self.journal, self.chance, self.pairs = SimpleNamespace(append=state.apply), random.Random(seed), 0
        self.truth, self.allowance = {"old": 100, "new": 100 + gain}, SimpleNamespace(time_is_short=False)
        state.apply(e.NoiseLearned(START, [99, 101]))
        state.apply(e.TeamProposed(1, Team([Role("w")])))
        for commit, score in zip(self.truth, first, strict=True):
            state.apply(e.CandidateAdded(commit, f"tree-{commit}", "1-w", [START]))
            state.apply(e.Measured(commit, "candidate", e.Result("scored", score)))
        self.worker = state.workers["1-w"]
        self.comparisons = Comparisons(self, self.worker, self.allowance)

    async def pair(self, purpose, one, other, *, owner):
        self.pairs += 1
        shift = self.chance.uniform(0, 50)
        return [e.Measured(commit, purpose, self.result(commit, shift)) for commit in (one, other)]

    def result(self, commit, shift):
        if self.truth[commit] is None:
            return e.Result("crashed", reason="the eval exited with status 1")
        score = self.truth[commit] + shift + self.chance.gauss()
        return e.Result("scored", score, {"moves": score, "stays": self.chance.gauss()})

    def compare(self):
        old, new = self.worker.candidates
        return asyncio.run(self.comparisons.compare(new, old))


def test_no_gain_is_seldom_called_one_even_by_a_worker_that_asks_until_it_is():
    def fooled(bench):
        return any("is better" in bench.compare() for _ in range(5))

    assert sum(fooled(Bench(0, seed)) for seed in range(100)) <= 12


def test_a_gain_of_twice_the_noise_is_found_though_the_seed_moves_scores_far_more():
    def found(bench):
        return any("is better" in bench.compare() for _ in range(3))

    assert sum(found(Bench(2, seed)) for seed in range(30)) >= 29


def test_asking_again_doubles_the_pairs_up_to_a_limit():
    bench = Bench(0)
    said = [bench.compare() for _ in range(5)]
    assert [text.split(" fresh")[0].split()[-1] for text in said] == ["4", "8", "16", "24", "24"]
    assert "adds 4 pairs, in about 8 min" in said[0] and "Asking again" not in said[3] and bench.pairs == 24


@pytest.mark.parametrize(
    ("gain", "direction", "first", "verdict", "best"),
    [
        (9, "maximize", (120, 110), "better", "new"),
        (-9, "maximize", (100, 110), "worse", "old"),
        (9, "minimize", (100, 90), "worse", "old"),
    ],
)
def test_a_comparison_outweighs_a_lucky_reading(gain, direction, first, verdict, best):
    bench = Bench(gain, first=first, direction=direction)
    assert bench.state.best(bench.worker.candidates).commit != best
    said = bench.compare()
    assert f"Yours is {verdict} than old" in said and "moves" in said and "stays" not in said
    assert bench.state.best(bench.worker.candidates).commit == best


def test_it_ends_when_time_is_short_or_either_side_fails():
    bench = Bench(0)
    bench.allowance.time_is_short = True
    assert "too little time" in bench.compare() and not bench.pairs
    bench.allowance.time_is_short, bench.truth["old"] = False, None
    with pytest.raises(BadInput, match="old failed when measured again"):
        bench.compare()


def test_in_a_run_the_worker_pays_sees_nothing_hidden_and_the_gate_measures_afresh(project):
    project.commit(
        {
            "eat/task.toml": 'editable = ["src/**"]\nhidden = ["answer"]\n',
            "answer": "SECRET\n",
            "eat/eval.sh": "set -e; cat answer; v=$(cat src/a.txt); [[ $v =~ ^[0-9]$ ]]\n"
            '[ $v = 1 ] || echo "METRIC $(cat answer): $v"; echo "SCORE: $v"\n',
        }
    )
    work = """
        eat eval --against start; echo 3 > src/a.txt
        eat eval --against nobody; echo "status $?"; eat eval --against start --quick; echo "status $?"
        eat eval --against champion; eat history $(eat eval | grep -o 'since [0-9a-f]*' | cut -c7-)
    """
    project.run(role("w", work))
    output = project.output("1-w")
    assert "nothing to compare" in output and "No candidate is called" in output and output.count("status 1") == 2
    assert output.count(" in 1 fresh pair: 3 against 1") == 2 and "SECRET" not in output
    assert [job["owner"] for job in project.events("JobEnded") if job["kind"] == "compare"] == ["1-w"]
    [decision] = project.events("Decided")
    assert decision["promoted"] and 2 * len(decision["pairs"]) == len(project.events("Measured", purpose="gate"))
