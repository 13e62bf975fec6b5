"""From what the user typed to a task."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from importlib.metadata import requires
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from eat.documents import read_table, tidy_keys
from eat.errors import BadInput
from eat.paths import BUNDLED_TASKS
from eat.tasks.config import clean_glob
from eat.tasks.gym import awaited, catalogue, refuse_requests
from eat.tasks.gym_anything import load_step_task
from eat.tasks.harbor import load_harbor
from eat.tasks.model import Task
from eat.tasks.repository import load_repository
from eat.text import brief, nearest


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED_TASKS.glob("*/task.toml"))


def find_task(name: str, edit: Sequence[str] = (), download: Path | None = None) -> Task:
    """Load a task's folder, or else the bundled or Gym task of that name. `edit` replaces its editable paths.

    A Gym task is only `awaited` until it is found again with its `download`.
    """
    task = _load(name.strip(), download)
    if edit:
        try:
            task.config.editable = [clean_glob(glob.strip().removeprefix(task.source + "/")) for glob in edit]
        except ValueError as error:
            raise BadInput(f"--edit: {error}.") from None
    return task


def as_folder(name: str) -> Path:
    folder = Path(os.path.realpath(os.path.expanduser(name)))
    try:
        (folder / "task.toml").exists()
    except OSError as error:
        raise BadInput(f"{brief(name, 200)} can't be read: {error.strerror}. Name a task or its folder.") from None
    return folder


def _load(name: str, download: Path | None) -> Task:
    folder = as_folder(name)
    if (folder / "task.json").exists() and (folder / "../../env.json").exists():
        return load_step_task(folder.parents[1], folder.name)
    if (folder / "task.toml").exists() and (folder / "eval.sh").exists():
        folder = folder.parent
    elif (folder / "task.toml").exists() and ((folder / "instruction.md").exists() or not (folder / "eat").exists()):
        return load_harbor(folder)
    elif (folder / "task.yaml").is_file() and not (folder / "eat").exists():
        from eat.tasks.fc_eval import load_fc_eval

        return load_fc_eval(folder)
    settings = tidy_keys(read_table(own), own) if (own := folder / "eat/task.toml").is_file() else {}
    if package := str(settings.pop("package", "")):
        if task := _named(package, download, folder, settings):
            return task
        return load_harbor(folder / os.path.expanduser(package), folder, settings)
    if (folder / "eat/task.md").exists() or (folder / "eat/eval.sh").exists():
        return load_repository(folder)
    if task := _named(name, download):
        return task
    if folder.is_dir():
        return load_repository(folder)
    names = bundled_names()
    match = nearest(name, [*names, *catalogue()])
    raise BadInput(
        f"`{name}` is neither a folder, a bundled task ({', '.join(names)}) nor an EAT Gym task "
        f"({', '.join(catalogue())}). "
        + (f"Did you mean `{match}`? " if match else "")
        + f"Try: eat run {match or 'circle_packing'} {'--dry-run' if match in catalogue() else '--offline'}"
    )


def _named(
    name: str, download: Path | None, installed: Path | None = None, settings: dict[str, Any] | None = None
) -> Task | None:
    """A Gym task's name can end in `@revision`."""
    stem, _, revision = name.partition("@")
    stem = re.sub(r"^(eva98/)?eat_gym/", "", stem.lower().replace("-", "_"))
    if stem in bundled_names() and not revision:
        return load_harbor(BUNDLED_TASKS / stem, installed, settings)
    if stem not in catalogue():
        return None
    if download is None:
        return awaited(stem, revision)
    task = load_harbor(download, installed, settings)
    refuse_requests(stem, task, [download, installed or download], settings or {})
    task.revision = download.parent.name
    return task


def missing_modules(task: Task, *, gpu: bool) -> str | None:
    """The message for a task whose extra isn't installed."""
    config = task.config
    missing = [name for name in (*config.requires, *(config.gpu_requires if gpu else ())) if not find_spec(name)]
    if not missing:
        return None
    # The command names the extra's packages and not EAT, which may have come from a folder or a git URL.
    lines = [line.replace('"', "'") for line in requires("evolving-agent-teams") or ()]
    packages = [line.split(";")[0].strip() for line in lines if f"extra == '{config.extra}'" in line]
    command = shlex.join([sys.executable, "-m", "pip", "install", *(packages or missing)])
    extra = f", from EAT's `{config.extra}` extra" if packages else ""
    return f"{task.name} needs {' and '.join(missing)}{extra}. Install with: {command}"
