"""Which models a run uses, and whether this machine can pay for them and run their agents."""

from collections.abc import Mapping

from eat.agents.needs import unmet_needs
from eat.agents.registry import AGENTS, is_unmetered
from eat.claude.program import bundled_program
from eat.errors import BadInput, Problems
from eat.gateway.payment import GUARANTEES, NO_KEY, Payment, find_payment
from eat.gateway.prices import Prices
from eat.gateway.providers import ANTHROPIC, KEY_VARIABLES, PROVIDERS, Provider, provider_of
from eat.redact import SHORTEST_SECRET
from eat.run.money import called_models
from eat.settings import Settings
from eat.team import Role
from eat.text import did_you_mean

NO_BUDGET = "No budget: say how many dollars the run may spend, such as --budget 20."
NO_REVIEW = "A great jump is promoted without a review of its diff, since that takes a Claude model and its key."


def fund(settings: Settings, environ: Mapping[str, str], problems: Problems) -> tuple[Payment | None, Prices]:
    """Adds every unmet need to `problems`. A team of commands may use any model if it is given a budget."""
    models, has_budget, payment = _models(settings), settings.limits.budget_usd is not None, None
    if models or (has_budget and not settings.offline):
        with problems.gather():
            payment = _pay_for(models, settings, environ)
        problems += [] if has_budget else [NO_BUDGET]
    prices = Prices(settings.prices, payment)
    for model in models:
        with problems.gather():
            prices.of(model)
    if models:
        with problems.gather():
            bundled_program()
    if models and not settings.team and provider_of(model := settings.supervising_model) is not ANTHROPIC:
        problems.append(f"The supervisor is Claude Code, which can't use `{model}`. Give --supervisor-model sonnet.")
    unmetered = [name for name, agent in AGENTS.items() if agent.needs.own_key]
    may_be_chosen = [Role(name, agent=name) for name in settings.unmetered if name in unmetered]
    for role in settings.team.roles if settings.team else may_be_chosen:
        problems += unmet_needs(role, settings, payment.kind if payment else None, environ)
    problems += [
        f"--unmetered {name}: {did_you_mean(name, unmetered)}" for name in settings.unmetered if name not in unmetered
    ]
    return payment, prices


def has_hard_budget(settings: Settings, payment: Payment | None) -> bool:
    return (payment is None or payment.hard_budget) and not settings.unmetered


def can_review(settings: Settings, payment: Payment | None) -> bool:
    return payment is not None and payment.covers(ANTHROPIC) and provider_of(settings.supervising_model) is ANTHROPIC


def guarantees(settings: Settings, payment: Payment | None) -> list[str]:
    """What the user is promised about money."""
    said = [f"What {name} spends is neither counted nor held to a budget." for name in settings.unmetered]
    if payment:
        said.append(("For the other agents: " if said else "") + GUARANTEES[payment.kind])
        said += (
            [NO_REVIEW] if _models(settings) and settings.uses("review") and not can_review(settings, payment) else []
        )
    return said


def _models(settings: Settings) -> list[str]:
    """Those that the run needs a price and a key for."""
    used, roles = called_models(settings), settings.team.roles if settings.team else []
    named = [*settings.models, settings.supervisor_model, *(role.model for role in roles if not is_unmetered(role))]
    return list(dict.fromkeys([*used, *filter(None, named)])) if used else []


def _pay_for(models: list[str], settings: Settings, environ: Mapping[str, str]) -> Payment | None:
    """A key that the run has no use for is left alone, so that no worker can send the user's code to its service."""
    needed = {provider_of(model): model for model in reversed(models)}
    for_review = [ANTHROPIC] if settings.uses("review") else []
    payment = find_payment(environ, [p for p in PROVIDERS if not models or p in (*needed, *for_review)])
    problems = [_no_key(p, needed[p]) for p in PROVIDERS if p in needed and not (payment and payment.covers(p))]
    keys = [key for name in KEY_VARIABLES if len(key := environ.get(name, "").strip()) >= SHORTEST_SECRET]
    problems += [
        f"--env {name}: it holds a model's key, with which workers could spend outside the budget. Leave it out."
        for name in settings.env
        if name not in KEY_VARIABLES and any(key in environ.get(name, "") for key in keys)
    ]
    if problems:
        raise BadInput(*problems)
    return payment


def _no_key(provider: Provider, model: str) -> str:
    if provider is ANTHROPIC:
        return NO_KEY
    return (
        f"No key for `{model}`: set {provider.key_variable}. "
        f"For a server of your own set {provider.url_variable} too, and any word as its key if it asks for none."
    )
