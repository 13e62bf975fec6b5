"""The start of a task that has a set-up: the workspace as that left it."""

import os
import shutil
from pathlib import Path

from msgspec.structs import replace

from eat.environments.built import PIECE_BYTES
from eat.sandbox.environment import Environment
from eat.tasks.model import Carried, Task, matcher
from eat.text import some
from eat.workspace.survey import Survey, survey


def survey_start(task: Task, environment: Environment, traces: Path, scratch: Path) -> tuple[Task, Survey]:
    """The task with its `source` where the files are. A repository installed from it gives the editable ones."""
    assert task.recipe is not None
    start = Path(environment.start)
    files = dict.fromkeys(environment.files, start)
    if task.installed:
        shipped = Path(task.recipe.folder, "environment/workspace")
        files = {p: at for p, at in files.items() if not (task.is_editable(p) and os.path.lexists(shipped / p))}
        files |= {p: Path(task.source) for p in survey(task, traces).files if task.is_editable(p)}
        copy_files(files, start := scratch)
    # An empty folder is there to be filled, so a candidate may put files in it.
    built = [path for path in environment.built if _has_files(Path(environment.start, path))]
    visible, hidden = ([path for path in files if task.is_hidden(path) == wanted] for wanted in (False, True))
    return replace(task, source=str(start)), Survey(visible, hidden, Carried(mounted=built))


def stranded_artifacts(task: Task, environment: Environment) -> list[str]:
    """The problem of a task none of whose artifacts a commit could hold."""
    paths = [path.removeprefix(task.root + "/") for path in task.package.kept_artifacts]
    rules = Path(environment.start, ".gitignore")
    ignored = matcher(rules.read_text(errors="replace").splitlines() if rules.is_file() else [])

    def is_stranded(path: str) -> bool:
        built = (Path(environment.start, each) for each in environment.built if f"{path}/".startswith(f"{each}/"))
        return any(map(_has_files, built)) or (not path.startswith("/") and ignored.match_file(path))

    if not (paths and all(map(is_stranded, paths))):
        return []
    return [
        f"The result of {task.name} is {some(paths)}, which git ignores or which is compiled or over "
        f"{PIECE_BYTES >> 20} MB, and a run carries only source files to the verifier. Such a task is for "
        "`eat benchmark`. If the verifier builds it, name the sources with --edit."
    ]


def copy_files(sources: dict[str, Path], folder: Path) -> None:
    """Each path, from the folder that `sources` gives for it."""
    for path, source in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / path, folder / path, follow_symlinks=False)


def _has_files(path: Path) -> bool:
    return not path.is_dir() or any(files for _, _, files in os.walk(path))
