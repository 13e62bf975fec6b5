"""Seeing and mining runs."""

from pathlib import Path
from typing import Any

import click

from eat.cli import completion, values
from eat.cli.options import as_json, call, labels, option, run_name
from eat.paths import DATASET, REPORT

runs = click.argument("runs", metavar="[RUN]...", nargs=-1, shell_complete=completion.runs)
PATH = click.Path(path_type=Path)


@click.group()
def traces() -> None:
    """Query, read, publish and import runs. A RUN may also be a folder of runs."""


@traces.command(context_settings={"ignore_unknown_options": True})
@click.argument("query", required=False, shell_complete=completion.queries)
@runs
@as_json
@option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@option("--full", is_flag=True, help="Print every row, a value a line, with nothing shortened.")
def sql(**given: Any) -> None:
    """Run QUERY over the given runs, or all: SQL, a file of it, or a ready query's name.

    Without QUERY, list the tables and the ready queries.
    """
    call("mining.sql", given)


@traces.command()
@run_name
@click.argument("agent", required=False)
@option("--full", is_flag=True, help="Don't shorten tools' results and system prompts.")
@as_json
def show(**given: Any) -> None:
    """Print the transcript of AGENT, such as 3-chunker or supervisor-2. Without it, list the run's agents."""
    call("transcripts.show", given)


@traces.command()
@click.argument("pattern")
@runs
@option("-i", "--ignore-case", is_flag=True, help="Match upper and lower case alike.")
@option("-F", "--fixed", is_flag=True, help="PATTERN is plain text, and no regular expression.")
@as_json
def grep(**given: Any) -> None:
    """Search transcripts. Exits 1 if nothing matches."""
    call("transcripts.grep", given)


@traces.command()
@runs
@option("-o", "--out", type=PATH, default=REPORT, metavar="FILE", help=f"[{REPORT}]")
@option(
    "--size", "size_mb", type=click.IntRange(0, 300), default=20, metavar="MB", help="Of transcripts and diffs. [20]"
)
def report(**given: Any) -> None:
    """Write the dashboard as one HTML file that needs no network."""
    call("pictures.report", given)


@traces.command()
@runs
@option("-o", "--out", type=PATH, default=DATASET, metavar="FOLDER", help=f"[{DATASET}]")
def export(**given: Any) -> None:
    """Write Parquet and JSONL for a hub data set, with secrets removed."""
    call("mining.export", given)


@traces.command("import")
@click.argument("source", shell_complete=completion.folders)
@option("--run-id", type=values.run_id, metavar="ID", help="[the log's folder]")
@option("--task", metavar="NAME", help="What EAT calls the task, so that its runs compare. [the log's own name]")
@option("--minimize", is_flag=True, help="Lower scores are better.")
@labels
def import_logs(**given: Any) -> None:
    """Read logs of the original EAT from SOURCE: a folder, or a hub data set such as eva98/eat-evolution-traces."""
    call("importing.import_logs", given)


@click.command()
@runs
@option("--port", type=click.IntRange(0, 65535), metavar="N", help="On loopback. [8420, or any free one]")
def ui(**given: Any) -> None:
    """Serve a live dashboard of the given runs, or all."""
    call("pictures.ui", given)


COMMANDS = [traces, ui]
