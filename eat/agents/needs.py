"""Which model a role gets, and what its agent needs of the machine and of the user."""

import os
from collections.abc import Mapping

from eat.agents.programs import find_program
from eat.agents.registry import AGENTS, agent_of, is_known, uses_model
from eat.gateway.providers import ANTHROPIC, provider_of
from eat.journal.state import RunState
from eat.settings import Settings
from eat.team import Role


def needs_model(settings: Settings) -> bool:
    return any(map(uses_model, settings.team.roles)) if settings.team else not settings.offline


def model_of(role: Role, settings: Settings) -> str:
    """Its own, else the first of the run's that its agent can use, else its agent's default."""
    needs = agent_of(role).needs
    usable = (model for model in settings.models if provider_of(model) in needs.providers)
    return role.model or next(usable, needs.default_model)


def unmet_needs(role: Role, settings: Settings, payment: str | None, environ: Mapping[str, str]) -> list[str]:
    """`payment` is the kind of the run's."""
    if not is_known(role):
        return []
    needs, unmet = agent_of(role).needs, []
    if needs.program and not find_program(needs.program, environ):
        unmet.append(
            f"{role.agent} is not installed: `{needs.program}`, or what runs it, is not on PATH. "
            f"Install it: {needs.install}"
        )
    if needs.own_key:
        unmet += _consent(role, needs.own_key, settings, environ)
    if uses_model(role):
        provider = provider_of(model := model_of(role, settings))
        if provider not in needs.providers:
            able = ", ".join(name for name, agent in AGENTS.items() if provider in agent.needs.providers)
            unmet.append(
                f"Role `{role.name}`: {role.agent} can't use `{model}`. "
                f"Give it a model such as {needs.default_model}, or choose from these agents: {able}."
            )
        elif provider is ANTHROPIC and payment not in (None, "api-key") and not needs.reports_usage:
            unmet.append(
                f"Role `{role.name}`: only Claude Code can pay by {payment}. "
                f"For {role.agent} on `{model}`, pay with ANTHROPIC_API_KEY instead."
            )
    return unmet


def _consent(role: Role, key: str, settings: Settings, environ: Mapping[str, str]) -> list[str]:
    """A role's minutes alone are no limit, since its team can be repeated."""
    unmet, limits = [], settings.limits
    if role.agent not in settings.unmetered:
        unmet.append(
            f"{role.agent} pays its maker directly: no budget can hold it, and it can read {key}. "
            f"To allow that, add --unmetered {role.agent}"
        )
    if not (limits.time_sec or (role.minutes and limits.iterations)):
        unmet.append(f"Only time limits what {role.agent} spends. Give --time, or --iterations and its role `minutes`.")
    if not environ.get(key, "").strip():
        unmet.append(f"No key for {role.agent}: set {key}.")
    return unmet


def choice_needs(role: Role, state: RunState) -> list[str]:
    """What keeps a supervisor's role from running. The run has only the keys of the models that it was given."""
    settings = state.settings
    if ":" in role.agent or role.options:  # Both name files of the user's machine.
        return [f"Role `{role.name}` can't have `options` or a Python class as its agent: only the user gives those."]
    if is_known(role) and agent_of(role).needs.solution:
        return [f"Role `{role.name}` can't be the oracle, which only copies the task's own solution."]
    if unmet := unmet_needs(role, settings, state.machine.payment, os.environ):
        return unmet
    allowed = settings.models if settings.models and settings.uses("model-choice") else [settings.model]
    if uses_model(role) and provider_of(model := model_of(role, settings)) not in map(provider_of, allowed):
        return [f"Role `{role.name}` can't use {role.agent} on `{model}`: the run has {', '.join(allowed)}."]
    return []
