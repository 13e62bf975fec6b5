"""How many of the gate's pairs are taken side by side, and in what order they count."""

import asyncio
from contextlib import nullcontext
from itertools import count
from types import SimpleNamespace

import pytest

from eat.journal.events import TeamProposed, WorkerStarted
from eat.journal.state import RunState
from eat.judge.pairs import Pairs
from eat.team import Role, Team
from tests.support.journals import START, first_event


def take(pair, wanted, *, devices=4, at_work=0, per_eval=1, noisy=True, eval_sec=60, most=12, then=tuple):
    state = RunState(first_event(devices=devices, eval_sec=eval_sec))
    state.noisy = noisy
    state.apply(TeamProposed(1, Team([Role(f"w{number}") for number in range(at_work)])))
    for name in state.live:
        state.apply(WorkerStarted(name, START))
    scorer = SimpleNamespace(state=state, pool=SimpleNamespace(per_eval=per_eval), pair=pair)

    async def main():
        try:
            async with Pairs(scorer, "gate", "new", "old") as pairs:
                return [await pairs.take(most) for _ in range(wanted)]
        finally:
            then()

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("world", "at_once"),
    [
        ({}, 4),
        ({"devices": 8}, 4),
        ({"at_work": 2}, 2),
        ({"at_work": 6}, 1),
        ({"per_eval": 2}, 2),
        ({"most": 3}, 3),
        ({"noisy": False}, 1),
        ({"eval_sec": 1}, 1),
    ],
)
def test_pairs_take_only_the_devices_that_no_role_needs(world, at_once):
    asked = []

    async def pair(*arguments):
        asked.append(arguments)

    take(pair, 1, **world)
    assert asked == [("gate", "new", "old", "dev")] * at_once


def test_a_pair_that_ends_early_does_not_count_early():
    numbers = count()

    async def pair(*_):
        number = next(numbers)
        for _ in range(20 - number):
            await asyncio.sleep(0)
        return number

    assert take(pair, 6) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("outcome", [nullcontext(), pytest.raises(OSError, match="No space left")])
def test_pairs_that_are_no_longer_wanted_are_ended(outcome):
    numbers, ended = count(), []

    async def pair(*_):
        if next(numbers) == 0:
            await asyncio.sleep(0)
            if not isinstance(outcome, nullcontext):
                raise OSError("No space left")
            return
        try:
            await asyncio.Future()
        finally:
            ended.append(True)

    with outcome:
        take(pair, 1, then=lambda: ended.append("left"))
    assert ended == [True, True, True, "left"]
