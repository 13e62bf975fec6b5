"""Checking a proposed team, and filling in what it leaves open."""

import re
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from eat.agents.needs import model_of
from eat.agents.registry import AGENTS, agent_of, is_known, is_unmetered, uses_model
from eat.errors import BadInput
from eat.gateway.prices import Prices, UnknownModel
from eat.journal.state import RunState
from eat.settings import Settings
from eat.supervisor.base import Room
from eat.team import Role, Team
from eat.text import did_you_mean, dollars

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,47}")
DEFAULT_MINUTES, EVALS_PER_ROLE = 90, 20


def team_problems(team: Team, room: Room, prices: Prices, state: RunState | None) -> list[str]:
    """Everything that keeps a team from running. `state` is None before the run has begun."""
    names = [role.name for role in team.roles]
    problems = [
        f"Role `{role.name}` {problem}." for role in team.roles for problem in _role_problems(role, names, state)
    ]
    problems += [f"More than one role is called `{name}`." for name in dict.fromkeys(names) if names.count(name) > 1]
    for model in dict.fromkeys(role.model for role in team.roles if role.model and not is_unmetered(role)):
        try:
            prices.of(model)
        except UnknownModel as error:
            problems.append(str(error))
    try:
        TopologicalSorter({role.name: role.after for role in team.roles}).prepare()
    except CycleError as error:
        problems.append(f"`after` forms a cycle: {' -> '.join(error.args[1])}.")
    if len(names) > room.slots:
        problems.append(f"The team has {len(names)} roles, and there is room for {room.slots}.")
    if (usd := sum(role.budget_usd or 0 for role in team.roles)) > room.usd + 0.005:
        problems.append(f"The roles' budgets add up to {dollars(usd)}, and only {dollars(room.usd)} is there to give.")
    # Roles that wait for others may take over their GPUs.
    gpus = max(sum(role.gpus for role in team.roles if not role.after), *(role.gpus for role in team.roles))
    if gpus > room.gpus:
        problems.append(
            f"The roles would hold {gpus} GPUs, and may hold {room.gpus}, since evals keep their own. "
            "With `gpus = 0` a role still gets one for each `eat gpu` and `eat eval`."
        )
    return problems


def _role_problems(role: Role, names: list[str], state: RunState | None) -> list[str]:
    problems = [] if NAME.fullmatch(role.name) else ["needs a name of at most 48 letters, digits, `-` and `_`"]
    if not is_known(role):
        advice = "Name a class as module:Class" if "." in role.agent else did_you_mean(role.agent, AGENTS)[:-1]
        problems.append(f"has the unknown agent `{role.agent}`. {advice}")
    elif problem := agent_of(role).problem(role):
        problems.append(problem)
    if role.command and role.agent != "command":
        problems.append('has a `command`, which needs agent = "command"')
    if role.budget_usd == 0 and uses_model(role):
        problems.append("needs a `budget_usd` above 0")
    problems += [f"is after `{name}`, which is no role of this team" for name in role.after if name not in names]
    if role.start_from not in ("champion", "start", *role.after):
        try:
            if state is None or state.find(role.start_from).void:
                raise BadInput
        except BadInput:
            problems.append(
                f"can't start from `{role.start_from}`: give champion, start, a candidate or a role in `after`"
            )
    return problems


def shares(team: Team, room: Room) -> list[float | None]:
    """Each role's dollars, scaled down if less is left than they ask. A free role that asks for none has no share."""
    asked = sum(role.budget_usd or 0 for role in team.roles)
    open_roles = sum(role.budget_usd is None and uses_model(role) for role in team.roles)
    even = room.suggested_usd / max(sum(map(uses_model, team.roles)), 1)
    if open_roles and asked < room.usd:
        even = min(max(even, (room.suggested_usd - asked) / open_roles), (room.usd - asked) / open_roles)
    wanted = [even if role.budget_usd is None and uses_model(role) else role.budget_usd for role in team.roles]
    total = sum(filter(None, wanted))
    scale = max(room.usd, 0) / total if total and total > room.usd else 1
    return [usd and usd * scale for usd in wanted]


def fill_in(team: Team, room: Room, settings: Settings, eval_sec: float) -> Team:
    roles = [replace(role, budget_usd=usd) for role, usd in zip(team.roles, shares(team, room), strict=True)]
    for role in filter(uses_model, roles):
        role.model = model_of(role, settings)
        role.minutes = role.minutes or max(DEFAULT_MINUTES, round(EVALS_PER_ROLE * eval_sec / 60))
    return Team(roles, team.diagnosis)
