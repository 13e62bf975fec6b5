"""The options of Python agents and step environments, which reach a command as one `Options`."""

import json
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from eat.cli import completion, values
from eat.cli.options import option, options

NO_SAVEVM = (
    "it restores a virtual machine's memory, and EAT runs environments in sandboxes, which have none. "
    "Use --use-cache, which restores their files."
)


def argument(text: str) -> tuple[str, Any]:
    """A value that reads as JSON is a number, a truth value or a list. Any other is text."""
    key, value = values.pair(text)
    try:
        spelled = {"True": "true", "False": "false"}.get(value, value)
        return key, json.loads(spelled, parse_constant=str, parse_float=values.score)
    except (ValueError, RecursionError):
        return key, value


def _up_to(most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 <= (value := values.score(text)) <= most:
            raise ValueError(f"`{text}` must be from 0 to {most:g}.")
        return value

    return number


def _refuse_savevm(_: click.Context, __: click.Parameter, given: bool) -> None:
    if given:
        raise click.BadParameter(NO_SAVEVM)


def _writable(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    """Checked now, since it is written only when a trial has ended."""
    if path is None:
        return None
    nearest = whole = os.path.abspath(os.path.expanduser(path))
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if os.path.isdir(nearest) == (nearest == whole) or not os.access(nearest, os.W_OK):
        raise click.BadParameter(f"no file can be written at {whole}. Give another path.")
    return whole


_OPTIONS = options(
    option("--agent-arg", "args", type=argument, multiple=True, metavar="K=V", help="For the agent's constructor."),
    option("--steps", type=click.IntRange(1, 1 << 31), metavar="N", help="The most turns that a Python agent gets."),
    option("--temperature", type=_up_to(2), metavar="T", help="Of a Python agent's model."),
    option("--disable-thinking", is_flag=True, help="Ask a Python agent's model not to think first."),
    option("--fast-io", is_flag=True, help="On a screen: no pauses around input, and screenshots in memory."),
    option("--use-cache", is_flag=True, help="Start a step environment from a snapshot of its files."),
    option(
        "--cache-level",
        type=click.Choice(["pre_start", "post_start", "post_task"], case_sensitive=False),
        help="How much set-up the snapshot holds. [pre_start]",
    ),
    option("--use-savevm", is_flag=True, callback=_refuse_savevm, expose_value=False, hidden=True),
    option("--post-reset-observation-delay", type=_up_to(3600), metavar="SEC", help="Before the first screenshot."),
    option("--post-step-observation-delay", type=_up_to(3600), metavar="SEC", help="Before each later screenshot."),
    option(
        "--timing-jsonl",
        callback=_writable,
        metavar="FILE",
        shell_complete=completion.files,
        help="Append each step's timings to this file.",
    ),
)


def agent_options(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def with_options(**given: Any) -> Any:
        from eat.options import Options  # `eat --help` does without msgspec.

        own = {name: given.pop(name) for name in Options.__struct_fields__ if name not in ("seed", "model_kwargs")}
        if own["cache_level"] and not own["use_cache"]:
            raise click.UsageError("--cache-level does nothing without --use-cache. Add that.")
        own["args"] = dict(own["args"])
        return command(**given, options=Options(**{name: value for name, value in own.items() if value is not None}))

    return _OPTIONS(with_options)
