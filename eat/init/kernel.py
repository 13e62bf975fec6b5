"""The task of making one torch function faster, judged by `eat.kernels` against the function as it is today."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from eat.documents import read_text
from eat.errors import BadInput
from eat.init.files import TOLERANCES, parse_input, render, render_config
from eat.tasks.config import TaskConfig

EXAMPLE_INPUTS = ("x=512x4096", "weight=4096")


def kernel_files(
    folder: Path, config: TaskConfig, entry: str | None, shapes: Sequence[str], goal: str
) -> dict[str, str]:
    """Where there is no kernel yet, they include an example."""
    path, _, function = (entry or "kernel.py:run").strip().rpartition(":")
    path = os.path.relpath(folder / path, folder)
    if not (function.isidentifier() and path.endswith(".py")) or path.split("/")[0] in ("..", "eat"):
        raise BadInput(f"--entry {entry}: give a Python file in {folder} and its function, such as kernel.py:run.")
    files = {}
    if not (folder / path).exists():
        if entry or shapes:
            raise BadInput(f"{folder / path} doesn't exist. Name your kernel with --entry FILE:FUNCTION.")
        files[path], shapes = render("kernel.py", function=function), EXAMPLE_INPUTS
    elif not shapes:
        raise BadInput(
            f"Describe each argument of `{function}`, in order, such as: --input x=512x4096:bfloat16 --input w=4096"
        )
    inputs = [parse_input(shape) for shape in shapes]
    if len({each.name for each in inputs}) < len(inputs):
        raise BadInput("Two of the --input options have the same name. Give each its own.")
    values = {"entry": f"{path}:{function}", "path": path, "function": function, "inputs": inputs}
    config = replace(config, editable=config.editable or [path], requires=["torch"], extra="kernels", keeps_cache=True)
    return files | {
        "eat/task.md": render("kernel_task.md", name=folder.name, goal=goal, **values),
        "eat/eval.sh": render("kernel_eval.sh"),
        "eat/eval.py": render("kernel_eval.py", tolerance=max(TOLERANCES[each.dtype] for each in inputs), **values),
        "eat/reference.py": files.get(path) or read_text(folder / path),
        "eat/task.toml": render_config(config),
    }
