"""Who is blamed for a lost node. scenarios.py has the same on a real cluster."""

import asyncio
from collections import Counter
from contextlib import contextmanager, suppress

from eat.cluster.suspects import Suspects, Work
from eat.judge.executor import NodeLost

JOB, OTHER = Work("job", 1), Work("other", 2)


def in_a_loop(test):
    return lambda: asyncio.run(test())


class Station:
    def __init__(self, ray_id):
        self.ray_id, self.jobs, self.dead = ray_id, 0, False

    async def call(self, method):
        if self.dead:
            raise NodeLost


class Machines:
    """Stands in for the cluster and its roster."""

    def __init__(self):
        self.stations = {name: Station(name) for name in "abcd"}
        self.faults, self.going, self.notices = Counter(), set(), []
        self.notify = self.notices.append
        self.suspects = Suspects(self, self)

    async def alive(self):
        return set(self.stations)

    async def comes_back(self, station):
        return station.ray_id not in self.going

    @contextmanager
    def using(self, ray_id):
        yield self.stations[ray_id]

    def lose(self, station, why):
        self.stations[station.ray_id] = Station(station.ray_id)

    async def run(self, name, work, *, lost=False):
        with suppress(NodeLost):
            async with self.suspects.running(name, work) as station:
                await asyncio.sleep(0)
                beside = station.jobs - 1
                if lost:
                    raise NodeLost
                return beside


@in_a_loop
async def test_a_job_is_blamed_when_it_has_brought_down_two_nodes_alone():
    machines = Machines()
    await asyncio.gather(machines.run("a", JOB, lost=True), machines.run("a", OTHER, lost=True))
    assert await asyncio.gather(*(machines.run("b", work) for work in (Work("third", 3), OTHER))) == [0, 0]
    for name in "ba":
        assert not machines.suspects.guilty
        await machines.run(name, JOB, lost=True)
    assert machines.suspects.guilty == {JOB} and len(machines.notices) == 1 and not machines.faults.total()


@in_a_loop
async def test_nodes_that_go_away_for_good_are_never_a_jobs_fault():
    machines = Machines()
    machines.going = set("abcd")
    for name in "abcd":
        await machines.run(name, JOB, lost=True)
    assert not machines.suspects.guilty


@in_a_loop
async def test_a_job_that_was_on_a_node_that_has_left_need_not_run_alone():
    machines = Machines()
    await machines.run("a", JOB, lost=True)
    del machines.stations["a"]
    assert 1 in await asyncio.gather(machines.run("b", JOB), machines.run("b", OTHER))


@in_a_loop
async def test_a_station_that_was_dead_already_is_not_a_jobs_fault():
    machines = Machines()
    for name in "abc":
        machines.stations[name].dead = True
        await machines.run(name, JOB)
    assert not await machines.suspects.include(JOB)


@in_a_loop
async def test_a_loss_is_the_nodes_fault_once_its_jobs_end_well_elsewhere():
    machines = Machines()
    await asyncio.gather(machines.run("a", JOB, lost=True), machines.run("a", OTHER, lost=True))
    await machines.run("b", JOB)
    assert not machines.faults.total()
    await machines.run("b", OTHER)
    assert machines.faults == Counter(a=1)
    await machines.run("a", JOB)
    assert not machines.faults.total()
