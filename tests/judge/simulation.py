"""The real gate and the real measurement of a gain, with evals that draw numbers."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from types import SimpleNamespace
from typing import NamedTuple

from eat.journal.events import CandidateAdded, Measured, Result, TeamProposed
from eat.journal.state import RunState
from eat.judge.gain import measure_gain
from eat.judge.gate import Gate
from eat.judge.scorer import Scorer
from eat.team import Role, Team
from tests.support.journals import START, first_event


@dataclass(frozen=True)
class World:
    """A task. Levels are a commit's true quality, on a scale where the start is at 100 and more is better."""

    sigma: float = 2
    stalls: float = 0
    """The share of evals that come out `stall_sigmas` worse."""
    stall_sigmas: tuple[float, float] = (5, 50)
    seed_sigma: float = 0
    """Noise that comes from the seed, and so is the same for both of a pair."""
    challenger_sigma: float | None = None
    leap: float = 1
    """Before the challengers that are counted, one multiplies the score by this, and the noise with it."""
    earlier: int = 0
    """Challengers with no gain and the usual noise, which the gate has met before those that are counted."""
    score: Callable[[float], float] = float
    direction: str = "maximize"
    eval_sec: float = 60
    """Slow evals leave the gate its fewest repeats."""
    devices: int = 1
    """With several, pairs are taken side by side."""
    tries: int = 1
    """A worker nominates the luckiest of this many equal candidates."""


class MemoryJournal:
    def __init__(self, first):
        self.state = RunState(first)

    def append(self, event):
        self.state.apply(event)


def bare_judge(**parts):
    """For a scorer that makes up its measurements."""
    executor = SimpleNamespace(attend=lambda *_: None)
    return SimpleNamespace(**{"pool": SimpleNamespace(per_eval=1), "executor": executor, "repository": None, **parts})


class Run(Scorer):
    def __init__(self, world, seed, review=None):
        self.world, self.rng = world, random.Random(f"evals {seed}")
        self.levels, self.sigmas, self.evals = {START: 100.0}, {}, Counter()
        first = first_event(
            start_score=self.draw(START, self.rng.getrandbits(31)),
            direction=world.direction,
            eval_sec=world.eval_sec,
            devices=world.devices,
            seed=seed,
            off=["merge"],
        )
        super().__init__(bare_judge(), MemoryJournal(first), asyncio.create_task)
        self.gate = Gate(self, review)

    def draw(self, commit, seed):
        world, rng = self.world, self.rng
        usual = world.sigma * (1 if commit == START else world.leap)
        value = rng.gauss(self.levels[commit], self.sigmas.get(commit) or usual)
        if rng.random() < world.stalls:
            value -= world.sigma * rng.uniform(*world.stall_sigmas)
        if world.seed_sigma:
            value += random.Random(seed).gauss(0, world.seed_sigma)
        return world.score(value)

    async def measure(self, owner, purpose, *jobs):
        events = []
        for job in jobs:
            self.evals[purpose] += 1
            score = self.draw(job.commit, job.seed)
            result = Result("crashed", reason="it crashed") if score is None else Result("scored", score)
            events.append(Measured(job.commit, purpose, result, seed=job.seed, sec=self.world.eval_sec))
            self.journal.append(events[-1])
        return events

    async def challenge(self, gain, sigma=None):
        """Nominate a worker's candidates, which are truly `gain` better than the champion. Returns the decision."""
        state = self.state
        champion, number = state.champion.candidate.commit, len(state.iterations) + 1
        self.journal.append(TeamProposed(number, Team([Role("role")])))
        [worker] = state.iterations[-1].workers
        for index in range(self.world.tries):
            commit = f"{number:036x}{index:04x}"
            self.levels[commit], self.sigmas[commit] = self.levels[champion] + gain, sigma
            self.journal.append(CandidateAdded(commit, f"tree-{commit}", worker.id, [champion]))
        await self.gate.nominate(worker)
        return next((candidate.decision for candidate in worker.candidates if candidate.decision), None)

    async def report(self):
        await measure_gain(self)
        return self.state.last_gain


async def begin(world, seed=0, review=None):
    run = Run(world, seed, review)
    await run.gate.learn_noise()
    while world.leap > 1 and run.state.champion.candidate is run.state.start:
        await run.challenge(100 * (world.leap - 1))
    for _ in range(world.earlier):
        await run.challenge(0)
    return run


class Tally(NamedTuple):
    promoted: float
    mean_pairs: float
    within_three_pairs: float


def decisions(world, gain, count, per_run):
    """With one challenger for each run, the gate knows the least that it ever does of the noise."""

    async def simulate():
        made = []
        for seed in range(count // per_run):
            run = await begin(world, seed)
            made += [await run.challenge(gain, world.challenger_sigma) for _ in range(per_run)]
        return made

    return asyncio.run(simulate())


def tally(world, gain, count, per_run):
    made = decisions(world, gain, count, per_run)
    pairs = [len(decision.pairs) for decision in made]
    return Tally(fmean(decision.promoted for decision in made), fmean(pairs), fmean(each <= 3 for each in pairs))


def false_claims(world, runs, challengers=50):
    """The share of runs that report a gain when no challenger had one."""

    async def claims(seed):
        run = await begin(world, seed)
        for _ in range(challengers):
            await run.challenge(0)
        return run.state.champion.candidate is not run.state.start and (await run.report()).claimed

    return sum(asyncio.run(claims(seed)) for seed in range(runs)) / runs
