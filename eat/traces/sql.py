"""SQL over runs, with DuckDB."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from eat.errors import BadInput
from eat.paths import QUERIES
from eat.traces.benchmarks import trials
from eat.traces.cache import Cached, read_lines
from eat.traces.columns import files, inline, read_json, shown_columns, stored_columns, to_parquet
from eat.traces.sources import find_sources
from eat.traces.tables import LARGE, TABLES, Run

if TYPE_CHECKING:
    from pandas import DataFrame

CATALOGUES = {"show", "pragma", "information_schema", "duckdb_views", "duckdb_columns"}


def ready_queries() -> dict[str, str]:
    """By name. Each begins with a comment that says what it answers."""
    return {path.stem: path.read_text() for path in sorted(QUERIES.glob("*.sql"))}


class Traces:
    """The tables of some runs, each named by its id or folder. With no name, of every run.

    >>> traces = Traces("run-1", "run-2")
    >>> traces.frame("roles")
    >>> traces.frame("select run, max(score) from candidates group by run")
    """

    def __init__(self, *runs: str | Path) -> None:
        self.sources = find_sources(runs)
        self.connection = duckdb.connect(config={"enable_external_file_cache": False})
        self.connection.execute("SET enable_progress_bar = false")

    def sql(self, query: str) -> duckdb.DuckDBPyRelation:
        """Give a query, or the name of a table or a ready query. A run that is at work is read as it is now."""
        query = _trimmed(query)
        query = f"FROM {query}" if query.isidentifier() else query
        # Only what the query names is made. Comments and strings count too, which costs only time.
        ready, words = ready_queries(), _words(query)
        if words & CATALOGUES:
            words = {*TABLES, *ready}
        views = {name: text for name, text in ready.items() if name in words}
        tables = words.union(*map(_words, views.values()))
        views = self._tables([table for table in TABLES if table in tables]) | views
        for name, text in views.items():
            self.connection.execute(f"CREATE OR REPLACE VIEW {name} AS {text}")
        with explained():
            result = self.connection.sql(query)
            return self.connection.sql("SELECT true AS done") if result is None else result

    def frame(self, query: str) -> "DataFrame":
        """The same as a pandas data frame, which needs the `frames` extra."""
        if not find_spec("pandas"):
            raise BadInput("Data frames need pandas, which is EAT's `frames` extra. Install it: pip install pandas")
        result = self.sql(query)
        with explained():
            return result.df()

    def _tables(self, tables: list[str]) -> dict[str, str]:
        caches = [Cached(source) for source in self.sources]
        small = [cache.small() for cache in caches]
        labels = sorted({key for paths in small for run in read_lines(paths["runs"], Run) for key in run.labels})
        views = {}
        for table in tables:
            columns = stored_columns(table)
            if table in LARGE:
                made = files(path for cache in caches for path in cache.large(table, partial(to_parquet, columns)))
                rows = f"read_parquet({made}, hive_partitioning = false)"
            elif table == "trials":
                rows = inline(trials(self.sources), columns)
            else:
                rows = read_json((paths[table] for paths in small), columns)
            views[table] = f"SELECT {shown_columns(table, labels)} FROM {rows}"
        return views


def json_rows(result: duckdb.DuckDBPyRelation) -> Iterator[dict[str, Any]]:
    """Rows as JSON values, a few at a time. JSON has no NaN or infinity, so those become null."""
    with explained():
        for [text] in result.set_alias("_row").project("to_json(_row)").iter_rows():
            yield json.loads(text, parse_constant=lambda _: None)


@contextmanager
def explained() -> Iterator[None]:
    """A query can fail when it is bound, or later when its rows are fetched."""
    try:
        yield
    except duckdb.Error as error:
        raise BadInput(f"{error}\nTo see the tables and their columns: eat traces sql") from None


def _trimmed(query: str) -> str:
    """Without comments at its end: after a semicolon, they keep a relation from being built on."""
    data, tokens = query.encode(errors="replace"), duckdb.tokenize(query.encode(errors="replace").decode())
    while tokens and tokens[-1][1] == duckdb.token_type.comment:
        data = data[: tokens.pop()[0]]
    if not data.strip():
        raise BadInput("The query is empty. To see what can be asked: eat traces sql")
    return data.decode().strip()


def _words(query: str) -> set[str]:
    return set(re.findall(r"\w+", query.lower()))
