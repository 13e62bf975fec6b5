"""Following a run, steering it and taking its results."""

from typing import Any

import click

from eat.cli import completion
from eat.cli.options import COUNT, as_json, call, gpus, option, paths, ray, run_name


@click.command()
@run_name
@as_json
def status(**given: Any) -> None:
    """Show a run's state, spend and best score."""
    call("status.status", given)


@click.command()
@run_name
def pause(**given: Any) -> None:
    """Halt a run. On resuming, its roles go on from their trees."""
    call("steer.pause", given)


@click.command()
@run_name
def stop(**given: Any) -> None:
    """End a run, and judge what its workers leave."""
    call("steer.stop", given)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("run", shell_complete=completion.runs)
@click.argument("text", nargs=-1, required=True)
def note(**given: Any) -> None:
    """Give the supervisor and new workers an instruction."""
    call("steer.note", given)


@click.command()
@click.argument("run", shell_complete=completion.runs)
@click.argument("candidate")
@option("--reason", default="", help="Stored with the run.")
def void(**given: Any) -> None:
    """Withdraw a candidate, what was built on it, and their notes."""
    call("steer.void", given)


@click.command()
@run_name
@gpus
@ray
@paths("--against", help="For a clean room: more code that must not be copied.")
@as_json
def verify(**given: Any) -> None:
    """Measure the champion against the start again, from clean checkouts, and audit a clean room."""
    call("verify.verify", given)


@click.command()
@run_name
def apply(**given: Any) -> None:
    """Put the champion on a new branch of your repository."""
    call("export.apply", given)


@click.group()
def team() -> None:
    """Reuse a run's teams."""


@team.command()
@run_name
@option("--iteration", type=COUNT, metavar="N", help="[the one that gained most]")
@as_json
def export(**given: Any) -> None:
    """Print a team as a file for --team."""
    call("export.export_team", given)


COMMANDS = [status, pause, stop, note, void, verify, apply, team]
