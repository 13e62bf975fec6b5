"""What a supervisor may not do, though a user's own team may."""

from difflib import SequenceMatcher

from eat.agents.needs import choice_needs
from eat.briefing.evidence import at_plateau, barren
from eat.gateway.prices import Prices
from eat.journal.state import RunState, Worker
from eat.team import Role, Team
from eat.text import did_you_mean, some

SAME_PROMPT = 0.85


def choice_problems(team: Team, prices: Prices, state: RunState) -> list[str]:
    """Of a team that could run."""
    problems = []
    allowed = state.settings.models if state.settings.uses("model-choice") else [state.settings.model]
    for role in team.roles:
        problems += choice_needs(role, state)
        if allowed and role.model and prices.of(role.model).model not in {prices.of(name).model for name in allowed}:
            problems.append(f"Role `{role.name}` can't use `{role.model}`: the user allows {', '.join(allowed)}.")
    if not team.diagnosis.strip():
        problems.append("The `diagnosis` is missing.")
    if state.settings.uses("redesign") and at_plateau(state):
        tried = [worker for iteration in barren(state) for worker in iteration.workers]
        repeated = [next((w.id for w in tried if _repeats(role, w, state)), "") for role in team.roles]
        if all(repeated):
            problems.append(
                f"The run is at a plateau, and every role here repeats one that gained nothing ({some(repeated)}). "
                "Name the cause, and bring at least one new role that attacks it."
            )
    return problems


def _repeats(role: Role, worker: Worker, state: RunState) -> bool:
    other = worker.role
    same_start = role.start_from == other.start_from or (
        role.start_from not in role.after and state.find(role.start_from).commit == worker.base
    )
    words, others = (f"{r.prompt} {r.command} {r.tune}".lower().split() for r in (role, other))
    match = SequenceMatcher(None, words, others, autojunk=False)
    return same_start and role.agent == other.agent and match.quick_ratio() >= SAME_PROMPT <= match.ratio()


def name_parents(team: Team, state: RunState) -> None:
    """The briefing speaks of workers, such as `2-chunker`, and a parent is a role."""
    names = {worker.role.name for worker in state.workers.values()}
    for role in team.roles:
        if role.parent in state.workers and role.parent not in names:
            role.parent = state.workers[role.parent].role.name


def lineage_problems(team: Team, state: RunState, library: list[Role]) -> list[str]:
    """A misspelt parent would begin a new line of work, and split the old one's record."""
    earlier = {worker.role.name: worker.role for worker in state.workers.values()}
    known = dict.fromkeys([*earlier, *(role.name for role in (*library, *team.roles))])
    problems = []
    for role in team.roles:
        parent = earlier.get(role.parent or role.name)
        if role.parent and role.parent not in known:
            problems.append(
                f"Role `{role.name}` has the unknown `parent` `{role.parent}`. {did_you_mean(role.parent, known)}"
            )
        elif parent and parent.prompt.split() != role.prompt.split() and not role.change.strip():
            problems.append(f"Role `{role.name}` mutates `{parent.name}`, so say in `change` what differs and why.")
    return problems
