"""Trying a user's commands in the judge's sandbox, before any file is written."""

import asyncio
import os
import re
import shlex
import signal
from pathlib import Path

from msgspec.structs import replace

from eat.documents import read_table
from eat.errors import BadInput, Problems
from eat.measure import BASH
from eat.run.check import evaluate_start, temporary_judge
from eat.settings import Settings
from eat.tasks.config import TaskConfig
from eat.tasks.model import Carried, Recipe, Task
from eat.text import quoted, some

MARK = "[eat: the {} command]\n"
CLOSED_PIPE = (
    "\nA reader such as `head` closed a pipe early, and a pipeline fails if any part of it does. "
    "Use one that reads to the end, such as: sed -n 1,10p"
)


def draft(folder: Path, config: TaskConfig) -> Task:
    """A task that has no eval yet."""
    recipe = Recipe(image=config.image) if config.image else None
    return Task(folder.name, "", config, source=str(folder), root=str(folder), eval_script=os.devnull, recipe=recipe)


def try_commands(task: Task, settings: Settings, env: str, steps: dict[str, str]) -> str:
    """What the last command printed."""
    steps = {name: command for name, command in steps.items() if command}
    lines = [f"printf %s {shlex.quote(MARK.format(n))}; {shlex.join([*BASH, c])}" for n, c in steps.items()]
    script = "\n".join([f"set +e\n{env}\nset -e", 'cd "$EAT_ROOT"', *lines])
    task = replace(task, config=replace(task.config, build=script))
    with temporary_judge(settings, Problems(), needs_editable=True, task=task) as judge:
        evaluation = asyncio.run(evaluate_start(judge, settings.seed))
    result, output = evaluation.result, evaluation.output
    # Of a long output only the end is kept, and then that is all the last command's.
    name = max(reversed(steps), key=lambda name: output.rfind(MARK.format(name)))
    output = output.rpartition(MARK.format(name))[2]
    if result.outcome == "timeout":
        raise BadInput(f"The {name} command ran past the time limit. Raise it, as with --timeout 1h.")
    if result.outcome == "crashed":
        explained = _explain(name, steps[name], output, Path(task.source), judge.snapshot.carried)
        raise BadInput(explained + CLOSED_PIPE * result.reason.endswith(f" {128 + signal.SIGPIPE}"))
    return output


def _blamed(paths: list[str], error: str, output: str) -> list[str]:
    complaints = "\n".join(line for line in output.splitlines() if re.search(error, line))
    return [path for path in paths if re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w.-])", complaints)]


def _explain(name: str, command: str, output: str, folder: Path, carried: Carried) -> str:
    lines = [f"The {name} command failed, so nothing was written: {command}{quoted(output)}"]
    if mounted := _blamed(carried.mounted, "Read-only file system|resource busy", output):
        lines.append(
            f"Large ignored paths are mounted, and can't be written ({some(mounted)}). Move that away and try again; "
            "then list a folder under `scratch` in eat/task.toml, and it starts empty."
        )
    elif name == "build" and "setup.py" in command:
        pyproject = folder / "pyproject.toml"
        needs = read_table(pyproject).get("build-system", {}).get("requires") if pyproject.is_file() else None
        lines.append(
            "pip downloads a package's build tools for each build, which an eval can't. "
            f"Put them in your environment: pip install -U {shlex.join(needs or ['setuptools'])}"
        )
    elif left := _blamed(carried.left, "No such file", output) or carried.left * (name != "build"):
        lines.append(f"Ignored build output is not carried into the sandbox ({some(left)}). Make it with --build.")
    lines.append(
        "It ran in a sandbox with the programs on your PATH, and without your network, home folder and variables. "
        "--mount PATH and --env NAME let more in."
    )
    return "\n".join(lines)
