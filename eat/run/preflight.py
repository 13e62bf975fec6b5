"""Everything that is checked before a run spends anything, so that the user hears of it all at once."""

import asyncio
import math
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from eat.agents.needs import needs_model
from eat.agents.registry import uses_model
from eat.briefing.library import borrow
from eat.briefing.prompts import template_hashes
from eat.environments.cache import tell
from eat.environments.copies import make_runnable, mend_scripts
from eat.environments.hub import download, downloaded
from eat.environments.ready import is_ready
from eat.environments.start import stranded_artifacts, survey_start
from eat.errors import BadInput, Problems
from eat.journal.events import FORMAT, Machine, RunStarted
from eat.journal.folder import RunFolder, traces_root
from eat.judge.judge import Evaluation, Judge
from eat.run.equipment import Equipment, equip
from eat.run.fitting import state_problem
from eat.run.funding import guarantees
from eat.run.money import small_budget_warning
from eat.run.rehearsal import rehearse
from eat.run.resources import shortfalls
from eat.sandbox.environment import Environment
from eat.settings import Settings
from eat.supervisor.base import Room
from eat.supervisor.rules import LIMITS
from eat.supervisor.teams import team_problems
from eat.tasks.files import drop_ignored
from eat.tasks.find import find_task
from eat.tasks.kinds import as_harbor_runs
from eat.tasks.model import Snapshot, Task
from eat.text import quoted
from eat.threads import to_end
from eat.workspace.git import GitError, user_git
from eat.workspace.knobs import EXAMPLE, find_knobs, read_tunable
from eat.workspace.snapshot import glob_problems, take_snapshot
from eat.workspace.survey import Survey, survey

PATIENCE_SEC = 15
"""For the eval, when the run won't start anyway."""


@dataclass
class Plan:
    task: Task | None
    equipment: Equipment
    problems: Problems
    remarks: list[str] = field(default_factory=list)
    first: RunStarted | None = None
    """None until the start has been scored."""


async def obtain(
    settings: Settings, problems: Problems, *, spends: bool, dry: bool = False, task: Task | None = None
) -> tuple[Task | None, Equipment]:
    """Find the task and check the machine for it. Only if all is well is anything downloaded or set up."""
    with problems.gather():
        task = task or find_task(settings.task, settings.edit)
    if task and task.awaited:
        early = Problems(problems)
        equipment = equip(settings, task, early, spends=spends)
        folder = downloaded(task.gym, task.revision) if dry or early else await download(task.gym, task.revision, tell)
        if folder is None:
            problems[:] = early
            return task, equipment
        task = None
        with problems.gather():
            task = find_task(settings.task, settings.edit, folder)
    equipment = equip(settings, task, problems, spends=spends)
    problems += [state_problem(task)] if task and task.stateful and spends else []
    if task and equipment.can_evaluate and (not (dry or problems) or is_ready(task, equipment.sandbox)):
        await equipment.make_ready(task)
    return task, equipment


def snapshot_task(task: Task, equipment: Equipment, folder: RunFolder, problems: Problems) -> Snapshot:
    """Adds to `problems` the task's editable and hidden paths that match nothing."""
    environment, origin = equipment.environment or Environment(), None
    with tempfile.TemporaryDirectory() as scratch:
        if task.installed:
            with suppress(GitError):
                origin = user_git(Path(task.source), "rev-parse", "--verify", "HEAD").decode().strip()
        if environment.start:
            task, found = survey_start(task, environment, traces_root(), Path(scratch))
        elif environment.image and task.packaged:
            found = Survey()
        else:
            inside = (Path(path) for path in equipment.settings.mounts if Path(path).is_relative_to(task.source))
            found = survey(task, traces_root(), [str(path.relative_to(task.source)) for path in inside])
        # An artifact can be a file that agents are to create.
        declared = task.stateful or (task.recipe and task.package.artifacts and not equipment.settings.edit)
        problems += [text for text in glob_problems(task, found) if not (declared and "editable path" in text)]
        snapshot = take_snapshot(task, found, folder.repository, folder.judge, equipment.redact)
    drop_ignored(folder.judge / "tests")
    (make_runnable if task.recipe and task.recipe.setup else mend_scripts)(folder.judge / "tests")
    snapshot.origin = origin or snapshot.origin
    return snapshot


