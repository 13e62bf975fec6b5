"""Tasks that are done, as against those that are improved on."""

from msgspec.structs import replace

from eat.tasks.editable import editable_globs
from eat.tasks.model import Task


def is_pass_or_fail(task: Task) -> bool:
    """No files are its result, so it is verified only once, when its one agent has ended."""
    return task.stateful or task.screen is not None


def as_harbor_runs(task: Task) -> Task | None:
    """The task with its container's state for a result, if only its `artifacts` say that files are.

    A commit leaves out ignored and compiled files, a repository's history, and all that lies outside the artifacts.
    """
    declared = editable_globs(task.package.kept_artifacts, task.root)
    plain = task.recipe and task.recipe.has_image and not (task.recipe.setup or task.installed or task.config.hidden)
    if not (plain and declared and task.config.editable == declared):
        return None
    return replace(task, config=replace(task.config, editable=[]))
