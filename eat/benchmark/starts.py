"""A task made ready once for all its trials, which then begin from the same files even across a resume."""

import asyncio
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from eat.benchmark.plan import Pairing, Plan, set_up_log, start_folder
from eat.benchmark.planning import Supplies, fit_task
from eat.errors import BadInput, CannotGoOn, Problems
from eat.files import remove
from eat.journal.events import Habits, RunStarted
from eat.journal.folder import RunFolder
from eat.journal.journal import Journal
from eat.journal.state import PENDING
from eat.journal.store import read_state
from eat.judge.judge import Evaluation
from eat.run.equipment import Equipment, missing_mounts
from eat.run.preflight import first_event, obtain, snapshot_task
from eat.run.rehearsal import rehearse
from eat.tasks.kinds import as_harbor_runs
from eat.tasks.model import Task
from eat.tasks.suites import load_entry
from eat.threads import to_end


class Start(NamedTuple):
    folder: RunFolder
    first: RunStarted
    """Its machine is the one of today."""
    equipment: Equipment

    def copy_to(self, trial: RunFolder) -> None:
        """What never changes is linked."""
        source = self.folder
        shutil.copytree(source.repository / "objects", trial.repository / "objects", copy_function=os.link)
        shutil.copytree(source.repository, trial.repository, ignore=lambda *_: ["objects"], dirs_exist_ok=True)
        for part in filter(Path.exists, (source.judge, source.evals)):
            shutil.copytree(part, trial.path / part.name, symlinks=True, copy_function=os.link)


async def make_start(benchmark: Path, plan: Plan, pairing: Pairing, supplies: Supplies) -> Start | None:
    """None if the task can't be set up. A resume tries again."""
    folder, log = start_folder(benchmark, pairing), set_up_log(benchmark, pairing)
    folder.path.mkdir(parents=True, exist_ok=True)
    log.unlink(missing_ok=True)
    try:
        return await _make(folder, plan, pairing, supplies)
    except (BadInput, CannotGoOn) as error:
        log.write_text(f"{error}\n", errors="replace")
        return None
    finally:
        await asyncio.to_thread(remove, folder.work)


async def _make(folder: RunFolder, plan: Plan, pairing: Pairing, supplies: Supplies) -> Start:
    first = read_state(folder.journal).first if folder.journal.exists() else None
    task, equipment = await _equipped(plan, pairing, supplies, first)
    problems = Problems(missing_mounts(task, first.snapshot) if first else ())
    if first is None:
        folder.clear()
    snapshot = first.snapshot if first else await to_end(snapshot_task, task, equipment, folder, problems)
    problems.refuse()
    with equipment.judge(task, snapshot, folder) as judge:
        machine = await equipment.describe(judge)
        if first:
            first.machine = machine
            return Start(folder, first, equipment)
        start = Evaluation(PENDING, Habits(), 0, "")
        if not task.stateful:
            start = await rehearse(judge, plan.settings.start_seed)
        first = first_event(plan.id, equipment.settings, judge, machine, start)
    solo = all(plan.contestants[index].solo for index in pairing.contestants)
    if solo and start.result.score is None and (whole := as_harbor_runs(task)):
        # There is no score to improve on, and no team that needs commits, which may not hold the whole result.
        supplies.tasks[pairing.name] = whole, await asyncio.to_thread(fit_task, whole, plan.settings)
        return await _make(folder, plan, pairing, supplies)
    Journal.begin(folder.journal, first, equipment.redact)
    return Start(folder, first, equipment)


async def _equipped(
    plan: Plan, pairing: Pairing, supplies: Supplies, first: RunStarted | None
) -> tuple[Task, Equipment]:
    if first or pairing.name not in supplies.tasks:
        task = first.task if first else await asyncio.to_thread(load_entry, pairing.entry, plan.settings.edit)
        equipment = await asyncio.to_thread(fit_task, task, first.settings if first else plan.settings)
    else:
        task, equipment = supplies.tasks[pairing.name]
    if task.awaited:
        problems = Problems()
        equipment.settings.task = pairing.entry.source
        found, equipment = await obtain(equipment.settings, problems, spends=False)
        problems.refuse()
        task = found or task
    await equipment.make_ready(task)
    return task, equipment
