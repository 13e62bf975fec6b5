"""A packaged task as a git repository of the user's own."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import tomli_w

from eat.environments.copies import copy_workspace
from eat.environments.start import copy_files
from eat.errors import BadInput
from eat.sandbox.environment import Environment
from eat.tasks.model import Task
from eat.workspace.git import IDENTITY, NO_CONFIG, git

SETTINGS = """\
# This repository holds the start of a packaged task. Its editable files and eat/task.md are read from here; the eval,
# the environment and every other file come from the package.
"""
EVAL = """\
#!/usr/bin/env bash
# Scores this repository with the task's own verifier. Options are those of `eat eval`, such as --gpus 0.
PATH=$PATH:{programs}
exec eat eval "$(dirname "$0")/.." --score ${{EAT_GPUS:+--gpus "$EAT_GPUS"}} "$@"
"""


def require_room(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise BadInput(f"{folder} exists and is not an empty folder. Name another, or run that one: eat run {folder}")


def install(task: Task, environment: Environment, folder: Path) -> None:
    assert task.tests is not None
    package = Path(task.tests).parent
    folder.mkdir(parents=True, exist_ok=True)
    if environment.start:
        copy_files(dict.fromkeys(environment.files, Path(environment.start)), folder)
    else:
        copy_workspace(package, folder)
    name = f"{task.gym}@{task.revision}" if task.revision else str(package)
    (own := folder / "eat").mkdir(exist_ok=True)
    (own / "task.md").write_text(task.instruction)
    (own / "task.toml").write_text(SETTINGS + tomli_w.dumps({"package": name}))
    # The task's own eval.sh would look for its environment here, find none, and print a score of 0.
    (own / "eval.sh").unlink(missing_ok=True)
    (own / "eval.sh").write_text(EVAL.format(programs=shlex.quote(os.path.dirname(sys.executable))))
    if not (own / "env.sh").exists():
        (own / "env.sh").write_text("# No run reads this file. The task's environment is in EAT's cache.\n")
    shutil.copymode(own, own / "eval.sh")
    who = {f"GIT_{role}_{key.upper()}": IDENTITY[key] for role in ("AUTHOR", "COMMITTER") for key in IDENTITY}
    for command in (("init", "-q", "-b", "main"), ("add", "-A"), ("commit", "-qm", f"Start of {task.name}")):
        git(*command, cwd=folder, env=NO_CONFIG | who)