async def prepare(settings: Settings, folder: RunFolder, problems: Problems, *, dry: bool = False) -> Plan:
    """Snapshot the task into `folder` and score its start, as far as `problems` allow."""
    task, equipment = await obtain(settings, problems, spends=True, dry=dry)
    plan = Plan(task, equipment, problems, remarks(equipment))
    if task:
        plan.remarks[:0] = [*task.remarks, *shortfalls(task, equipment.devices, equipment.sandbox, folder.path)]
    if settings.team:
        room = Room(settings.team_size, equipment.spare_gpus(task), math.inf, 0)
        problems += team_problems(settings.team, room, equipment.prices, None)
    with problems.gather():
        if settings.library:
            borrow("")
    with problems.gather():
        if task and not (task.awaited or task.stateful) and (equipment.environment or not task.recipe):
            snapshot = await to_end(snapshot_task, task, equipment, folder, problems)
            if equipment.environment and as_harbor_runs(task):
                problems += stranded_artifacts(task, equipment.environment)
            if equipment.environment:
                with equipment.judge(task, snapshot, folder) as judge:
                    with problems.gather():
                        _require_knobs(settings, judge)
                    await _score_start(plan, judge, PATIENCE_SEC if dry or problems else None)
    plan.remarks += equipment.site.remarks if dry else []
    return plan


def remarks(equipment: Equipment) -> list[str]:
    """What the user should know of a run that can start."""
    settings, payment = equipment.settings, equipment.payment
    said = [LIMITS] if settings.offline else guarantees(settings, payment)
    if not equipment.sandbox.isolated:
        said.append("This run is not isolated: agents can read and change whatever you can, hidden files included.")
    if needs_model(settings) and settings.limits.budget_usd is not None:
        team = settings.team
        roles = [role for role in team.roles if uses_model(role)] if team else []
        with Problems().gather():  # A model without a price is among the problems already.
            said += filter(None, [small_budget_warning(settings, roles, equipment.prices)])
    return said


def _require_knobs(settings: Settings, judge: Judge) -> None:
    if settings.offline and judge.task.config.editable:
        files = read_tunable(judge.repository, judge.task, judge.snapshot.commit)
        if not find_knobs(files, gpu=judge.pool.has_gpus):
            raise BadInput(f"--offline tunes declared constants, and no editable file declares one. {EXAMPLE}")


async def _score_start(plan: Plan, judge: Judge, patience_sec: float | None) -> None:
    settings = plan.equipment.settings
    try:
        async with asyncio.timeout(patience_sec):
            start = await rehearse(judge, settings.start_seed)
            machine = await plan.equipment.describe(judge)
    except TimeoutError:
        plan.remarks.append(f"The eval was not checked to its end, which takes more than {patience_sec} s.")
        return
    plan.first = first_event(judge.folder.path.name, settings, judge, machine, start)


def first_event(run_id: str, settings: Settings, judge: Judge, machine: Machine, start: Evaluation) -> RunStarted:
    """Raises BadInput if a start that is known to be correct has been scored, and has failed."""
    task = judge.task
    if task.config.valid_start and start.result.score is None and not task.stateful:
        raise BadInput(
            f"The start of {task.name} is known to be correct, and scores 0 here. "
            f"Mend this first:{quoted(start.output)}"
        )
    return RunStarted(
        format=FORMAT,
        run_id=run_id,
        settings=settings,
        task=task,
        snapshot=judge.snapshot,
        machine=machine,
        prompts=template_hashes(),
        start=start.result,
        habits=start.habits,
        eval_sec=max(round(start.sec, 3), 0.001),
    )
