"""Comparing agents on tasks."""

from typing import Any

import click

from eat.cli import completion, values
from eat.cli.agent_options import agent_options
from eat.cli.options import COUNT, as_json, call, machine, option, options, paths, workers

budget = option("--budget", "budget_usd", type=values.usd, metavar="USD", help="The most that all trials may spend.")
parallel = option(
    "--parallel", "--n-concurrent", type=click.IntRange(1, 256), metavar="N", help="Trials at work at once. [4]"
)
which = options(
    click.argument("run", required=False, shell_complete=completion.benchmarks),
    option("--run-id", metavar="ID", shell_complete=completion.benchmarks, help="[the latest benchmark]"),
)


@click.command()
@click.argument("suite", metavar="[ENV]", required=False, shell_complete=completion.suites)
@option("--dataset", metavar="ENV", shell_complete=completion.suites, help="Another way to give ENV.")
@option("--task", "--task-id", "ids", multiple=True, metavar="ID", help="Only this task, whatever its split.")
@option("--split", metavar="NAME", help="Such as train, test or all. [test, where there are splits]")
@option(
    "--surface",
    type=click.Choice(["raw", "verified"], case_sensitive=False),
    default="raw",
    help="`verified` keeps the tasks that passed `eat tasks check`.",
)
@option(
    "--agent",
    "agents",
    multiple=True,
    metavar="A",
    shell_complete=completion.agents,
    help="An agent, module:Class, a team file, or `eat`.",
)
@option("--model", "models", multiple=True, metavar="M", help="Each agent takes part with each. [the agent's own]")
@paths("--config", metavar="FILE", multiple=False, help="A JSON list of agents and models, as FC-Eval reads it.")
@agent_options
@option("--attempts", "--n-attempts", type=COUNT, default=1, metavar="N", help="Trials of each agent on each task. [1]")
@budget
@option("--trial-budget", "trial_usd", type=values.usd, metavar="USD", help="Of each trial. [an even share]")
@option("--time", "time_sec", type=values.seconds, metavar="30m", help="Of each trial. [the task's own limit]")
@option("--iterations", type=COUNT, metavar="N", help="Of each trial of a team.")
@option("--team-size", type=click.IntRange(1, 64), metavar="N", help="Of the agent `eat`. [4]")
@option("--supervisor-model", metavar="M", help="Of the agent `eat`. [its model]")
@option("--seed", type=int, default=42, metavar="N", help="Of the first attempt; each further one adds 1. [42]")
@parallel
@machine
@workers
@option("--run-id", type=values.run_id, metavar="ID", help="The same command with the same ID resumes.")
@option("--dry-run", is_flag=True, help="Print the plan and what it lacks, and start nothing.")
def benchmark(**given: Any) -> None:
    """Run agents on the tasks of ENV, and compare them.

    ENV is a bundled suite, `all`, a task, or a folder of tasks in Harbor's, FC-Eval's or gym-anything's format.

    Try it without a key: eat benchmark speedups --agent oracle --agent nop
    """
    call("benchmark.benchmark", given)


@click.group()
def runs() -> None:
    """Follow benchmarks, and read their results."""


@runs.command("list")
@as_json
def list_runs(**given: Any) -> None:
    """Every benchmark, oldest first."""
    call("results.list_runs", given)


@runs.command()
@which
@as_json
def status(**given: Any) -> None:
    """Show how far each trial has come."""
    call("results.status", given)


@runs.command()
@which
@option("--against", metavar="AGENT", help="Compare each other agent with this one. [of more than three, the best]")
@as_json
def summarize(**given: Any) -> None:
    """Compare the agents, with intervals."""
    call("results.summarize", given)


@runs.command()
@which
@budget
@parallel
def resume(**given: Any) -> None:
    """Carry on with the trials that have not finished. The budget is a new total."""
    call("benchmark.resume", given)


COMMANDS = [benchmark, runs]
