"""Making a task of one's own repository."""

from typing import Any

import click

from eat.cli import completion, values
from eat.cli.options import call, environment, option, paths


@click.command()
@click.argument("task", metavar="[FOLDER]", default=".", shell_complete=completion.folders)
@option(
    "--template",
    type=click.Choice(["number", "time", "kernel"], case_sensitive=False),
    default="number",
    help="Score a number that the benchmark prints, its wall time, or a torch function's speedup. [number]",
)
@option("--bench", metavar="COMMAND", help="The benchmark.")
@option("--read", metavar="PATTERN", help="Its number, as in 'took {} ms'; or a regular expression with one group.")
@option("--combine", metavar="HOW", help="If it prints several: last, sum, mean, geomean, median, min or max.")
@option("--direction", metavar="WHICH", help="minimize or maximize.")
@option("--build", metavar="COMMAND", help="Runs before each eval; `none` for none.")
@option("--check", metavar="COMMAND", help="Fails if the program is wrong; `none` if the benchmark does that.")
@paths("--hide", "hidden", metavar="PATTERN", help="Paths that only the judge sees.")
@option("--goal", metavar="TEXT", default="", help="What the agents should know, for eat/task.md.")
@option("--image", metavar="NAME", help="A Docker image to run in, in place of this machine's programs.")
@option("--entry", metavar="FILE:FUNCTION", shell_complete=completion.files, help="The kernel. [kernel.py:run]")
@option("--input", "inputs", multiple=True, metavar="x=512x4096:bfloat16", help="Each argument of the kernel.")
@option("--timeout", "timeout_sec", type=values.seconds, default="10m", metavar="10m", help="Of one eval.")
@option("--repeats", type=click.IntRange(2, 100), default=5, metavar="N", help="Evals to measure the noise. [5]")
@environment
@option("--yes", "-y", is_flag=True, help="Ask nothing, as without a terminal: take what the files suggest.")
@option("--force", is_flag=True, help="Replace the files in eat/. Each old one is kept as NAME.old.")
def init(**given: Any) -> None:
    """Write eat/ for your repository, try the eval, and report its noise."""
    call("init.init", given)


COMMANDS = [init]
