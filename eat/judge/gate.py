"""The one serial gate that moves the champion."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from statistics import fmean

from eat.journal.events import Decided, NoiseLearned, Voided
from eat.journal.state import Candidate, RunState, Worker
from eat.judge.challenge import Challenge
from eat.judge.duel import recent_noise
from eat.judge.judge import Job
from eat.judge.pairs import side_by_side
from eat.judge.scorer import Scorer

Review = Callable[[Candidate, float], Awaitable[str | None]]
"""Given a challenger and its fresh score, the rule that it breaks, if any."""
FEWEST_REPEATS, MOST_REPEATS, REPEATS_SEC = 4, 10, 10
JUMP = 5


class Gate:
    def __init__(self, scorer: Scorer, review: Review | None = None) -> None:
        self.scorer, self.journal, self.state = scorer, scorer.journal, scorer.state
        self._review = review
        self._turn = asyncio.Lock()
        self._waiting: dict[tuple[str, str], Challenge] = {}
        """Those that have passed the screen, by challenger and champion."""

    async def learn_noise(self) -> None:
        """Repeat the champion's eval: once if it gives the same score, and otherwise a few times."""
        async with self._turn:
            state, champion = self.state, self.state.champion
            if state.repeats or (champion.score is None and not state.moved):
                return
            scores = [champion.score] if champion.score is not None and not state.moved else []
            spent_sec = 0.0
            for _ in range(MOST_REPEATS - 1):
                job = Job(champion.candidate.commit, self.scorer.fresh_seed())
                [measured] = await self.scorer.measure("gate", "noise", job)
                spent_sec += measured.sec
                if measured.result.score is not None:
                    scores.append(measured.result.score)
                settled = len(scores) == 2 and scores[0] == scores[1]
                if settled or (spent_sec > REPEATS_SEC and (len(scores) >= FEWEST_REPEATS or not scores)):
                    break
            self.journal.append(NoiseLearned(champion.candidate.commit, scores))

    async def nominate(self, worker: Worker) -> None:
        """Try the worker's best candidate, and its merge with the champion, once each."""
        for candidate in list(worker.candidates):
            await self.scorer.scored(candidate)
        best = self.state.best(worker.own_candidates)
        if best is None:
            return
        if side_by_side(self.state) and not await self._screen(worker, best):
            return
        async with self._turn:
            for contender in self._contenders(best, await self._merge(worker, best)):
                while contender.decision is None and not contender.void:
                    await self._challenge(contender)

    def _contenders(self, best: Candidate, merge: Candidate | None) -> Iterator[Candidate]:
        """Each when the one before has its verdict. The merge goes first, unless it scored clearly worse."""
        state = self.state
        if merge is None or merge.void or merge.result.score is None:
            yield best
        elif self._lead(best, merge.result.score) > recent_noise(state.repeats).deviation:
            yield from (best, merge)
        else:
            yield merge
            if merge.promoted:
                self._pass_over(best, "its merge with the champion was promoted")
            elif state.champion.score is not None and not best.stale and self._lead(best, state.champion.score) <= 0:
                self._pass_over(best, "not better than the champion, nor was its merge")
            yield best

    def _lead(self, candidate: Candidate, score: float) -> float:
        assert candidate.result.score is not None
        return self.state.task.sign * (candidate.result.score - score)

    async def _screen(self, worker: Worker, best: Candidate) -> bool:
        """Whether one looks like winning. Most lose, which moves no champion and so need not wait for the turn."""
        # Against a later champion, the merge would lose for what it lacks of that one.
        reign = self.state.champion
        for contender in self._contenders(best, await self._merge(worker, best)):
            if contender.decision or contender.void:
                continue
            challenge = Challenge(self.scorer, contender, reign)
            loss = await challenge.screen(self._turn.locked)
            if loss is None or reign.candidate.void or contender.void:
                self._waiting[contender.commit, reign.candidate.commit] = challenge
                return True
            self.journal.append(loss)
        return False

    async def _merge(self, worker: Worker, best: Candidate) -> Candidate | None:
        """One that has no verdict yet is made again if the champion has moved."""
        champion, repository = self.state.champion.candidate, self.scorer.judge.repository
        earlier = worker.candidates[-1] if worker.candidates[-1].is_merge else None
        settled = (earlier.decision or earlier.parents[0] == champion.commit) if earlier else best.decision
        if settled or not self.state.settings.uses("merge"):
            return earlier
        if await asyncio.to_thread(repository.contains, best.commit, champion.commit):
            return earlier
        summary = f"Merge {worker.id} with the champion"
        commit = await asyncio.to_thread(repository.merge, champion.commit, best.commit, summary)
        if commit is None or commit.tree in (best.tree, champion.tree):
            return earlier
        merged = await self.scorer.add(commit, worker, [champion.commit, best.commit], summary, is_merge=True)
        if earlier:
            self._pass_over(earlier, "merged again, with a newer champion")
        await self.scorer.scored(merged)
        return merged

    def _pass_over(self, candidate: Candidate, reason: str) -> None:
        if candidate.decision is None and not candidate.void:
            self.journal.append(Decided(candidate.commit, self.state.champion.candidate.commit, False, reason))

    async def _challenge(self, challenger: Candidate) -> None:
        champion = self.state.champion
        begun = self._waiting.pop((challenger.commit, champion.candidate.commit), None)
        decision = await (begun or Challenge(self.scorer, challenger, champion)).decide()
        if decision.promoted and self._review and is_jump(self.state, decision):
            assert decision.score is not None
            if broken := await self._review(challenger, decision.score):
                decision.promoted, decision.reason = False, f"refused on review: {broken}"
                self.journal.append(Voided(challenger.commit, decision.reason))
                self.journal.append(decision)
        # The user may have voided either side meanwhile.
        if self.state.champion is champion and not challenger.void:
            self.journal.append(decision)


def is_jump(state: RunState, decision: Decided) -> bool:
    """A gain five times the run's largest so far and a quarter of the score; or, as a first gain, a tenfold change."""
    if not decision.pairs:
        return False
    new, old = (fmean(scores) for scores in zip(*decision.pairs, strict=True))
    if largest := max(reign.gain for reign in state.reigns if not reign.candidate.void):
        return abs(new - old) > max(JUMP * largest, abs(old) / 4)
    return max(abs(new), abs(old)) > 10 * min(abs(new), abs(old))
