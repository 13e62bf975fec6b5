"""From the command line to a run's settings."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eat.documents import convert, read_table
from eat.errors import Problems
from eat.gateway.providers import KEY_VARIABLES
from eat.settings import MECHANISMS, Limits, Price, Settings
from eat.team import Team
from eat.text import did_you_mean

OFFLINE_ITERATIONS = 3


def read_prices(given: list[tuple[str, tuple[float, float, float]]]) -> dict[str, Price]:
    return {model: Price(*rates) for model, rates in given}


def moved_to(before: str | None, ray: str | None) -> str | None:
    """The cluster that a run uses once it has been given `--ray`."""
    address = before if ray is None else ray.strip()
    return None if address == "off" else address


def read_settings(given: dict[str, Any], problems: Problems) -> Settings:
    """`given` holds click's values, by the names of the fields of Settings and Limits."""
    given = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
    limits = Limits(**{name: given.pop(name, None) for name in Limits.__struct_fields__})
    path, size = given.pop("team", None), given.pop("team_size", None)
    settings = Settings(limits=limits, **given)
    settings.prices, settings.labels = read_prices(given.get("prices", [])), dict(settings.labels)
    settings.ray = moved_to(None, settings.ray)
    problems += ["--mount: the path is empty. Is a variable not set?"] * ("" in settings.mounts)
    settings.mounts = [os.path.abspath(os.path.expanduser(mount)) for mount in settings.mounts if mount]
    settings.models = split_names(settings.models)
    settings.off, settings.unmetered = _dashed(settings.off), _dashed(settings.unmetered)
    problems += [f"--off {name}: {did_you_mean(name, MECHANISMS)}" for name in settings.off if name not in MECHANISMS]
    problems += [
        f"--env {name.partition('=')[0]}: give only the name, and export the value."
        for name in settings.env
        if "=" in name
    ]
    settings.env = [name for name in settings.env if "=" not in name]
    for name in sorted(set(KEY_VARIABLES) & set(settings.env)):
        problems.append(f"--env {name}: workers could then spend outside the budget. They get their own token.")
    if path and settings.offline:
        problems.append("--team and --offline each choose the team. Give one of them.")
    elif path:
        with problems.gather():
            settings.team = convert(read_table(Path(path).expanduser()), Team, Path(path).expanduser())
    if settings.ray and settings.team:
        problems += [
            f"Role {role.name} can't hold GPUs with --ray, as workers stay on this machine. "
            "Remove its `gpus`: `eat gpu` reaches the cluster's."
            for role in settings.team.roles
            if role.gpus
        ]
    settings.team_size = size or (len(settings.team.roles) if settings.team else settings.team_size)
    if settings.offline and not (limits.iterations or limits.time_sec or limits.target is not None):
        limits.iterations = OFFLINE_ITERATIONS
    return settings


def split_names(lists: Iterable[str]) -> list[str]:
    """An option that can be repeated also takes names with commas between."""
    return [name.strip() for names in lists for name in names.split(",") if name.strip()]


def _dashed(lists: Iterable[str]) -> list[str]:
    return [name.lower().replace("_", "-") for name in split_names(lists)]
