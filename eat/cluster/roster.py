"""Letting nodes into a run, and out of it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from ray.exceptions import RayError

from eat.cluster.node import Node
from eat.cluster.supplies import send_inputs, supply
from eat.errors import CannotGoOn
from eat.journal.events import Result
from eat.judge.executor import NodeLost
from eat.judge.judge import Job, Judge
from eat.sandbox.base import unheard
from eat.text import brief, duration, number, tail
from eat.waiting import Background

if TYPE_CHECKING:
    from eat.cluster.cluster import Cluster

POLL_SEC, PATIENCE_SEC = 2, 900
"""How often Ray is asked for its nodes, and how long a run that has lost them all waits for another."""


class Roster:
    def __init__(self, cluster: "Cluster", judge: Judge) -> None:
        self._cluster, self._judge, self._pool = cluster, judge, judge.pool
        self._serving: dict[str, Node] = {}
        self._admitted: dict[str, Node] = {}
        """The latest of each, lost or not."""
        self._lost_at: float | None = None
        self._turns: defaultdict[Node, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._background = Background(self._pool.abandon)

    async def prepared(self, start: Job | None = None) -> list[Node]:
        """The nodes that have the task's environment and, if `start` is given, have evaluated it."""
        await asyncio.gather(*(self._prepare(node, start) for node in self._cluster.nodes.values() if node.devices))
        if nodes := [node for node in self._cluster.nodes.values() if node.fingerprint]:
            return nodes
        raise self._cluster.useless()

    def admit(self, node: Node, start: Result) -> None:
        """A node that can't score the start would fail good candidates."""
        assert node.start is not None
        result = node.start.result
        if result.outcome != start.outcome:
            how = f"{result.reason or result.outcome}. {brief(tail(node.start.output, 3), 300)}".rstrip(". ")
            self._leave_out(node, f"it scores the start state differently: {how}")
        elif node.ray_id not in self._serving:
            self._serving[node.ray_id] = self._admitted[node.ray_id] = node
            self._pool.add(list(node.devices))

    def keep(self, start: Result) -> None:
        """For as long as this event loop runs, take in the nodes that come."""
        self._background.spawn(self._watch(start))

    @contextmanager
    def using(self, ray_id: str) -> Iterator[Node]:
        node = self._serving.get(ray_id)
        if node is None:
            raise NodeLost
        try:
            yield node
        except NodeLost as error:
            self.lose(node, error)
            raise

    def lose(self, node: Node, why: object) -> None:
        if self._serving.get(node.ray_id) is node:
            del self._serving[node.ray_id]
            self._lost_at = time.monotonic()
            self._pool.remove(list(node.devices))
            self._cluster.drop(node, f"Node {node.name} is lost: {why}. Its jobs are run again.")

    async def comes_back(self, lost: Node) -> bool:
        """Wait to see whether its machine takes jobs again."""
        deadline = time.monotonic() + PATIENCE_SEC + self._judge.task.config.timeout_sec
        while self._admitted[lost.ray_id] is lost:
            if lost.ray_id not in await self._cluster.alive() - self._cluster.left_out or time.monotonic() > deadline:
                return False
            await asyncio.sleep(POLL_SEC / 4)
        return True

    def _leave_out(self, node: Node, why: object) -> None:
        self._pool.remove(list(node.devices))
        self._cluster.leave_out(node, why)

    async def _prepare(self, node: Node, start: Job | None) -> None:
        try:
            async with self._turns[node]:
                if not node.devices:
                    with suppress(RayError):
                        await node.greeting
                    node.meet()
                if node.fingerprint is None:
                    await supply(node, self._judge, self._cluster.settings)
                if start and node.start is None:
                    await send_inputs(node, self._judge, [])
                    devices = node.own(list(node.devices)[: self._pool.per_eval])
                    timing, _ = await node.follow("time", [start], devices, False, listeners=[unheard])
                    node.start = timing.evaluations[0]
        except NodeLost as error:
            if node.ray_id in self._admitted:  # It may not yet have recovered the memory or disk that a job used up.
                self._cluster.drop(node, f"Node {node.name} is not ready: {error}.")
            else:
                self._leave_out(node, error)
        except asyncio.CancelledError:
            node.half_prepared = True
            raise

    async def _join(self, node: Node, start: Result) -> None:
        if node.half_prepared:  # The checks before the run ended first. It is recruited afresh.
            return self._cluster.drop(node)
        await self._prepare(node, Job(self._judge.snapshot.commit, self._cluster.settings.start_seed))
        if node.start:
            self.admit(node, start)
            if node.ray_id in self._serving:
                score = node.start.result.score
                gives = "is incorrect" if score is None else f"scores {number(score)}"
                self._cluster.notify(f"Node {node.name} takes jobs. The start {gives} there.")

    async def _watch(self, start: Result) -> None:
        cluster, seen = self._cluster, set(self._serving.values())
        while True:
            for node in cluster.nodes.values():
                if node not in seen:
                    seen.add(node)
                    self._background.spawn(self._join(node, start))
            await asyncio.sleep(POLL_SEC)
            rows = await asyncio.to_thread(cluster.rows)
            for ray_id in self._serving.keys() - {row["NodeID"] for row in rows}:
                self.lose(self._serving[ray_id], "it has left the cluster")
            cluster.recruit(rows)
            if not cluster.nodes and self._lost_at is None:
                raise CannotGoOn(str(cluster.useless()))
            if not cluster.devices and self._lost_at and time.monotonic() > self._lost_at + PATIENCE_SEC:
                raise CannotGoOn(f"The cluster has had no node to take jobs for {duration(PATIENCE_SEC)}.")
