"""Scoring a task outside a run: its start, its solution and its noise."""

import asyncio
import random
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean, stdev

import msgspec

from eat.environments.copies import mend_scripts
from eat.errors import BadInput, Problems
from eat.files import scratch_folder
from eat.journal.events import Result
from eat.journal.folder import RunFolder
from eat.judge.judge import Evaluation, Job, Judge
from eat.judge.trial import act, run_trial
from eat.run.preflight import obtain, snapshot_task
from eat.run.rehearsal import rehearse, score_start
from eat.sandbox.base import unheard
from eat.sandbox.mounts import Mount
from eat.settings import Settings
from eat.tasks.model import Task
from eat.tasks.scripts import AS_HARBOR
from eat.text import tail
from eat.threads import to_end
from eat.workspace.workspace import Workspace

SOLVE = (*AS_HARBOR, "/solution/solve.sh")


class Check(msgspec.Struct):
    task: str
    problems: list[str] = []
    start: list[float] = []
    solution: list[float] | None = None
    """None for a task that has none."""
    noise: float | None = None
    """The standard deviation of the start's scores."""
    eval_sec: float | None = None
    remarks: list[str] = []


@contextmanager
def temporary_judge(
    settings: Settings, problems: Problems, *, needs_editable: bool, task: Task | None = None
) -> Iterator[Judge]:
    task, equipment = asyncio.run(obtain(settings, problems, spends=False, task=task))
    problems.refuse()
    assert task is not None
    with scratch_folder() as scratch:
        folder = RunFolder(scratch / "run")
        snapshot = snapshot_task(task, equipment, folder, problems if needs_editable else Problems())
        problems.refuse()
        with equipment.judge(task, snapshot, folder) as judge:
            yield judge


async def evaluate_start(judge: Judge, seed: int) -> Evaluation:
    if not judge.task.stateful:
        return await score_start(judge, seed)
    async with judge.pool.lease("start", judge.pool.per_eval) as devices:
        return await run_trial(judge, devices, seed)


async def check_task(judge: Judge, seed: int, repeats: int) -> Check:
    """The start and the solution take turns, on the same seeds."""
    task, seeds, sign = judge.task, random.Random(seed), judge.task.sign
    first = await (evaluate_start if task.stateful else rehearse)(judge, seeds.getrandbits(31))
    check = Check(task.name, eval_sec=round(first.sec, 2))
    results: dict[str, list[Result]] = {"start": []} | ({"solution": []} if task.solution else {})
    async with judge.scratch() as scratch:
        solution = (
            [Mount(shutil.copytree(task.solution, f"{scratch}/solution"), "/solution", "scripts")]
            if task.solution
            else []
        )
        mend_scripts(scratch)
        commits = {"start": judge.snapshot.commit}
        commits |= {"solution": await _solve(judge, solution)} if solution and not task.stateful else {}
        for _ in range(repeats):
            shared = seeds.getrandbits(31)
            async with judge.pool.lease("check", judge.pool.per_eval) as devices:
                for name, each in results.items():
                    if task.stateful:
                        evaluation = run_trial(judge, devices, shared, SOLVE if name == "solution" else (), solution)
                    else:
                        evaluation = judge.evaluate(Job(commits[name], shared), devices, None, unheard)
                    each.append((await evaluation).result)
    if task.packaged and not (task.config.portable or task.config.valid_start):
        # Most of Harbor's tasks pass or fail, and their start fails.
        results["start"] = [Result("scored", 0.0) if r.outcome == "incorrect" else r for r in results["start"]]
    scores = {name: [r.score for r in each if r.score is not None] for name, each in results.items()}
    check.problems = [
        *dict.fromkeys(f"The {name} fails: {r.reason}." for name in results for r in results[name] if r.reason)
    ]
    check.start, check.solution = scores["start"], scores.get("solution")
    check.noise = stdev(check.start) if len(check.start) > 1 else None
    if check.start and check.solution and sign * (fmean(check.solution) - fmean(check.start)) <= 2 * (check.noise or 0):
        check.problems.append("The solution is no better than the start.")
    return check


async def _solve(judge: Judge, solution: list[Mount]) -> str:
    """The commit that solution/solve.sh makes of the start."""
    task, snapshot = judge.task, judge.snapshot
    limit_sec = task.package.agent_timeout_sec or task.config.timeout_sec
    async with judge.scratch() as scratch:
        workspace = Workspace(scratch, task, snapshot, judge.repository)
        await to_end(workspace.create, snapshot.commit, "solution", judge.view.furnish)
        status, output = await act(judge, scratch, SOLVE, solution, limit_sec)
        if status:
            raise BadInput(f"solution/solve.sh failed: {tail(output, 5)}")
        files = workspace.edits(judge.redact).files
    return judge.repository.commit(files.items(), "The solution", base=snapshot.tree, parents=[snapshot.commit]).id
