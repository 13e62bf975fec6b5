"""Telling a node that fails under a job from a job that brings down whichever node it runs on.

A job that was lost with a node that is still in the cluster runs alone from then on. It is to blame once that has
brought down two more, each of which has come back and scored the start. A node that is really lost proves nothing.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from eat.judge.executor import NodeLost

if TYPE_CHECKING:
    from eat.cluster.cluster import Cluster
    from eat.cluster.node import Node
    from eat.cluster.roster import Roster

STRIKES = 2
VERDICT = "it brought down EAT on every node that ran it, as using up a node's memory or disk does"


class Work(NamedTuple):
    """The same for each attempt at one job."""

    name: str
    particulars: Hashable


class Turns:
    """On one node, jobs run side by side, or one runs alone."""

    def __init__(self) -> None:
        self._door, self._empty, self._inside = asyncio.Lock(), asyncio.Event(), 0

    @asynccontextmanager
    async def take(self, *, alone: bool) -> AsyncIterator[None]:
        async with self._door:
            if alone:
                if self._inside:
                    await self._empty.wait()
                yield
                return
            self._inside += 1
            self._empty.clear()
        try:
            yield
        finally:
            self._inside -= 1
            if not self._inside:
                self._empty.set()


class Suspects:
    def __init__(self, cluster: "Cluster", roster: "Roster") -> None:
        self._cluster, self._roster = cluster, roster
        self._turns: defaultdict[Node, Turns] = defaultdict(Turns)
        self._lost: dict[Node, set[Work]] = {}
        """What was lost with each, and has not ended well since."""
        self._strikes: defaultdict[Work, list[Node]] = defaultdict(list)
        self.guilty: set[Work] = set()
        """These are not to be run again."""

    async def include(self, *works: Work) -> bool:
        nodes = {node.ray_id for node, lost in self._lost.items() if lost.intersection(works)}
        return bool(nodes and nodes & await self._cluster.alive())

    @asynccontextmanager
    async def running(self, ray_id: str, *works: Work) -> AsyncIterator["Node"]:
        """Several `works` are the halves of a pair, of which none is a suspect."""
        alone = len(works) == 1 and await self.include(*works)
        with self._roster.using(ray_id) as node:
            async with self._turns[node].take(alone=alone):
                await node.call("ping")  # What happened before is not this job's doing.
                node.jobs += 1
                try:
                    yield node
                except NodeLost as error:
                    self._lost.setdefault(node, set()).update(works)
                    self._roster.lose(node, error)
                    if alone:
                        await self._strike(works[0], node)
                    raise
                finally:
                    node.jobs -= 1
        self._cluster.faults.pop(ray_id, None)
        for work in works:
            self._acquit(work, ray_id)

    async def _strike(self, work: Work, node: "Node") -> None:
        strikes = self._strikes[work]
        strikes.append(node)
        if len(strikes) >= STRIKES:
            strikes[:] = [each for each in strikes if await self._roster.comes_back(each)]
        if len(strikes) >= STRIKES:
            del self._strikes[work]
            self._lost = {each: lost for each, lost in self._lost.items() if work not in lost}
            self.guilty.add(work)
            self._cluster.notify(f"{work.name} has failed, since {VERDICT}.")

    def _acquit(self, work: Work, ray_id: str) -> None:
        """A loss is the node's own fault once all that it was running has ended well on others."""
        self._strikes.pop(work, None)
        for node, lost in list(self._lost.items()):
            lost.discard(work)
            if not lost:
                del self._lost[node]
                self._cluster.faults[node.ray_id] += node.ray_id != ray_id
