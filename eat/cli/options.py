"""Options that several commands share, and handing a command over to the module that does its work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from eat.cli import completion, values
from eat.errors import BadInput, CannotGoOn
from eat.text import plain

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
option = click.option
COUNT = click.IntRange(min=1)


def options(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def paths(*names: str, help: str, metavar: str = "PATH", multiple: bool = True) -> Decorator:
    return option(*names, multiple=multiple, metavar=metavar, shell_complete=completion.files, help=help)


def call(name: str, given: dict[str, Any]) -> None:
    """Import and run `module.function` of this package, and exit with its status."""
    module, function = name.split(".")
    try:
        with _as_bad_input():
            status = getattr(import_module(f"eat.cli.{module}"), function)(**given)
    except BrokenPipeError:
        raise  # The reader has left, as `head` does, and click ends quietly.
    except (BadInput, CannotGoOn, OSError) as error:
        for problem in error.problems if isinstance(error, BadInput) else [str(error)]:
            click.echo(f"eat: {plain(problem)}", err=True)
        status = 2 if isinstance(error, BadInput) else 1
    sys.exit(status or 0)


@contextmanager
def _as_bad_input() -> Iterator[None]:
    """What Python itself refuses of a path or a text, wherever a command first uses it."""
    try:
        yield
    except UnicodeEncodeError as error:
        text = error.object[max(error.start - 40, 0) : error.end + 40]
        raise BadInput(f"{text!a} is not UTF-8 text. Type it again, or rename the file.") from None
    except RuntimeError as error:
        if "home directory" not in str(error):
            raise
        raise BadInput("A path begins with ~ and the name of no user. For your own home, write ~/") from None


run_name = click.argument("run", required=False, shell_complete=completion.runs)
as_json = option("--json", "as_json", is_flag=True, help="Print JSON.")
gpus = option("--gpus", metavar="LIST", help="GPUs to use, such as 0-3 or 0,2. Without it, CPU cores.")
sandbox = option(
    "--sandbox",
    type=click.Choice(["auto", "bwrap", "docker", "host"], case_sensitive=False),
    default="auto",
    help="`auto` is Docker for a task with an image, if it works, and else bwrap. `host` gives up isolation.",
)
detach = option("--detach", is_flag=True, help="Go on in the background.")
ray = option("--ray", metavar="ADDRESS", help="Send jobs to this Ray cluster: HOST:PORT, auto, or off.")
prices = option(
    "--price", "prices", type=values.price, multiple=True, metavar="MODEL=IN,OUT", help="Dollars per million tokens."
)
limits = options(
    option("--budget", "budget_usd", type=values.usd, metavar="USD", help="The most that the run may spend."),
    option("--iterations", type=COUNT, metavar="N", help="Stop after this many teams."),
    option("--time", "time_sec", type=values.seconds, metavar="6h", help="Stop after this long."),
    option("--target", type=values.score, metavar="SCORE", help="Stop when the champion reaches this."),
)
labels = option("--label", "labels", type=values.pair, multiple=True, metavar="K=V", help="Stored with the run.")
workers = options(
    option(
        "--allow-host", "allow_hosts", type=values.host, multiple=True, metavar="HOST", help="Let workers reach it."
    ),
    labels,
    prices,
    option(
        "--unmetered", multiple=True, metavar="AGENT", help="Let this agent spend outside the budget. Needs --time."
    ),
)
openings = options(
    paths("--mount", "mounts", help="Show this path, read-only, in sandboxes."),
    option("--env", multiple=True, metavar="NAME", help="Pass this variable to set-up, workers and evals."),
)
machine = options(
    gpus,
    paths("--edit", metavar="GLOB", help="Paths that agents may change."),
    openings,
    option(
        "--memory", "memory_mb", type=click.IntRange(16, 1 << 30), metavar="MB", help="Of each sandbox. [half of all]"
    ),
    sandbox,
)
environment = options(
    machine, option("--seed", type=int, default=0, metavar="N", help="Of the evals' seeds and the tuners.")
)
