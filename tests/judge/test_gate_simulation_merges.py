"""The gate with real git. A commit's score is the sum of the numbers in its files."""

import asyncio

import pytest

from eat.files import REGULAR, File
from eat.journal.events import Measured, Result, TeamProposed
from eat.journal.folder import RunFolder
from eat.judge.gate import Gate
from eat.judge.scorer import Scorer
from eat.team import Role, Team
from eat.workspace.repository import Repository
from tests.judge.simulation import MemoryJournal, bare_judge
from tests.support.journals import first_event


def files(**numbers):
    return [(name, File(REGULAR, b"%d\n" % number)) for name, number in numbers.items()]


class Sums(Scorer):
    def noise(self):
        return 0

    async def measure(self, owner, purpose, *jobs):
        repository, events = self.judge.repository, []
        for job in jobs:
            total = sum(int(file.data) for file in repository.read(repository.entries(job.commit)).values())
            events.append(Measured(job.commit, purpose, Result("scored", total + self.noise())))
            self.journal.append(events[-1])
        return events


class SlowSums(Sums):
    """Noisy, and every eval takes its time, so that nominations meet."""

    async def measure(self, owner, purpose, *jobs):
        await asyncio.sleep(self._random.uniform(0, 0.01))
        return await super().measure(owner, purpose, *jobs)

    def noise(self):
        return self._random.gauss(0, 0.01)


def begin(folder, scorer_class, names, **options):
    repository = Repository.create(folder.repository)
    start = repository.commit(files(a=1, b=1), "Start")
    first = first_event(start_score=2, **options)
    first.snapshot.commit, first.snapshot.tree = start
    judge = bare_judge(repository=repository, folder=folder)
    scorer = scorer_class(judge, MemoryJournal(first), asyncio.create_task)
    scorer.journal.append(TeamProposed(1, Team([Role(name) for name in names])))
    gate = Gate(scorer)

    async def finish(worker, change):
        commit = repository.commit(files(**change), worker.id, base=start.tree, parents=[start.id])
        await scorer.add(commit, worker, [start.id], worker.id, is_merge=False)
        await gate.nominate(worker)

    return gate, finish


async def race(folder, changes, off):
    gate, finish = begin(folder, Sums, ["one", "two"], off=off)
    for worker, change in zip(gate.state.workers.values(), changes, strict=True):
        await finish(worker, change)
    return await resumed(gate)


async def resumed(gate):
    state = gate.state
    events = state.events
    for worker in state.workers.values():
        await gate.nominate(worker)
    assert state.events == events, "a resumed run tries nothing twice"
    return state


@pytest.mark.parametrize(
    ("changes", "off", "reigns", "merges"),
    [
        pytest.param([{"a": 5}, {"b": 3}], [], [2, 6, 8], 1, id="gains add up"),
        pytest.param([{"a": 5}, {"b": 3}], ["merge"], [2, 6], 0, id="switched off"),
        pytest.param([{"a": 5}, {"a": 7}], [], [2, 6, 8], 0, id="conflict"),
        pytest.param([{"a": 5}, {"b": 0}], [], [2, 6], 1, id="worse"),
        pytest.param([{"a": 5}, {"a": 5}], [], [2, 6], 0, id="same tree"),
    ],
)
def test_a_candidate_and_its_merge_are_each_tried_once(tmp_path, changes, off, reigns, merges):
    state = asyncio.run(race(RunFolder(tmp_path), changes, off))
    assert [reign.score for reign in state.reigns] == reigns
    assert sum(candidate.is_merge for candidate in state.candidates.values()) == merges
    assert all(candidate.decision for candidate in state.candidates.values() if candidate.worker)


@pytest.mark.parametrize("seed", range(6))
def test_nominations_that_meet_lose_no_gain_and_keep_no_loss(tmp_path, seed):
    changes = {"c": 1, "d": -1, "e": 4, "f": -2, "g": 2, "h": 8}

    async def crowd():
        gate, finish = begin(RunFolder(tmp_path), SlowSums, changes, devices=4, eval_sec=60, seed=seed)
        await gate.learn_noise()

        async def work(place, worker):
            await asyncio.sleep(place * seed * 0.01)
            await finish(worker, {worker.role.name: changes[worker.role.name]})

        await asyncio.gather(*(work(*placed) for placed in enumerate(gate.state.workers.values())))
        return await resumed(gate)

    state = asyncio.run(crowd())
    assert state.champion.score == pytest.approx(17, abs=0.1)
    assert all(candidate.decision for candidate in state.candidates.values() if candidate.worker)


def test_a_loser_does_not_wait_for_the_gates_turn(tmp_path):
    async def lose():
        gate, finish = begin(RunFolder(tmp_path), SlowSums, ["w"], devices=4, eval_sec=60)
        await gate.learn_noise()
        async with gate._turn:
            await asyncio.wait_for(finish(gate.state.workers["1-w"], {"a": 0}), 60)
        return gate.state.workers["1-w"].candidates[0].decision

    decision = asyncio.run(lose())
    assert not decision.promoted and len(decision.pairs) == 1


def test_a_candidate_that_trails_the_champion_costs_no_pairs_once_its_merge_has_lost(tmp_path):
    async def trail():
        gate, finish = begin(RunFolder(tmp_path), SlowSums, ["one", "two"], devices=4, eval_sec=60)
        await gate.learn_noise()
        for worker, change in zip(gate.state.workers.values(), [{"a": 5}, {"b": 0}], strict=True):
            await finish(worker, change)
        return await resumed(gate)

    own, merge = asyncio.run(trail()).workers["1-two"].candidates
    assert len(merge.decision.pairs) == 1 and not own.decision.pairs and "nor was its merge" in own.decision.reason


def test_a_candidate_that_only_its_merge_spoils_is_promoted(tmp_path):
    class Clashing(SlowSums):
        async def measure(self, owner, purpose, *jobs):
            events = await super().measure(owner, purpose, *jobs)
            for event in events:
                event.result.score -= 20 * self.state.candidates[event.commit].is_merge
            return events

    async def clash():
        gate, finish = begin(RunFolder(tmp_path), Clashing, ["one", "two"], devices=4, eval_sec=60)
        await gate.learn_noise()
        for worker, change in zip(gate.state.workers.values(), [{"a": 5}, {"b": 8}], strict=True):
            await finish(worker, change)
        return await resumed(gate)

    state = asyncio.run(clash())
    assert state.champion.candidate is state.workers["1-two"].candidates[0]
