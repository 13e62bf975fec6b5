"""Everything that is checked before a benchmark spends anything."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from eat.benchmark.plan import MAX_TRIALS, Contestant, Pairing, Plan, distinct, slug
from eat.errors import BadInput, Problems
from eat.gateway.payment import Payment
from eat.gateway.prices import Prices
from eat.run.equipment import Equipment, equip
from eat.run.funding import fund, guarantees
from eat.run.money import floor_usd
from eat.settings import Settings
from eat.supervisor.base import Room
from eat.supervisor.teams import team_problems
from eat.tasks.kinds import is_pass_or_fail
from eat.tasks.model import Task
from eat.tasks.suites import Entry, load_entry
from eat.text import dollars

Funds = tuple[Payment | None, Prices]


@dataclass
class Supplies:
    """What this machine has for a plan."""

    funds: dict[str, Funds] = field(default_factory=dict)
    """By contestant."""
    tasks: dict[str, tuple[Task, Equipment]] = field(default_factory=dict)
    """Those that have been loaded already, by the name of their pairing."""


def fit_task(task: Task, settings: Settings) -> Equipment:
    problems = Problems()
    equipment = equip(replace(settings), task, problems, spends=False)
    if task.stateful and task.config.hidden:
        problems.append(f"{task.name} has `hidden` files and no editable ones. Move the hidden files into tests/.")
    problems.refuse()
    return equipment


def pair_up(plan: Plan, entries: Sequence[Entry], supplies: Supplies, *, named: bool) -> None:
    """Of a whole suite, what can't run here is left out and said so. A task that the user `named` must run."""
    counts, unfit = Counter(entry.id for entry in entries), Problems()
    names = distinct([slug(f"{e.suite}-{e.id}" if counts[e.id] > 1 else e.id) for e in entries])
    for entry, name in zip(entries, names, strict=True):
        try:
            task = load_entry(entry, plan.settings.edit)
            supplies.tasks[name] = task, fit_task(task, plan.settings)
        except BadInput as error:
            unfit += error.problems
            plan.left_out.append(f"{entry.id}: {error.problems[0]}")
            continue
        reasons = [_unable(contestant, task) for contestant in plan.contestants]
        plan.left_out += filter(None, reasons)
        if able := [index for index, reason in enumerate(reasons) if not reason]:
            has_oracle = any(plan.contestants[index].is_oracle for index in able)
            wants_oracle = bool(task.solution) and not (has_oracle or is_pass_or_fail(task))
            plan.pairings.append(Pairing(entry, name, able, wants_oracle))
    if named or not supplies.tasks:
        unfit.refuse()
    taking_part = {index for pairing in plan.pairings for index in pairing.contestants}
    idle = [contestant for index, contestant in enumerate(plan.contestants) if index not in taking_part]
    Problems(_unable(contestant, next(iter(supplies.tasks.values()))[0]) for contestant in idle).refuse()
    if (count := plan.attempts * sum(len(pairing.contestants) for pairing in plan.pairings)) > MAX_TRIALS:
        raise BadInput(f"That is {count:,} trials, and the limit is {MAX_TRIALS:,}. Give fewer --attempts or tasks.")


def _unable(contestant: Contestant, task: Task) -> str:
    if contestant.is_oracle and not task.solution:
        return f"oracle can't attempt {task.name}, which has no solution."
    if not contestant.solo and is_pass_or_fail(task):
        return f"{contestant.label} can't attempt {task.name}: a team improves files, and here no files are the result."
    return ""


def share_out(plan: Plan) -> None:
    budget, paying = plan.settings.limits.budget_usd, sum(slot.contestant.pays for slot in plan.slots())
    if budget is None or not paying:
        plan.trial_usd = None
    elif plan.trial_usd is None:
        plan.trial_usd = budget / paying
    elif plan.trial_usd > budget:
        raise BadInput(f"--trial-budget is more than the --budget of all trials, {dollars(budget)}. Lower it.")


def raise_funds(plan: Plan, supplies: Supplies) -> list[str]:
    """Returns what the user should know about money."""
    problems, said = Problems(), []
    for contestant in [plan.oracle, *plan.contestants]:
        settings, before = plan.settings_of(contestant), len(problems)
        payment, prices = supplies.funds[contestant.label] = fund(settings, os.environ, problems)
        if team := contestant.team:
            problems += team_problems(team, Room(len(team.roles), _spare_gpus(supplies), math.inf, 0), prices, None)
        if contestant.solo:
            problems[before:] = [text.replace("Role `solo`", "The trial") for text in problems[before:]]
        if not problems:
            said += guarantees(settings, payment) if contestant.pays or settings.unmetered else []
            if plan.trial_usd and plan.trial_usd < floor_usd(settings, prices):
                share = dollars(plan.trial_usd)
                said.append(f"Warning: {share} may not pay for one call of {contestant.label}. Raise --budget.")
    Problems(text.removesuffix(" With --offline no model is used.") for text in problems).refuse()  # `eat run` has it.
    return list(dict.fromkeys(said))


def _spare_gpus(supplies: Supplies) -> int:
    return min((equipment.spare_gpus(task) for task, equipment in supplies.tasks.values()), default=1 << 10)
