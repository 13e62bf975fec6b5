"""Fresh pairs of measurements, taken side by side on the devices that no role needs."""

import asyncio
from collections import deque
from typing import Self

from eat.journal.events import Measured, Purpose
from eat.journal.state import RunState
from eat.judge.scorer import Scorer
from eat.waiting import cancel

FEWEST_PLANNED, MOST_PLANNED, PLANNED_SEC = 4, 12, 20
MOST_AT_ONCE = 4
SLOW_EVAL_SEC = 10
"""Quicker pairs hold nothing up, and so are not worth one that is taken in vain."""


class Pairs:
    """They count in the order in which they were asked for, so a test may stop at any as if they came one by one.

    Those still under way when it does are ended, which frees their devices.
    """

    def __init__(self, scorer: Scorer, purpose: Purpose, one: str, other: str, split: str = "dev") -> None:
        self._scorer, self._arguments = scorer, (purpose, one, other, split)
        self._ahead: deque[asyncio.Task[tuple[Measured, Measured]]] = deque()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel(list(self._ahead))

    async def take(self, most: int) -> tuple[Measured, Measured]:
        """The next pair. With it, at most `most` are under way."""
        while len(self._ahead) < min(_width(self._scorer), most):
            self._ahead.append(asyncio.create_task(self._scorer.pair(*self._arguments)))
        pair = await self._ahead[0]
        self._ahead.popleft()
        return pair


def planned_pairs(state: RunState) -> int:
    """How many an interval rests on. Stopping once it looks good would make it a lie, so this is fixed beforehand."""
    return max(FEWEST_PLANNED, min(MOST_PLANNED, int(PLANNED_SEC / max(2 * state.first.eval_sec, 0.001))))


def side_by_side(state: RunState) -> bool:
    """Whether verdicts take many slow pairs, and there are devices to take several at once."""
    return state.noisy and state.first.eval_sec >= SLOW_EVAL_SEC and len(state.machine.devices) > 1


def _width(scorer: Scorer) -> int:
    state = scorer.state
    if not side_by_side(state):
        return 1
    at_work = sum(max(worker.role.gpus, 1) for worker in state.live.values() if worker.base)
    return max(min((len(state.machine.devices) - at_work) // scorer.pool.per_eval, MOST_AT_ONCE), 1)
