"""The catalogue of EAT Gym tasks: what is known of each before it is downloaded."""

from collections.abc import Container, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from eat.documents import convert, read_table
from eat.errors import BadInput
from eat.paths import BUNDLED_TASKS
from eat.tasks.config import TaskConfig
from eat.tasks.model import Task

DATASET = "eva98/eat-gym"


class Entry(msgspec.Struct, forbid_unknown_fields=True):
    description: str
    hardware: str
    reward: str
    result: str
    portable: str
    gpus: int = 0
    baselines: list[str] = []
    """Python packages that a clean room's eval needs, so they can't be hidden. The audit compares with them."""
    eat: dict[str, Any] = {}


@cache
def catalogue() -> dict[str, Entry]:
    return convert(read_table(BUNDLED_TASKS / "gym.toml"), dict[str, Entry])


def awaited(name: str, revision: str) -> Task:
    """Enough of the task to check a machine for it."""
    entry = catalogue()[name]
    config = convert(entry.eat, TaskConfig)
    return Task(name, entry.description, config, "", "/app", "", gpus=entry.gpus, gym=name, revision=revision)


def refuse_requests(name: str, task: Task, homes: Sequence[Path], granted: Container[str]) -> None:
    """The user has not read a download, so only the catalogue and their own `granted` keys may open this machine."""
    known = awaited(name, "").config.jobs
    asked = [] if "jobs" in granted or task.config.jobs == known else ["`jobs`"]
    paths = [Path(each.path) for each in task.references if each.path and "references" not in granted]
    asked += [f"the reference {path}" for path in paths if not any(map(path.is_relative_to, homes))]
    if asked:
        raise BadInput(
            f"The download of {name} asks for variables or files of this machine, with {' and '.join(asked)}. "
            "If you mean to give them, read its task.toml, copy its folder out of the cache, and run the copy."
        )
