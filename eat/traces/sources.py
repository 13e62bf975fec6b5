"""Finding the runs to read: EAT's own, and imported ones."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from eat.errors import BadInput
from eat.journal.folder import PLAN, RunFolder, all_benchmarks, all_runs, traces_root
from eat.journal.store import read_state
from eat.text import did_you_mean
from eat.traces.atif import Json
from eat.traces.checkpoint import Checkpoint
from eat.traces.original import MANIFEST
from eat.traces.summary import summarize
from eat.traces.tables import Summary
from eat.traces.trajectories import payers, trajectories


class Record(Protocol):
    """What a folder holds of a run, besides transcripts."""

    def files(self) -> Iterable[Path]:
        """Those that the summary is made from."""

    def summary(self, run: str, checkpoint: Checkpoint) -> Summary: ...

    def trajectories(self) -> Iterator[tuple[str, Json]]: ...


class Journaled:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def files(self) -> Iterable[Path]:
        return [self._folder.journal]

    def summary(self, run: str, checkpoint: Checkpoint) -> Summary:
        return summarize(run, self._folder, checkpoint)

    def trajectories(self) -> Iterator[tuple[str, Json]]:
        """Made afresh, since a run that is at work or was killed has not stored them all."""
        state = read_state(self._folder.journal)
        return trajectories(self._folder, state, payers(self._folder, state))


@dataclass(frozen=True)
class Source:
    name: str
    """Its value in the `run` column: its folder's name, `benchmark/trial`, or its path if two share a name."""
    folder: RunFolder
    record: Record
    is_trial: bool = False


def find_sources(names: Sequence[str | Path]) -> list[Source]:
    """Each name is a run's id, its folder, or a folder of runs. With no name, every run, oldest first."""
    found = [source for name in names for source in _named(str(name))] if names else all_sources()
    if not found:
        raise BadInput(f"There is no run in {traces_root()}. Start one with: eat run circle_packing --offline")
    sources = list({source.folder.path: source for source in found}.values())
    count = Counter(source.name for source in sources)
    return [replace(s, name=str(s.folder.path)) if count[s.name] > 1 else s for s in sources]


def latest_or(names: Sequence[str | Path]) -> list[Source]:
    return find_sources(names) if names else find_sources(())[-1:]


def all_sources() -> list[Source]:
    imported = sorted(manifest.parent for manifest in traces_root().glob(f"*/{MANIFEST}"))
    trials = (trial for benchmark in all_benchmarks() for trial in _inside(benchmark.path))
    return _sources([*imported, *trials, *(folder.path for folder in all_runs())])


def _named(name: str) -> list[Source]:
    places = (traces_root() / name.strip(), Path(name).expanduser()) if name.strip() else ()
    for place in places:
        if found := _sources([place]) or _sources(_inside(place)):
            return found
    known = [source.name for source in all_sources()]
    advice = did_you_mean(name, known) if known else "Give the folder that holds its events.jsonl."
    raise BadInput(f"There is no run `{name}` here or in {traces_root()}. {advice}")


def _inside(place: Path) -> list[Path]:
    """Its folders, with each benchmark's trials in its place."""
    folders = sorted(place.glob("[!.]*/"))
    return [run for folder in folders for run in (_inside(folder) if (folder / PLAN).is_file() else [folder])]


def _sources(paths: Iterable[Path]) -> list[Source]:
    sources = []
    for folder in (RunFolder(path.resolve()) for path in paths):
        if folder.journal.is_file():
            is_trial = (folder.path.parent / PLAN).is_file()
            name = f"{folder.path.parent.name}/{folder.path.name}" if is_trial else folder.path.name
            sources.append(Source(name, folder, Journaled(folder), is_trial))
        elif (folder.path / MANIFEST).is_file():
            from eat.traces.original.record import Imported

            sources.append(Source(folder.path.name, folder, Imported(folder)))
    return sources
