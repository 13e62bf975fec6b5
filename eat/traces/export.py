"""Runs as a folder that can be uploaded as a hub data set: each table in Parquet and in JSON lines, and a card."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from eat.errors import BadInput
from eat.journal.events import FORMAT
from eat.traces.atif import Json
from eat.traces.cache import Cached, write_lines
from eat.traces.columns import is_time, stored_columns, to_parquet
from eat.traces.reading import diff_of
from eat.traces.scrub import Scrubber
from eat.traces.sql import Traces, json_rows
from eat.traces.tables import LARGE, TABLES

DOCUMENTS = {
    "trajectories": ("payer", "trajectory", "One agent's conversation in ATIF."),
    "diffs": ("commit", "diff", "One candidate's change against its first parent."),
}
LEFT_OUT = ("events",)
"""The journal names files and hosts of the user's, and its facts are in the other tables."""
EPOCH = datetime(1970, 1, 1)


def export(traces: Traces, out: Path) -> tuple[dict[str, int], int]:
    """The rows of each table, and how many secrets were removed. `out` appears whole or not at all."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise BadInput(f"{out} is there already, and no empty folder. Name a new one with --out.")
    scrub = Scrubber(name for [names] in traces.sql("select env from runs").fetchall() for name in names or ())
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as scratch:
        draft = Path(scratch, "set")
        for name in ("parquet", "jsonl"):
            (draft / name).mkdir(parents=True)
        counts, converted = {}, []
        with ThreadPoolExecutor(1) as converter:
            for name, columns, rows in _tables(traces):
                lines = draft / "jsonl" / f"{name}.jsonl"
                counts[name] = write_lines(lines, _flat(columns, map(scrub, rows)))
                converted.append(converter.submit(to_parquet, columns, lines, draft / "parquet" / f"{name}.parquet"))
        for each in converted:
            each.result()
        (draft / "README.md").write_text(_card(counts, len(traces.sources)))
        draft.replace(out)
    return counts, scrub.count


def _tables(traces: Traces) -> Iterator[tuple[str, dict[str, str], Iterable[Json]]]:
    for name in (name for name in TABLES if name not in LEFT_OUT):
        if name in LARGE:
            kinds = {key: "TIMESTAMP" if is_time(key) else kind for key, kind in stored_columns(name).items()}
            rows = _large_rows(traces, name)
        else:
            found = traces.sql(name)
            kinds, rows = dict(zip(found.columns, map(str, found.types), strict=True)), json_rows(found)
        # Readers of data sets want one shape in a column, and know no maps. So these are stored as JSON text.
        yield name, {key: "VARCHAR" if kind == "JSON" or "MAP" in kind else kind for key, kind in kinds.items()}, rows
    for name, (key, content, _) in DOCUMENTS.items():
        columns = ("run", key, content)
        made = _trajectories(traces) if name == "trajectories" else _diffs(traces)
        yield name, dict.fromkeys(columns, "VARCHAR"), (dict(zip(columns, row, strict=True)) for row in made)


def _large_rows(traces: Traces, table: str) -> Iterator[Json]:
    """Straight from the runs: by way of the cache, each row would be written and read twice more."""
    for source in traces.sources:
        yield from map(msgspec.structs.asdict, getattr(Cached(source).details(), table)())


def _trajectories(traces: Traces) -> Iterator[tuple[str, str, Any]]:
    return ((source.name, *made) for source in traces.sources for made in source.record.trajectories())


def _diffs(traces: Traces) -> Iterator[tuple[str, str, Any]]:
    sources = {source.name: source for source in traces.sources}
    commits = traces.sql("select run, commit from candidates where commit is not null").fetchall()
    return ((run, commit, diff_of(sources[run], commit)) for run, commit in commits)


def _flat(columns: Mapping[str, str], rows: Iterable[Json]) -> Iterator[Json]:
    texts, times = ([key for key in columns if columns[key] == kind] for kind in ("VARCHAR", "TIMESTAMP"))
    for row in rows:
        for key in times:
            if type(row[key]) in (int, float):
                moment = EPOCH + timedelta(microseconds=row[key] * 1e6)
                row[key] = str(moment).rstrip("0") if moment.microsecond else str(moment)  # As DuckDB writes it.
        for key in texts:
            if type(row[key]) is dict:
                row[key] = msgspec.json.encode(row[key]).decode()
        yield row


def _card(counts: Mapping[str, int], runs: int) -> str:
    """The hub can't show a table without rows, so those get no configuration."""
    about = {name: (row.__doc__ or "").split(". ")[0].rstrip(".") + "." for name, row in TABLES.items()}
    about |= {name: words for name, (_, _, words) in DOCUMENTS.items()}
    configs = (f"- config_name: {name}\n  data_files: parquet/{name}.parquet" for name, rows in counts.items() if rows)
    return "\n".join(
        [
            *("---", "tags:", "- agent-traces", "- evolving-agent-teams", "configs:", *configs, "---", ""),
            "# Traces of evolving agent teams\n",
            f"{runs} run{'s' * (runs != 1)}, written by `eat traces export` from journals of format {FORMAT}. "
            "Each table is in `parquet/` and in `jsonl/`. Null means unknown. Secrets are replaced by `[redacted]`.\n",
            "| Table | Rows | A row |\n|---|---:|---|",
            *(f"| `{name}` | {rows:,} | {about[name]} |" for name, rows in counts.items()),
            "",
        ]
    )
