"""Each run's tables as files in the user's cache. They are made again when the run changes, and safe to delete."""

import atexit
import fcntl
import gc
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from eat.files import remove
from eat.gateway.transcript import transcript_files
from eat.paths import PACKAGE
from eat.traces.checkpoint import Checkpoint
from eat.traces.details import Details
from eat.traces.sources import Source
from eat.traces.tables import SMALL, Payer, Row

R = TypeVar("R", bound=Row)
ORIGIN = "origin"
FROM_TRANSCRIPTS = ("tool_calls", "messages")


class Cached:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._folder = _root() / _digest([source.folder.path])

    def version(self) -> str:
        """Changes whenever the small tables do."""
        source = self.source
        return _digest([_code(), source.name, source.folder.is_live(), *_sizes(source.record.files())])

    def small(self) -> dict[str, Path]:
        """JSON lines, by table."""
        paths = {table: self._folder / f"{table}.jsonl" for table in SMALL}

        @_without_collector()
        def build() -> None:
            summary = self.source.record.summary(self.source.name, Checkpoint(self._folder / "fold", _code()))
            for table, path in paths.items():
                write_lines(path.with_suffix(".new"), getattr(summary, table))
                path.with_suffix(".new").rename(path)

        self._refresh("small", self.version(), paths.values(), build)
        return paths

    def details(self) -> Details:
        payers = {payer.payer: payer for payer in read_lines(self.small()["payers"], Payer)}
        return Details(self.source.name, self.source.folder, payers, transcript_files(self.source.folder.agents))

    def large(self, table: str, to_parquet: Callable[[Path, Path], None]) -> list[Path]:
        """Parquet files. One from transcripts holds some iterations, so that a run at work outdates only the last."""
        version, details = self.version(), self.details()
        if table not in FROM_TRANSCRIPTS:
            return [self._parquet(table, version, getattr(details, table), to_parquet)]
        paths = []
        for number, part in enumerate(details.in_parts()):
            version = _digest([_code(), *map(part.who, part.transcripts), *_sizes(part.transcripts.values())])
            paths.append(self._parquet(f"{table}-{number}", version, getattr(part, table), to_parquet))
        return paths

    def _parquet(
        self, name: str, version: str, rows: Callable[[], Iterable[Row]], to_parquet: Callable[[Path, Path], None]
    ) -> Path:
        path = self._folder / f"{name}.parquet"

        def build() -> None:
            lines, draft = path.with_suffix(".lines"), path.with_suffix(".new")
            try:
                write_lines(lines, rows())
                to_parquet(lines, draft)
            finally:
                lines.unlink(missing_ok=True)
            draft.rename(path)

        self._refresh(name, version, [path], build)
        return path

    def _refresh(self, name: str, version: str, paths: Iterable[Path], build: Callable[[], None]) -> None:
        """Files are replaced whole, so a query that runs meanwhile needs no lock."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / f"{name}.version").open("a+") as mark:
            fcntl.flock(mark, fcntl.LOCK_EX)
            mark.seek(0)
            if mark.read() != version or not all(path.exists() for path in paths):
                mark.truncate(0)
                if not (self._folder / ORIGIN).is_symlink():
                    _forget_removed_runs()
                    (self._folder / ORIGIN).unlink(missing_ok=True)
                    (self._folder / ORIGIN).symlink_to(self.source.folder.path)
                build()
                mark.write(version)


def write_lines(path: Path, rows: Iterable[object]) -> int:
    """How many were written."""
    encode, count = msgspec.json.Encoder().encode, 0
    with path.open("wb", buffering=1 << 20) as file:
        for row in rows:
            file.write(encode(row) + b"\n")
            count += 1
    return count


def read_lines(path: Path, kind: type[R]) -> list[R]:
    return msgspec.json.Decoder(kind).decode_lines(path.read_bytes())


@contextmanager
def _without_collector() -> Iterator[None]:
    """A fold makes no garbage that needs it, and it would search the growing state again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _root() -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "eat/tables"
    try:
        root.mkdir(0o700, parents=True, exist_ok=True)
    except OSError:
        return _temporary()
    # A checkpoint is a pickle, so whoever could write one could run code as this user.
    is_private = (status := root.stat()).st_uid == os.geteuid() and not status.st_mode & 0o022
    return root if is_private and os.access(root, os.W_OK) else _temporary()


@cache
def _temporary() -> Path:
    """For a home that is read-only, as on many clusters' nodes."""
    folder = Path(tempfile.mkdtemp(prefix="eat-tables-"))
    atexit.register(remove, folder)
    return folder


def _forget_removed_runs() -> None:
    for origin in (folder / ORIGIN for folder in _root().iterdir()):
        if origin.is_symlink() and not os.path.exists(origin):
            remove(origin.parent)


@cache
def _code() -> str:
    """Of the modules that make the tables, and of those whose classes a checkpoint holds."""
    parts = (".", "journal", "tasks", "traces", "traces/original")
    return _digest(_sizes(sorted(path for part in parts for path in (PACKAGE / part).glob("*.py"))))


def _sizes(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    return [(str(path), (status := path.stat()).st_size, status.st_mtime_ns) for path in paths]


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:24]
