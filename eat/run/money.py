"""How a budget is spread over iterations, and when it is as good as gone."""

from eat.agents.needs import model_of
from eat.agents.registry import uses_model
from eat.gateway.prices import Prices
from eat.journal.events import Usage
from eat.journal.state import RunState
from eat.settings import Settings
from eat.supervisor.briefing import TYPICAL_CALL
from eat.team import Role
from eat.text import dollars

OPENING = Usage(cache_write=30_000, output=2000)
"""What an agent must be able to pay to read its prompt and do one thing."""
USEFUL_CALLS, USUAL_CALLS = 20, 100


def called_models(settings: Settings) -> list[str]:
    """One for each agent that any iteration must pay."""
    if settings.team:
        return [model_of(role, settings) for role in settings.team.roles if uses_model(role)]
    return [] if settings.offline else [settings.model, settings.supervising_model]


def floor_usd(settings: Settings, prices: Prices) -> float:
    """With less than this, another iteration can't do anything."""
    return sum(prices.of(model).cost(OPENING) for model in called_models(settings))


def suggested_usd(state: RunState, prices: Prices, iterations_ahead: int) -> float:
    """The next iteration's even share. A rest that is too small for another iteration goes with it."""
    limits, left = state.limits, max(state.unallocated_usd, 0)
    floor = floor_usd(state.settings, prices)
    if limits.iterations:
        share = max(left / max(limits.iterations - len(state.iterations), 1), 2 * floor)
    else:
        one_worker = USUAL_CALLS * prices.of(state.settings.model).cost(TYPICAL_CALL) if floor else 0
        share = max((limits.budget_usd or 0) / iterations_ahead, one_worker)
    return left if left - share < max(share / 4, floor) else share


def small_budget_warning(settings: Settings, roles: list[Role], prices: Prices) -> str | None:
    """`roles` are the paying roles of a fixed team, or none where a supervisor chooses them."""
    budget = settings.limits.budget_usd or 0
    models = [model_of(role, settings) for role in roles] or [settings.model] * settings.team_size
    useful = [prices.of(model).cost(OPENING) + USEFUL_CALLS * prices.of(model).cost(TYPICAL_CALL) for model in models]
    if budget < sum(useful):
        return (
            f"Warning: a budget of {dollars(budget)} is too small for a team of {len(models)}, which needs about "
            f"{dollars(sum(useful))} for {USEFUL_CALLS} calls each. Raise --budget, or use fewer roles."
        )
    if (asked := sum(role.budget_usd or 0 for role in roles)) > budget:
        return (
            f"Warning: a budget of {dollars(budget)} is too small for roles that ask {dollars(asked)}. Each gets less."
        )
    return None
