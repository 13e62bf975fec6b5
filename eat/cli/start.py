"""`eat run` and `eat resume`."""

import asyncio
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from eat.cli.console import say
from eat.cli.live import watch
from eat.cli.plan import describe_plan, end_dry_run, working_command
from eat.cli.settings import moved_to, read_prices, read_settings
from eat.cli.status import summary
from eat.errors import BadInput, CannotGoOn, Problems
from eat.journal.events import Notice, RunEnded, RunResumed
from eat.journal.folder import RunFolder, find_run, new_folder
from eat.journal.journal import Journal
from eat.journal.state import RunState
from eat.journal.store import read_state
from eat.run.control import Request, ask_live
from eat.run.equipment import Equipment, equip, missing_mounts
from eat.run.logs import log_to
from eat.run.preflight import prepare, remarks
from eat.run.run import Run
from eat.settings import Settings
from eat.text import tail
from eat.traces.trajectories import keep_trajectories

SPENT_LIMITS = {
    "budget": "--budget USD",
    "iterations": "--iterations N",
    "time": "--time 6h",
    "target": "--target SCORE",
}


def run(run_id: str | None, detach: bool, dry_run: bool, **given: Any) -> int:
    problems = Problems()
    settings = read_settings(given, problems)
    if dry_run:
        return _dry_run(settings, problems)
    with new_folder(run_id, settings.task) as folder:
        folder.clear()
        plan = asyncio.run(prepare(settings, folder, problems))
        if problems:
            raise BadInput(*dict.fromkeys(problems), *working_command(problems))
        assert plan.first is not None
        Journal.begin(folder.journal, plan.first, plan.equipment.redact)
        for line in [f"Run {folder.name}, in {folder.path}", *describe_plan(plan), *plan.remarks]:
            say(line)
        if not detach:
            return asyncio.run(_conduct(folder, plan.equipment, resumed=False))
    return _detach(folder, plan.equipment)


def resume(
    run: str | None, detach: bool, gpus: str | None, prices: list[Any], ray: str | None = None, **totals: Any
) -> int:
    folder = find_run(run)
    with folder.lock():
        state = read_state(folder.journal)
        if trial := state.first.trial:
            raise BadInput(f"That is one trial, which shares a budget. Use: eat runs resume {trial.benchmark}")
        old = state.settings
        limits = replace(old.limits, **{name: value for name, value in totals.items() if value is not None})
        settings = replace(old, limits=limits, gpus=gpus or old.gpus, ray=moved_to(old.ray, ray))
        settings.prices = old.prices | read_prices(prices)
        if limits == old.limits and (option := _spent_limit(state)):
            say(summary(folder, state))
            say(f"There is nothing to resume. To go on, give a new total: {_command('resume', folder)} {option}")
            return 0
        problems = Problems()
        equipment = equip(settings, state.task, problems)
        if limits != old.limits and limits.budget_usd is not None and limits.budget_usd < state.spend.total.spent_usd:
            problems.append(
                f"--budget is a new total, and the run has spent ${state.spend.total.spent_usd:.2f} already."
            )
        problems += missing_mounts(state.task, state.first.snapshot)
        problems.refuse()
        for line in remarks(equipment):
            say(line)
        if not detach:
            return asyncio.run(_conduct(folder, equipment, resumed=True))
        with Journal(folder.journal, equipment.redact) as journal:
            journal.append(RunResumed.of(settings, state.machine))
    return _detach(folder, equipment)


def _command(name: str, folder: RunFolder) -> str:
    return shlex.join(["eat", name, folder.name])


def _spent_limit(state: RunState) -> str | None:
    ended, finished = state.ending, all(worker.done for worker in state.workers.values())
    if not (isinstance(ended, RunEnded) and finished and (state.gain or state.champion.candidate is state.start)):
        return None
    return (
        None
        if ended.reason == "target" and state.fresh_start == len(state.iterations)
        else SPENT_LIMITS.get(ended.reason)
    )


async def _conduct(folder: RunFolder, equipment: Equipment, *, resumed: bool) -> int:
    log_to(folder.path / "run.log", equipment.redact)
    with Journal(folder.journal, equipment.redact) as journal:
        state, settings = journal.state, equipment.settings
        with equipment.judge(state.task, state.first.snapshot, folder) as judge:
            if resumed:
                journal.append(RunResumed.of(settings, await equipment.describe(judge)))
                say(f"Resuming {folder.name} at iteration {max(len(state.iterations), 1)}.")
            run = Run(journal, judge, equipment)
            with watch(run), keep_trajectories(folder, journal):
                if state.moved:
                    journal.append(Notice("The environment has changed, so the champion is measured again."))
                ending = await run.conduct()
    say("\n" + summary(folder, state))
    if ending.message:
        raise CannotGoOn(f"{ending.message}\nNothing is lost. When that is mended: {_command('resume', folder)}")
    return 0


def _dry_run(settings: Settings, problems: Problems) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        plan = asyncio.run(prepare(settings, RunFolder(Path(scratch, "run")), problems, dry=True))
    return end_dry_run([*describe_plan(plan), *plan.remarks], problems)


def _detach(folder: RunFolder, equipment: Equipment) -> int:
    """Returns once the new process answers."""
    equipment.site.leave()
    output = folder.path / "console.log"
    command = [sys.executable, "-P", "-m", "eat", "resume", str(folder.path)]
    with output.open("ab") as file:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True)
    while not ask_live(folder, Request("ping")):
        if process.poll() is not None:
            say(tail(output.read_text(errors="replace"), 20))
            return process.returncode
        time.sleep(0.05)
    say(f"Running in the background, as process {process.pid}. Follow it with: {_command('status', folder)}")
    return 0
