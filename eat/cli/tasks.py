"""`eat eval` and `eat tasks`."""

import asyncio
import shlex
from pathlib import Path
from statistics import fmean
from typing import Any

from eat.cli.console import print_json, say
from eat.cli.settings import read_settings
from eat.documents import read_table
from eat.errors import BadInput, Problems
from eat.paths import BUNDLED_TASKS
from eat.settings import Settings
from eat.tasks.find import bundled_names, find_task, missing_modules
from eat.tasks.gym import DATASET, catalogue
from eat.tasks.kinds import as_harbor_runs
from eat.tasks.model import Task
from eat.tasks.suites import Entry, find_suites, is_task, load_entry
from eat.text import duration, number, tail

SHOWN_LINES = 60
NOT_AS_FILES = "It passes as Harbor runs it, but not as `eat run` does, with only the source files of its artifacts."


def evaluate(as_json: bool, as_line: bool, **given: Any) -> int:
    from eat.run.check import evaluate_start, temporary_judge

    problems = Problems()
    settings = read_settings(given, problems)
    with temporary_judge(settings, problems, needs_editable=False) as judge:
        result, _, sec, output = asyncio.run(evaluate_start(judge, settings.seed))
    if as_json:
        fields = {name: getattr(result, name) for name in result.__struct_fields__}
        print_json({"task": judge.task.name, **fields, "sec": round(sec, 3), "log": tail(output, SHOWN_LINES, 20_000)})
    else:
        say(tail(output, SHOWN_LINES, 20_000), "dim")
        outcome = f"scores {number(result.score)}" if result.score is not None else f"has no score: {result.reason}"
        say(f"{judge.task.name} {outcome} ({result.outcome}, in {duration(sec)}).")
        if as_line and result.score is not None:
            say(f"SCORE: {result.score!r}")
    return 0 if result.score is not None else 1


def list_tasks(as_json: bool) -> None:
    rows = []
    for name in bundled_names():
        table = read_table(BUNDLED_TASKS / name / "task.toml")
        about = {key: table["metadata"][key] for key in ("hardware", "baseline", "score")}
        missing = missing_modules(find_task(str(BUNDLED_TASKS / name)), gpu=False)
        description = table["task"]["description"]
        rows.append({"name": name, "source": "bundled", "description": description, **about, "missing": missing})
    for name, entry in catalogue().items():
        about = {"hardware": entry.hardware, "score": entry.reward, "result": entry.result, "portable": entry.portable}
        rows.append({"name": name, "source": DATASET, "description": entry.description, **about, "missing": None})
    if as_json:
        return print_json(rows)
    for row in rows:
        say(f"{row['name']}: {row['description']}", "bold")
        say(f"  Runs on: {row['hardware']}\n  Score: {row['score']}")
        if "result" in row:
            say(f"  From EAT Gym. Published result: {row['result']}. Without that hardware: {row['portable']}")
        if row["missing"]:
            say(f"  {row['missing']}")


def fetch(folder: str | None, setup: bool, **given: Any) -> None:
    from eat.environments.cache import tell
    from eat.environments.hub import download
    from eat.environments.install import install, require_room
    from eat.environments.ready import make_ready
    from eat.run.fitting import choose_sandbox, devices_for_set_up
    from eat.sandbox.environment import Environment

    problems, place = Problems(), Path(folder).expanduser().resolve() if folder else None
    settings = read_settings(given, problems)
    problems.refuse()
    if place:
        require_room(place)
    task, environment = find_task(settings.task), Environment()
    if task.awaited:
        task = find_task(settings.task, (), asyncio.run(download(task.gym, task.revision, tell)))
    if task.tests is None or (place and task.installed):
        raise BadInput(f"{task.source} is a repository already. Run it with: eat run {shlex.quote(settings.task)}")
    if place and task.stateful:
        raise BadInput(f"{task.name} declares no `artifacts` in its workspace, so it has no files to install.")
    if setup or (place and not Path(task.source).is_dir()):
        sandbox, unfit = choose_sandbox(settings, task, devices_for_set_up())
        Problems(unfit).refuse()
        environment = asyncio.run(make_ready(task, sandbox, env=settings.env, mounts=settings.mounts))
    say(f"{task.name} is in {Path(task.tests).parent}" + (f", from revision {task.revision}" if task.revision else ""))
    if environment.folder:
        say(f"Its environment is ready in {environment.folder}")
    if place:
        install(task, environment, place)
        say(f"Installed as the git repository {place}")
    say(f"Next: eat run {shlex.quote(folder or settings.task)}{' --gpus 0-3' * bool(task.gpus)} --budget 300")


def check(names: tuple[str, ...], repeats: int, as_json: bool, **given: Any) -> int:
    from eat.benchmark.check import check_by_trials
    from eat.benchmark.verified import record_check
    from eat.run.check import Check, check_task, temporary_judge

    def attempt(entry: Entry, task: Task, settings: Settings, problems: Problems) -> Check:
        try:
            if task.screen:
                problems.refuse()
                return check_by_trials(entry, task, settings)
            with temporary_judge(settings, problems, needs_editable=True, task=task) as judge:
                found = asyncio.run(check_task(judge, settings.seed, repeats))
        except BadInput as error:
            return Check(entry.id, list(error.problems))
        if task.stateful and found.solution and not found.problems and min(found.solution) < 1:
            found.problems.append("The solution doesn't pass: its reward is below 1.")
        return found

    checks = []
    usual = ["."] if is_task(Path()) else bundled_names()
    suites = [suite for name in names or usual for suite in find_suites(name)]
    entries = [entry for suite in suites for entry in suite.entries("disk")]
    if len(entries) == 1:
        load_entry(entries[0])  # A task that can't be read is then bad input, and no failed check.
    for entry in entries:
        problems = Problems()
        settings = read_settings({"task": entry.source, **given}, problems)
        try:
            task = load_entry(entry, settings.edit)
        except BadInput as error:
            found = Check(entry.id, list(error.problems))
        else:
            found = attempt(entry, task, settings, Problems(problems))
            if found.problems and task.solution and (whole := as_harbor_runs(task)):
                again = attempt(entry, whole, settings, problems)
                again.remarks = [f"{NOT_AS_FILES} {found.problems[0]}"]
                found = found if again.problems or any(again.start) else again
        record_check(entry, earned=bool(found.solution) and not found.problems)
        checks.append(found)
        if not as_json:
            figures = [f"start {number(fmean(found.start))}"] if found.start else []
            figures += [f"solution {number(fmean(found.solution))}"] if found.solution else []
            if found.noise is not None and found.eval_sec is not None:
                share = f" ({found.noise / abs(fmean(found.start)):.1%})" if fmean(found.start) else ""
                figures += [f"noise {found.noise:.2g}{share} over {repeats} evals of {duration(found.eval_sec)}"]
            say(f"{found.task}: {'FAILED' if found.problems else 'ok'}{'; ' * bool(figures)}{', '.join(figures)}")
            for problem in found.problems:
                say(f"  {problem}", "red")
            for remark in found.remarks:
                say(f"  {remark}", "yellow")
    if as_json:
        print_json(checks)
    return int(any(found.problems for found in checks))
