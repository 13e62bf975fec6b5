"""The SQL types of the tables' columns, read from their structs, and turning JSON lines into Parquet."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import duckdb
import msgspec

from eat.settings import Settings
from eat.traces.tables import TABLES, Run

SCALARS = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN"}
SETTINGS = [name for name in Settings.__struct_fields__ if name not in (*Run.__struct_fields__, "limits")]


def stored_columns(table: str) -> dict[str, str]:
    hints = get_type_hints(TABLES[table])
    columns = {name: _sql_type(hints[name]) for name in TABLES[table].__struct_fields__}
    if table == "runs":
        hints = get_type_hints(Settings)
        columns["settings"] = f"STRUCT({', '.join(f'{quoted(name)} {_sql_type(hints[name])}' for name in SETTINGS)})"
    return columns


def is_time(column: str) -> bool:
    """Stored as Unix time, and shown as a timestamp."""
    return column.endswith("_at")


def shown_columns(table: str, labels: Iterable[str]) -> str:
    """What a view selects from the stored columns."""
    shown = [
        f"make_timestamp(({name} * 1e6)::BIGINT) AS {name}" if is_time(name) else quoted(name)
        for name in TABLES[table].__struct_fields__
        if name != "settings"
    ]
    if table == "runs":
        shown += ["settings.*", *(f"labels[{literal(key)}] AS {quoted(f'label_{key}')}" for key in labels)]
    return ", ".join(shown)


def read_json(paths: Iterable[Path], columns: Mapping[str, str]) -> str:
    types = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
    return f"read_ndjson({files(paths)}, columns = {{{types}}}, hive_partitioning = false)"


def inline(rows: Iterable[object], columns: Mapping[str, str]) -> str:
    data, shape = (literal(msgspec.json.encode(value).decode()) for value in (list(rows), [columns]))
    return f"(SELECT unnest(from_json({data}, {shape}), max_depth := 2))"


def to_parquet(columns: Mapping[str, str], lines: Path, parquet: Path) -> None:
    """On one thread and in small groups, so that memory doesn't grow with the table."""
    with duckdb.connect(config={"threads": 1, "preserve_insertion_order": False}) as database:
        rows = read_json([lines], columns).removesuffix(")") + f", maximum_object_size = {_longest(lines)})"
        options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE_BYTES '16MB'"
        database.execute(f"COPY (FROM {rows}) TO {literal(parquet)} ({options})")


def files(paths: Iterable[Path]) -> str:
    """DuckDB takes each as a glob."""
    return "[" + ", ".join(literal("".join(f"[{c}]" if c in "*?[" else c for c in str(p))) for p in paths) + "]"


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _longest(lines: Path) -> int:
    with lines.open("rb") as file:
        return max(max(map(len, file), default=0) + 1, 1 << 24)


def _sql_type(hint: Any) -> str:
    origin, parts = get_origin(hint), [part for part in get_args(hint) if part is not NoneType]
    if origin is Literal:
        return SCALARS[type(parts[0])]
    if origin is Annotated or (origin in (Union, UnionType) and len(parts) == 1):
        return _sql_type(parts[0])
    if origin is list:
        return f"{_sql_type(parts[0])}[]"
    if origin is dict and parts[1] in SCALARS:
        return f"MAP(VARCHAR, {SCALARS[parts[1]]})"
    return SCALARS.get(hint, "JSON")
