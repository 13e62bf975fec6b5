"""One challenger against one champion: the measurements, and the decision that they lead to."""

from collections.abc import Callable
from statistics import mean

from eat.journal.events import Decided, Result
from eat.journal.state import Candidate, Reign
from eat.judge.duel import MAX_PAIRS, Duel, recent_noise
from eat.judge.judge import Job
from eat.judge.pairs import Pairs
from eat.judge.scorer import Scorer
from eat.text import number

CHAMPION_FAILURES = 3


class Challenge:
    def __init__(self, scorer: Scorer, challenger: Candidate, reign: Reign) -> None:
        assert challenger.result.score is not None
        self._scorer, self._challenger, state = scorer, challenger, scorer.state
        self._decision = Decided(challenger.commit, reign.candidate.commit, False, "")
        self._duel: Duel | None = None
        self._champion_failures = 0
        if challenger.tree == reign.candidate.tree:
            self._decision.reason = "the same tree as the champion"
        elif reign.score is not None:
            earlier = challenger.result.score, reign.score
            self._duel = Duel(state.task.sign, earlier, recent_noise(state.repeats), state.noisy)

    async def screen(self, crowded: Callable[[], bool]) -> Decided | None:
        """Its loss, or None as soon as it looks like winning. While the gate is `crowded`, pairs go one by one."""
        if duel := self._duel:
            await self._take_pairs(duel, lambda: duel.promising or self._champion_failures > 0, crowded)
        return self._decision if self._decision.reason and not self._decision.promoted else None

    async def decide(self) -> Decided:
        if self._duel:
            await self._take_pairs(self._duel, lambda: False, lambda: False)
        elif not self._decision.reason:
            job = Job(self._challenger.commit, self._scorer.fresh_seed())
            [repeat] = await self._scorer.measure("gate", "gate", job)
            self._walk_over(repeat.result, "the first valid score")
            self._decision.noisy = repeat.result.score != self._challenger.result.score
        return self._decision

    async def _take_pairs(self, duel: Duel, pause: Callable[[], bool], crowded: Callable[[], bool]) -> None:
        async with Pairs(self._scorer, "gate", self._decision.commit, self._decision.against) as pairs:
            while not self._decision.reason:
                if (verdict := duel.verdict()) is not None:
                    return self._conclude(duel, verdict)
                if pause():
                    return
                new, old = await pairs.take(1 if crowded() else MAX_PAIRS - len(duel.pairs))
                self._champion_failures = self._champion_failures + 1 if old.result.score is None else 0
                # A champion that has passed in this duel may only be flaky, and gets twice the tries.
                if new.result.score is None or self._champion_failures >= CHAMPION_FAILURES * (2 if duel.pairs else 1):
                    self._walk_over(new.result, "the champion no longer passes the eval")
                elif old.result.score is not None:
                    duel.add(new.result.score, old.result.score)

    def _conclude(self, duel: Duel, verdict: bool) -> None:
        decision = self._decision
        decision.promoted, decision.pairs, decision.noisy = verdict, duel.pairs, duel.noisy
        decision.reason = "not better than the champion"
        if duel.pairs:
            decision.score, against = (mean(scores) for scores in zip(*duel.pairs, strict=True))
            outcome = "better" if verdict else "not shown better"
            count = f"{len(duel.pairs)} fresh pair{'s' * (len(duel.pairs) > 1)}"
            decision.reason = f"{outcome} in {count}: {number(decision.score)} against {number(against)}"

    def _walk_over(self, repeat: Result, reason: str) -> None:
        """Any valid score beats a failure, and a failure beats nothing."""
        decision = self._decision
        decision.promoted, decision.score = repeat.score is not None, repeat.score
        decision.reason = reason if decision.promoted else f"failed when measured again: {repeat.reason}"
