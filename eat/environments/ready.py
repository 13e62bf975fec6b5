"""Making a task's environment ready on this machine, once."""

import asyncio
import hashlib
import os
import platform
import re
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from eat.environments.cache import Say, SetUpFailed, alone, tell
from eat.environments.hub import download
from eat.environments.image import from_image, has_images, look_inside, restore_images
from eat.environments.references import is_fetched, reference_folder
from eat.environments.script import from_script, from_workspace
from eat.errors import BadInput, CannotGoOn
from eat.files import remove, write_whole
from eat.journal.folder import traces_root
from eat.redact import Redactor
from eat.sandbox.base import Sandbox
from eat.sandbox.environment import Environment
from eat.sandbox.mounts import Mount
from eat.sandbox.output import Log
from eat.tasks.files import cache_root
from eat.tasks.model import Task
from eat.tasks.recipe import digest
from eat.tasks.references import REFS
from eat.text import duration, quoted
from eat.threads import to_end

MANIFEST = "ready.json"
# A task's own limit assumes Harbor's builders, and a base image that a set-up on a bare machine must do without.
LEAST_LIMIT_SEC = 2 * 3600


def builds_image(task: Task, sandbox: Sandbox) -> bool:
    return bool(task.recipe and task.recipe.has_image and sandbox.images)


def environment_folder(task: Task, sandbox: Sandbox) -> Path | None:
    if task.recipe is None:
        return None
    recipe = msgspec.structs.replace(task.recipe, folder="", timeout_sec=0)
    kind = task.stateful if builds_image(task, sandbox) else task.config.clean_room
    machine = [sandbox.name, platform.machine(), str(cache_root())]
    key = msgspec.json.encode([recipe, task.root, kind, *machine, *task.config.hidden])
    name = re.sub(r"[^A-Za-z0-9_]+", "-", task.name)[:40]
    return cache_root() / "environments" / f"{name}-{hashlib.sha256(key).hexdigest()[:24]}"


def is_ready(task: Task, sandbox: Sandbox) -> bool:
    """Whether `make_ready` has nothing to download or build."""
    folder = environment_folder(task, sandbox)
    if (environment := whole_environment(folder, sandbox) if folder else Environment()) is None:
        return False
    own = {mount.target for mount in environment.mounts}
    return bool(environment.image) or all(is_fetched(r) or f"{REFS}/{r.name}" in own for r in task.references)


async def make_ready(
    task: Task,
    sandbox: Sandbox,
    say: Say = tell,
    *,
    env: Sequence[str] = (),
    mounts: Sequence[str] = (),
    redact: Redactor | None = None,
) -> Environment:
    """`env` and `mounts` are the variables and paths that the user opened. Raises CannotGoOn if set-up fails."""
    environment = Environment()
    if folder := environment_folder(task, sandbox):
        # What is ready needs no lock, which in another user's cache can't be had.
        if (found := whole_environment(folder, sandbox)) is None:
            async with alone(folder, say):
                if (found := whole_environment(folder, sandbox)) is None:
                    found = await _make(task, sandbox, folder, _read(folder), say, env, mounts, redact or Redactor())
        environment = found
    await _add_references(task, environment, sandbox, say)
    # The folder that EAT was started in can lie in one that sandboxes show, as /usr/src/app does.
    keys = (path for path in Path.cwd().glob(".env*") if path.is_file() and not path.is_relative_to(task.source))
    environment.private = [*map(str, (cache_root(), traces_root(), *keys))]
    return environment


async def _make(
    task: Task,
    sandbox: Sandbox,
    folder: Path,
    found: Environment | None,
    say: Say,
    env: Sequence[str],
    mounts: Sequence[str],
    redact: Redactor,
) -> Environment:
    """It is made where it will stay, since a venv holds its own path. Only the manifest marks it as ready."""
    assert task.recipe is not None
    package, began = await _package(task, say), time.monotonic()
    images = sandbox.images if builds_image(task, sandbox) else None
    limit_sec, log_path = max(task.recipe.timeout_sec, LEAST_LIMIT_SEC), Path(f"{folder}.log")
    how = ", with Docker" if images else ", with its setup.sh" * task.recipe.setup
    say(f"Setting up {task.name} once{how}. The log is {log_path}")
    log_path.unlink(missing_ok=True)
    with Log(log_path, redact) as log:
        try:
            async with asyncio.timeout(limit_sec):
                if found and images:
                    await restore_images(task, package, found, images, log)
                    return found
                await to_end(remove, folder)
                folder.mkdir()
                if images:
                    environment = await from_image(task, package, folder, images, log)
                elif not task.recipe.setup:
                    environment = await to_end(from_workspace, task, package, folder)
                else:
                    values = {name: os.environ[name] for name in env if name in os.environ}
                    environment = await from_script(task, package, folder, sandbox, log, values, mounts)
        except (SetUpFailed, TimeoutError) as error:
            if not found:
                await to_end(remove, folder)
            why = str(error) or f"It took more than {duration(limit_sec)}"
            other = " With --sandbox bwrap, setup.sh runs here instead." if images and task.recipe.setup else ""
            raise CannotGoOn(
                f"The set-up of {task.name} failed. {why}:{quoted(log.recent)}\n"
                f"The whole log is {log_path}. Nothing is kept, and the same command tries again.{other}"
            ) from None
    environment.folder = str(folder)
    write_whole(folder / MANIFEST, msgspec.json.encode(environment))
    say(f"Set up in {duration(time.monotonic() - began)}.")
    return environment


async def _package(task: Task, say: Say) -> Path:
    """The task's files, as they were when it was loaded."""
    assert task.recipe is not None
    package = Path(task.recipe.folder)
    if task.revision and not package.exists():
        package = await download(task.gym, task.revision, say)
    if task.recipe.digest and await asyncio.to_thread(digest, package, task.recipe) != task.recipe.digest:
        raise BadInput(f"The environment of {task.name} must be made again, and {package} has changed. Put it back.")
    return package


async def _add_references(task: Task, environment: Environment, sandbox: Sandbox, say: Say) -> None:
    """Those that set-up cloned itself stay, with whatever it built in them."""
    present = [m._replace(mode="hide") for m in environment.mounts if m.target.startswith(f"{REFS}/")]
    if environment.image and (task.references or task.config.clean_room):
        present = await look_inside(task, environment, sandbox)
    listed = {f"{REFS}/{reference.name}": reference for reference in task.references}
    environment.covers = [cover for cover in present if cover.target not in listed] if task.config.clean_room else []
    for target in sorted(listed.keys() - {cover.target for cover in present}):
        environment.mounts.append(Mount(str(await reference_folder(listed[target], say)), target))


def whole_environment(folder: Path, sandbox: Sandbox) -> Environment | None:
    """None unless its set-up has ended and the engine still has its images."""
    environment = _read(folder)
    return environment if environment and has_images(environment, sandbox.images) else None


def _read(folder: Path) -> Environment | None:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Environment)
    except (OSError, msgspec.DecodeError):
        return None
