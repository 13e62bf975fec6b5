"""Starting a run, and going on with one."""

from typing import Any

import click

from eat.cli import completion, values
from eat.cli.options import call, detach, environment, gpus, limits, option, paths, prices, ray, run_name, workers


@click.command("run")
@click.argument("task", shell_complete=completion.tasks)
@limits
@environment
@ray
@option("--team-size", type=click.IntRange(1, 64), metavar="N", help="The most roles at work at once. [4]")
@option("--model", "models", multiple=True, metavar="M", help="A model for roles; the first is the default. [sonnet]")
@option("--supervisor-model", metavar="M", help="[the default model]")
@option(
    "--supervisor",
    type=click.Choice(["stateless", "persistent"], case_sensitive=False),
    default="stateless",
    help="`persistent` keeps one conversation.",
)
@paths("--team", metavar="FILE", multiple=False, help="Repeat this team, from TOML, JSON or YAML, with no supervisor.")
@option("--offline", is_flag=True, help="Use no model: evolve teams of tuners.")
@workers
@option("--silence", "silence_sec", type=values.seconds, default="20m", metavar="20m", help="Restart idle agents.")
@option(
    "--off",
    multiple=True,
    metavar="MECHANISM",
    shell_complete=completion.mechanisms,
    help="Turn a mechanism off, such as plateau-stop.",
)
@option("--library", is_flag=True, help="Show the supervisor roles that earned their cost in earlier runs.")
@option("--run-id", type=values.run_id, metavar="ID", help="[the task and the time]")
@detach
@option("--dry-run", is_flag=True, help="Print the plan and every unmet need, and start nothing.")
def run(**given: Any) -> None:
    """Improve TASK: a bundled task's name, an EAT Gym name, or a folder."""
    call("start.run", given)


@click.command()
@run_name
@limits
@gpus
@ray
@prices
@detach
def resume(**given: Any) -> None:
    """Carry on with a run. Limits are new totals."""
    call("start.resume", given)


COMMANDS = [run, resume]
