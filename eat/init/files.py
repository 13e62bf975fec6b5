"""The files that `eat init` writes."""

import os
import re
import shlex
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import msgspec
import tomli_w

from eat.errors import BadInput
from eat.tasks.config import TaskConfig

DTYPES = ("float32", "bfloat16", "float16", "float64")
# A few roundings of the least precise input.
TOLERANCES = {"bfloat16": 1e-2, "float16": 2e-3, "float32": 1e-5, "float64": 1e-12}


class Input(NamedTuple):
    name: str
    shape: list[int]
    dtype: str


def parse_input(text: str) -> Input:
    size = "[1-9][0-9]{0,9}"
    match = re.fullmatch(rf"(\w+)\s*=\s*({size}(?:\s*[xX]\s*{size})*)(?:\s*:\s*({'|'.join(DTYPES)}))?", text.strip())
    if not match:
        raise BadInput(
            f"--input {text}: give a name, a shape and, unless it is float32, one of {', '.join(DTYPES[1:])}, "
            "such as x=512x4096:bfloat16. Other inputs can be added in eat/eval.py afterwards."
        )
    return Input(match[1], [int(size) for size in re.findall("[0-9]+", match[2])], match[3] or DTYPES[0])


def render(name: str, /, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"shell": shlex.quote, "python": repr}
    return templates.get_template(f"{name}.jinja").render(values)


def render_config(config: TaskConfig) -> str:
    header = "# Every key is described in EAT's docs/own-task.md.\n"
    # An empty table at the end would swallow the keys that a user appends.
    table = {key: value for key, value in msgspec.to_builtins(config).items() if value != {}}
    return header + tomli_w.dumps({"direction": config.direction, **table})


def write(folder: Path, files: dict[str, str]) -> list[str]:
    """A file that is in the way is moved aside, never lost. Returns a line about each."""
    report = []
    # First, so that text that can't be saved leaves no half of a task behind.
    contents = {name: text.encode() for name, text in files.items()}
    for name, data in contents.items():
        path, aside = folder / name, ""
        path.parent.mkdir(exist_ok=True)
        if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == data):
            backups = (path.with_name(f"{path.name}.old{n or ''}") for n in count())
            backup = path.rename(next(backup for backup in backups if not os.path.lexists(backup)))
            aside = f" (yours is now {backup.name})"
        path.write_bytes(data)
        report.append(name + aside)
    return report
