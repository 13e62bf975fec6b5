"""`eat tune`: a search over the declared constants, one eval a trial."""

import asyncio
from typing import TYPE_CHECKING

from eat.errors import BadInput
from eat.journal.state import Worker
from eat.judge.duel import eval_noise
from eat.judge.judge import Job
from eat.judge.scorer import Scorer
from eat.text import did_you_mean, number, some
from eat.worker.allowance import Allowance
from eat.worker.caller import Caller
from eat.worker.submissions import Submissions
from eat.workspace.knobs import EXAMPLE, Knob, find_knobs, read_tunable, set_knobs

if TYPE_CHECKING:
    from eat.agents.search import Search


async def tune(
    scorer: Scorer,
    worker: Worker,
    submissions: Submissions,
    allowance: Allowance,
    caller: Caller,
    names: list[str],
    trials: int,
    method: str,
) -> str:
    """Each improvement goes into the worker's tree at once, so that a stop loses none. Returns what was changed."""
    state, repository = scorer.state, scorer.judge.repository
    base, _ = await submissions.submit("Before tuning")
    files = await asyncio.to_thread(read_tunable, repository, state.task, base.commit)
    knobs = _chosen(find_knobs(files, gpu=state.machine.has_gpus), names)
    search = await asyncio.to_thread(_search, knobs, method, trials, scorer.fresh_seed())
    await scorer.scored(base)
    best, changes, done, failures = base.result.score, "", 0, 0
    caller.say(f"The present values score {number(best)}.")
    while done < trials and not allowance.time_is_short and (values := await asyncio.to_thread(search.propose)):
        settings = list(zip(knobs, values, strict=True))
        edited = set_knobs(files, settings)
        trial = await asyncio.to_thread(
            repository.commit, edited.items(), "A trial", base=base.tree, parents=[base.commit]
        )
        [measured] = await scorer.measure(worker.id, "tune", Job(trial.id, scorer.fresh_seed()))
        score = measured.result.score
        done, failures = done + 1, failures + (score is None)
        search.tell(None if score is None else state.task.sign * score)
        margin = 0 if changes else eval_noise(state, best)
        if score is not None and (best is None or state.task.sign * (score - best) > margin):
            await caller.write(edited)
            best, changes = score, some((f"{knob.name}={value}" for knob, value in settings if value != knob.value), 12)
            caller.say(f"Trial {done}: {number(score)} with {changes}")
    early = "" if done == trials else " (time is short)" if allowance.time_is_short else " (no values are left to try)"
    kept = "The best values are in your tree. Trials are not ranked, so it is now scored afresh."
    caller.say(f"Trials: {done}{early}, of which {failures} failed. {kept if changes else 'None was clearly better.'}")
    return f"Tune {changes}"


def _search(knobs: list[Knob], method: str, trials: int, seed: int) -> "Search":
    from eat.agents.search import Search  # Optuna is slow to import, and many runs never tune.

    return Search(knobs, method, trials, seed)


def _chosen(knobs: list[Knob], names: list[str]) -> list[Knob]:
    if not knobs:
        raise BadInput(f"No editable file declares a constant to tune. {EXAMPLE}")
    spellings = {knob: (knob.name, knob.name.rpartition(":")[2]) for knob in knobs}
    known = dict.fromkeys(name for both in spellings.values() for name in both)
    if unknown := [name for name in names if name not in known]:
        raise BadInput(f"No constant `{unknown[0]}` is marked for tuning. {did_you_mean(unknown[0], known)}")
    return [knob for knob in knobs if not names or set(spellings[knob]) & set(names)]
