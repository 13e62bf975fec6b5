"""Finished iterations, put straight into a run's state."""

import random

from eat.journal import events as e
from eat.team import Team


def add_iteration(state, roles, scores, *, text=lambda size: "words", metrics=dict, usd=1.0):
    """Each role makes one candidate, which is promoted if it is the best so far."""
    state.apply(e.TeamProposed(len(state.iterations) + 1, Team(roles, text(3000))))
    for worker, score in zip(state.iterations[-1].workers, scores, strict=True):
        champion, call = state.champion, state.spend.last_call + 1
        base, commit = champion.candidate.commit, f"{random.Random(worker.id).getrandbits(160):040x}"
        for event in [
            e.WorkerStarted(worker.id, base),
            e.CallReserved(call, worker.id, "sonnet", usd),
            e.CallSettled(call, usd, e.Usage(input=1)),
            e.CandidateAdded(commit, commit, worker.id, [base], text(300), text(160)),
            e.Measured(commit, "candidate", e.Result("scored", score, metrics())),
            e.NoteAdded(worker.id, text(4000), commit),
            e.WorkerEnded(worker.id, "finished", text(6000), {text(120): 3, text(119): 2}),
            e.Decided(commit, base, score > champion.score, "measured", [(score, champion.score)], score),
            e.WorkerDone(worker.id),
        ]:
            state.apply(event)
