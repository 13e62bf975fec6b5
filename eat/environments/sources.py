"""Other people's code in a clean room's environment, for an audit to compare with."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from eat.environments.image import look_inside
from eat.environments.ready import environment_folder, whole_environment
from eat.sandbox.base import Sandbox
from eat.tasks.model import Task
from eat.tasks.references import REFS, Reference
from eat.workspace.surroundings import package_patterns


class Inside(NamedTuple):
    forbidden: dict[str, list[Path]]
    """By name: the Python packages that were asked for, and what set-up cloned that is no listed reference."""
    references: dict[str, Path]
    """The listed ones that set-up cloned."""


async def sources_inside(task: Task, packages: Sequence[str], sandbox: Sandbox, scratch: Path) -> Inside:
    """It sets nothing up."""
    folder = environment_folder(task, sandbox)
    environment = whole_environment(folder, sandbox) if folder else None
    if environment is None:
        return Inside({}, {})
    asked = replace(task, forbidden=[*map(Reference, packages)])
    if environment.image and sandbox.images:
        inside = [m.target for m in await look_inside(asked, environment, sandbox) if m.hides_folder]
        places = {target: scratch / target.lstrip("/") for target in inside}
        for target in places:
            places[target].mkdir(parents=True, exist_ok=True)
            await sandbox.images.extract(environment.image, target, places[target])
    else:
        places = {m.target: Path(m.source) for m in environment.mounts if m.target.startswith(f"{REFS}/")}
        for parent, folders, _ in os.walk(environment.folder):
            if parent.endswith("-packages"):
                folders.clear()
                places |= {str(path): path for name in package_patterns(asked) for path in Path(parent).glob(name)}
    found: dict[str, list[Path]] = {}
    names = {name.replace("-", "_"): name for name in packages}
    listed = {f"{REFS}/{reference.name}": reference.name for reference in task.references}
    for target in sorted(places.keys() - listed.keys()):
        found.setdefault(names.get(places[target].stem, places[target].name), []).append(places[target])
    return Inside(found, {name: places[target] for target, name in listed.items() if target in places})
