"""Which of a Ray cluster's nodes a run has."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import ray

from eat.cluster.executor import RayExecutor
from eat.cluster.node import Node
from eat.devices.discover import EVERY, parse_gpus
from eat.devices.model import Device
from eat.devices.pool import Pool
from eat.errors import BadInput
from eat.judge.executor import Executor, NodeLost
from eat.judge.judge import Judge
from eat.settings import Settings

Row = dict[str, Any]
"""A node, as Ray lists it."""
FIRST_SEC, OTHERS_SEC = 60, 15
"""How long a start waits for one node, and then for the rest. Later ones join the run as it goes."""
FAULTS = 3
TAKEN = "Ray has not given this run its GPUs, which another job may hold. --gpus 0-1 asks for only two of each node's"


class Cluster:
    def __init__(self, settings: Settings) -> None:
        """Ray is connected. Raises BadInput if no node can be used."""
        self.settings = settings
        self.nodes: dict[str, Node] = {}
        self.remarks: list[str] = []
        self._listener: Callable[[str], None] | None = None
        self.faults: Counter[str] = Counter()
        """How often each node has been lost through no job's doing, since it last finished one."""
        self.left_out: set[str] = set()
        rows = self.rows()
        models = Counter[str]()
        for row in rows:
            models[_model(row)] += int(row["Resources"].get("GPU", 0))
        self._model = models.most_common(1)[0][0] if models.total() else None
        # The run stores this, so that it is never resumed on CPUs because the nodes with GPUs are down.
        self.gpus = settings.gpus = settings.gpus or (EVERY if models.total() else None)
        self.recruit(rows)
        if not self.nodes:
            what = "GPU" if self.gpus else "CPU or GPU"
            raise BadInput(f"--ray {settings.ray}: no node of the cluster has a {what}. See them with: ray status")
        self._wait_for_greetings()
        if not self.devices:
            raise self.useless()

    @property
    def devices(self) -> list[Device]:
        return [device for node in self.nodes.values() for device in node.devices]

    def pool(self, per_eval: int) -> Pool:
        """A device takes work only once its node has scored the start."""
        pool = Pool(self.devices, per_eval)
        for device in pool.devices:
            pool.set_aside(device)
        return pool

    def executor(self, judge: Judge) -> Executor:
        return RayExecutor(self, judge)

    def leave(self) -> None:
        ray.shutdown()

    def notify(self, remark: str) -> None:
        self.remarks.append(remark)
        if self._listener:
            self._listener(remark)

    def report_to(self, listener: Callable[[str], None]) -> None:
        """Earlier remarks follow once the run has begun, and shows them."""
        self._listener = listener
        for remark in self.remarks:
            asyncio.get_running_loop().call_soon(listener, remark)

    def rows(self) -> list[Row]:
        return sorted((row for row in ray.nodes() if row["Alive"]), key=_name)  # type: ignore[no-untyped-call]

    async def alive(self) -> set[str]:
        return {row["NodeID"] for row in await asyncio.to_thread(self.rows)}

    def recruit(self, rows: list[Row]) -> None:
        """Start a station on each suitable node that has none."""
        for row in rows:
            ray_id, name, has = row["NodeID"], _name(row), int(row["Resources"].get("GPU" if self.gpus else "CPU", 0))
            if not has or ray_id in self.nodes or ray_id in self.left_out:
                continue
            if self.faults[ray_id] >= FAULTS:
                self._bar(ray_id, name, f"it was lost {FAULTS} times in a row")
                continue
            if self.gpus and _model(row) != self._model:
                self._bar(ray_id, name, f"scores on its {_model(row)} and on {self._model} don't compare")
                continue
            held = 0 if self.gpus is None else has if self.gpus == EVERY else min(has, max(parse_gpus(self.gpus)) + 1)
            taken = any(node.name == name for node in self.nodes.values())
            self.nodes[ray_id] = Node(ray_id, f"{name}-{ray_id[:4]}" if taken else name, held, self.gpus)

    def drop(self, node: Node, remark: str = "") -> None:
        """It is recruited afresh. If it was running a job, whose fault that was has yet to be seen."""
        if self.nodes.get(node.ray_id) is node:
            del self.nodes[node.ray_id]
            self.faults[node.ray_id] += not node.jobs
            node.dismiss()
            if remark:
                self.notify(remark)

    def leave_out(self, node: Node, why: object) -> None:
        if self.nodes.get(node.ray_id) is node:
            self.drop(node)
            self._bar(node.ray_id, node.name, why)

    def useless(self) -> BadInput:
        return BadInput(f"--ray {self.settings.ray}: no node of the cluster can take jobs.", *self.remarks)

    def _bar(self, ray_id: str, name: str, why: object) -> None:
        self.left_out.add(ray_id)
        self.notify(f"Node {name} is left out: {why}.")

    def _wait_for_greetings(self) -> None:
        waiting = {node.greeting: node for node in self.nodes.values()}
        deadline = time.monotonic() + FIRST_SEC
        while waiting and (ready := ray.wait(list(waiting), timeout=max(deadline - time.monotonic(), 0))[0]):
            node = waiting.pop(ready[0])
            try:
                node.meet()
                deadline = min(deadline, time.monotonic() + OTHERS_SEC)
            except NodeLost as error:
                self.leave_out(node, error)
        for node in waiting.values():
            self.notify(f"Node {node.name} is not ready{f': {TAKEN}' if self.gpus else ''}.")


def _name(row: Row) -> str:
    given = row["NodeName"]
    return str(row["NodeManagerHostname"] if given == row["NodeManagerAddress"] else given)


def _model(row: Row) -> str:
    kinds = [name.partition(":")[2] for name in row["Resources"] if name.startswith("accelerator_type:")]
    return kinds[0] if kinds else "unnamed GPUs"
