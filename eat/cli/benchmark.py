"""`eat benchmark` and `eat runs resume`."""

import asyncio
import os
import shlex
from typing import Any

from msgspec.structs import replace

from eat.benchmark.contestants import ORACLE, read_contestants
from eat.benchmark.plan import Plan, find_benchmark, read_plan
from eat.benchmark.planning import Supplies, pair_up, raise_funds, share_out
from eat.benchmark.results import summarize
from eat.benchmark.runner import Runner, claim
from eat.benchmark.verified import only_verified
from eat.cli.console import say
from eat.cli.plan import end_dry_run
from eat.cli.results import describe_trial, show_summary, which
from eat.cli.settings import read_settings, split_names
from eat.errors import BadInput, CannotGoOn, Problems
from eat.gateway.payment import credentials
from eat.journal.events import FORMAT
from eat.journal.folder import PLAN, RunFolder, new_folder, traces_root
from eat.options import Options
from eat.redact import Redactor
from eat.run.logs import log_to
from eat.tasks.suites import find_suites, select
from eat.text import dollars, some

PARALLEL = 4


def benchmark(
    *,
    suite: str | None,
    dataset: str | None,
    ids: tuple[str, ...],
    split: str | None,
    surface: str,
    agents: tuple[str, ...],
    models: tuple[str, ...],
    config: str | None,
    options: Options,
    attempts: int,
    trial_usd: float | None,
    parallel: int | None,
    run_id: str | None,
    dry_run: bool,
    **given: Any,
) -> int:
    if not (name := suite or dataset) or (suite and dataset):
        raise BadInput("Name the tasks once, as ENV or by --dataset. Try: eat benchmark speedups --agent oracle")
    problems, supplies, left_out = Problems(), Supplies(), list[str]()
    settings = read_settings({**given, "task": name}, problems)
    with problems.gather():
        entries = select(find_suites(name), [each.strip() for each in ids], split)
        entries = only_verified(entries, shlex.quote(name), left_out) if surface == "verified" else entries
    with problems.gather():
        chosen = read_contestants(agents, split_names(models), config, options)
    problems.refuse()
    plan = Plan(FORMAT, run_id or "", settings, chosen, ORACLE, [], attempts, trial_usd, parallel or PARALLEL, left_out)
    pair_up(plan, entries, supplies, named=bool(ids))
    if run_id and not dry_run and (traces_root() / run_id / PLAN).exists():
        _require_same(plan, read_plan(traces_root() / run_id))
        return resume(run_id, None, settings.limits.budget_usd, parallel)
    share_out(plan)
    lines = _describe(plan, supplies)
    with problems.gather():
        lines += raise_funds(plan, supplies)
    if dry_run:
        return end_dry_run(lines, problems)
    problems.refuse()
    with new_folder(run_id, name) as folder:
        plan.id = folder.path.name
        (folder.path / ".gitignore").write_text("*\n")
        plan.write(folder.path)
        say("\n".join([f"Benchmark {folder.name}, in {folder.path}", *lines]))
        return _conduct(folder, plan, supplies)


def resume(run: str | None, run_id: str | None, budget_usd: float | None, parallel: int | None) -> int:
    folder, supplies = find_benchmark(which(run, run_id)), Supplies()
    with folder.lock():
        plan, before = read_plan(folder.path), summarize(folder.path)
        if budget_usd is not None and budget_usd != plan.settings.limits.budget_usd:
            held = sum(claim(plan, *each) for each in zip(plan.slots(), before.results, strict=True))
            if budget_usd < held:
                raise BadInput(f"--budget is a new total, and {dollars(held)} is spent or promised to begun trials.")
            plan.settings.limits.budget_usd = budget_usd
        plan.parallel = parallel or plan.parallel
        remarks = raise_funds(plan, supplies) if before.state != "finished" else []
        plan.write(folder.path)
        done = before.n_resolved + before.n_unresolved
        say("\n".join([f"Resuming {folder.name}, after {done} of {before.n_trials} trials.", *remarks]))
        return _conduct(folder, plan, supplies)


def _require_same(new: Plan, old: Plan) -> None:
    """Other agents, tasks or limits would give results that don't compare with those that are there."""
    settings = replace(new.settings, task=old.settings.task)
    settings.limits = replace(settings.limits, budget_usd=old.settings.limits.budget_usd)
    same = {
        "agents": [replace(c, label="") for c in new.contestants] == [replace(c, label="") for c in old.contestants],
        "tasks": new.pairings == old.pairings,
        "options": (settings, new.attempts) == (old.settings, old.attempts) and new.trial_usd in (None, old.trial_usd),
    }
    if differing := [part for part, is_same in same.items() if not is_same]:
        raise BadInput(
            f"Benchmark {old.id} exists, with other {' and '.join(differing)}. "
            f"Choose another --run-id, or go on with it as it is: eat runs resume {old.id}"
        )


def _describe(plan: Plan, supplies: Supplies) -> list[str]:
    count = sum(not slot.trial.reference for slot in plan.slots())
    agents = (f"{c.label} ({c.model})" if c.model and c.model not in c.label else c.label for c in plan.contestants)
    lines = [
        f"Tasks: {some((pairing.entry.id for pairing in plan.pairings), 12)}",
        f"Agents: {some(agents, 12)}",
        f"Trials: {count}, up to {plan.parallel} at once",
        *(f"Left out: {text}" for text in plan.left_out[:20]),
    ]
    if plan.trial_usd:
        budget = dollars(plan.settings.limits.budget_usd or 0)
        lines.append(f"Budget: {budget} in all, and {dollars(plan.trial_usd)} for each trial that uses a model")
    if online := some(task.name for task, _ in supplies.tasks.values() if task.reads_web(plan.settings.allow_hosts)):
        lines.append(f"Network: agents reach the public web in {online}")
    if not all(equipment.sandbox.isolated for _, equipment in supplies.tasks.values()):
        lines.append("Trials are not isolated: agents can read and change whatever you can, solutions included.")
    return lines


def _conduct(folder: RunFolder, plan: Plan, supplies: Supplies) -> int:
    log_to(folder.path / "run.log", Redactor(credentials(os.environ, None, plan.settings.env)))
    runner = Runner(folder.path, plan, supplies, lambda record: say(describe_trial(record)))
    results = asyncio.run(runner.conduct())
    say("")
    show_summary(folder, results)
    if runner.message:
        again = f"eat runs resume {shlex.quote(folder.name)}"
        raise CannotGoOn(f"{runner.message}\nNothing is lost. When that is mended: {again}")
    return int(results.state == "failed")
