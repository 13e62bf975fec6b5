"""Trying a task's eval before a run: does it work, and does it notice what agents will edit?"""

import asyncio
import random
from collections.abc import Sequence
from statistics import fmean

from eat.devices.model import Device
from eat.errors import BadInput
from eat.files import SYMLINK, File
from eat.journal.state import START_LOG
from eat.judge.executor import until_done
from eat.judge.judge import Evaluation, Job, Judge
from eat.sandbox.base import unheard
from eat.text import number, quoted, some
from eat.workspace.sources import COMPILED_FROM, GENERATED_FROM

BROKEN = b")( EAT has broken this file, to see whether the eval notices.\n"
NOTICED = 5
"""A score has moved if it is this many times further from the start's than repeats are from each other."""


async def score_start(judge: Judge, seed: int) -> Evaluation:
    return await judge.executor.score_start(Job(judge.snapshot.commit, seed), judge.folder.path / START_LOG)


async def rehearse(judge: Judge, seed: int) -> Evaluation:
    """The start's evaluation. Raises BadInput for an eval that a run can't use."""
    start = await score_start(judge, seed)
    if start.result.outcome not in ("scored", "incorrect"):
        raise BadInput(_explain(judge, start))
    if (score := start.result.score) is not None and (not judge.task.packaged or judge.task.recipe):
        await until_done(
            lambda: judge.pool.lease("start", judge.pool.per_eval),
            lambda devices: _break_editable_files(judge, devices, score, seed),
        )
    return start


def _explain(judge: Judge, start: Evaluation) -> str:
    text = f"The eval can't score the start state: {start.result.reason}."
    if output := quoted(start.output):
        text += f" Its last lines:{output}"
    if left := judge.snapshot.carried.left:
        text += (
            f"\nIgnored build output is not carried into the sandbox ({some(left)}). If the eval needs it, "
            "set `build` in eat/task.toml to the command that makes it, or for data add --mount PATH."
        )
    return f"{text}\nThe eval runs in a sandbox with no network and no home folder. Try it alone with: eat eval TASK"


async def _break_editable_files(judge: Judge, devices: Sequence[Device], start: float, seed: int) -> None:
    """Compiled sources are also broken on their own: broken Python beside them would hide a stale build."""
    repository, snapshot = judge.repository, judge.snapshot
    entries = await asyncio.to_thread(repository.entries, snapshot.commit)
    editable = [path for path, entry in entries.items() if entry.mode != SYMLINK and judge.task.is_editable(path)]
    native = any(path.endswith((*COMPILED_FROM, ".pyx")) for path in editable)
    compiled = [path for path in editable if native and path.endswith(COMPILED_FROM + GENERATED_FROM)]
    seeds = random.Random(seed)

    async def evaluate(commit: str, seed: int) -> Evaluation:
        return (await judge.executor.time([(Job(commit, seed), None)], devices, unheard, checked=False)).evaluations[0]

    for paths in filter(None, [editable, compiled if compiled != editable else []]):
        files = [(path, File(entries[path].mode, BROKEN)) for path in paths]
        broken = await asyncio.to_thread(repository.commit, files, "Broken", base=snapshot.tree)
        evaluation = await evaluate(broken.id, seed)
        first = evaluation.result.score
        # A build that falls back when its compiler fails has still read the file, and the compiler quotes it.
        if first is None or (paths == compiled and BROKEN.decode().strip() in evaluation.output):
            continue
        if first != start:
            again = (broken.id, *[snapshot.commit] * 3)
            more = [(await evaluate(commit, seeds.getrandbits(31))).result.score for commit in again]
            ours, theirs = ([x for x in scores if x is not None] for scores in ([first, more[0]], [start, *more[1:]]))
            if abs(fmean(ours) - fmean(theirs)) > NOTICED * (max(theirs) - min(theirs)):
                continue
        raise BadInput(
            f"The eval ignores the editable files: with {some(paths, 3)} broken it still scores {number(first)}. "
            "Make it build and run the code in its working folder (`build` in eat/task.toml), and not an installed "
            "copy; or narrow the editable paths to what it runs."
        )
