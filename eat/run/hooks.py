"""A task's own scripts around each iteration."""

import os

from eat.journal.events import HookRan, Notice
from eat.judge.executor import until_done
from eat.judge.scorer import Scorer
from eat.text import brief, tail

KEPT_LINES, KEPT_CHARS = 60, 4000


async def run_hook(scorer: Scorer, hook: str, iteration: int) -> None:
    """On the champion, and once for an iteration however often the run is resumed."""
    state = scorer.state
    last = state.hooks.get(hook)
    if hook not in state.task.hooks or (last and last.iteration >= iteration):
        return
    champion = state.champion
    env = {"EAT_ITER": str(iteration), "EAT_SCORE": "" if champion.score is None else repr(champion.score)}
    refused = scorer.refusals_of("hooks")
    status, output = await until_done(
        lambda: scorer.lease("hooks", hook, scorer.pool.per_eval),
        lambda devices: scorer.judge.executor.run_hook(hook, champion.candidate.commit, devices, env, refused),
    )
    scorer.journal.append(
        HookRan(hook, iteration, status, "" if hook == "done" else tail(output, KEPT_LINES, KEPT_CHARS))
    )
    if status != os.EX_OK and hook != "done":
        scorer.journal.append(Notice(f"eat/{hook}.sh exited with status {status}: {brief(tail(output, 2), 200)}"))
