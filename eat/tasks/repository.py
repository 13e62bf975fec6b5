"""A user's own repository as a task."""

import shlex
from pathlib import Path

from eat.documents import convert, read_instruction, read_table
from eat.errors import BadInput
from eat.files import walk
from eat.tasks.config import TaskConfig
from eat.tasks.model import HOOKS, Recipe, Task
from eat.tasks.references import distinct, read_listed

REQUIRED = {
    "task.md": "It tells the agents what to improve, and the rules.",
    "eval.sh": "It measures the program and prints a line such as `SCORE: 1.5`.",
}


def load_repository(folder: Path) -> Task:
    files = folder / "eat"
    if missing := [
        f"{files / name} is missing. {why}" for name, why in REQUIRED.items() if not (files / name).is_file()
    ]:
        init = f"Write the task's files with: eat init {shlex.quote(str(folder))}"
        raise BadInput(*missing, *[init] * (not (files / "eval.sh").exists()))
    settings = files / "task.toml"
    config = convert(read_table(settings), TaskConfig, settings) if settings.exists() else TaskConfig()
    forbidden = read_listed(config.forbidden, folder, names_allowed=True)
    inside = (Path(each.path) for each in forbidden if each.path and Path(each.path).is_relative_to(folder))
    config.hidden += [f"/{path.relative_to(folder)}" for path in inside]
    task = Task(
        name=folder.name,
        instruction=read_instruction(files / "task.md"),
        config=config,
        source=str(folder),
        root=str(folder),
        eval_script="eat/eval.sh",
        env_script="eat/env.sh" if (files / "env.sh").is_file() else None,
        hooks=[hook for hook in HOOKS if (files / f"{hook}.sh").is_file()],
        references=distinct(read_listed(config.references, folder, names_allowed=False)),
        forbidden=forbidden,
        recipe=Recipe(image=config.image) if config.image else None,
    )
    for path in (Path(each.path).resolve() for each in task.references if each.path):
        if private := _private_in(path, task):
            raise BadInput(
                f"The reference {path} holds {private}, which agents may not read. Name a folder without it."
            )
    return task


def _private_in(reference: Path, task: Task) -> Path | None:
    """A reference is shown whole."""
    folder = Path(task.source)
    if folder.is_relative_to(reference):
        return folder
    if not reference.is_relative_to(folder):
        return None
    inside = str(reference.relative_to(folder))
    paths = (path for path, _ in walk(folder, inside)) if reference.is_dir() else [inside]
    return next((folder / path for path in paths if task.is_hidden(path)), None)
