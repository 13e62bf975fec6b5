"""The catalogue of EAT Gym tasks: what is known of each before it is downloaded."""

from functools import cache
from typing import Any

import msgspec

from eat.documents import convert, read_table
from eat.paths import BUNDLED_TASKS
from eat.tasks.model import Task, TaskConfig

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
