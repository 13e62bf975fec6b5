"""What a run has shown so far, worked out from its state."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from eat.journal.events import NoteAdded
from eat.journal.state import Candidate, Iteration, RunState, Worker

PLATEAU_ITERATIONS = 2


@dataclass
class Record:
    """What a role, a model or a line of work has cost, and what the gate confirmed of it."""

    name: str
    workers: int = 0
    usd: float = 0
    gain: float = 0
    recent_gain: float = 0
    recent_usd: float = 0
    last_iteration: int = 0
    best: Candidate | None = None


def gains(state: RunState) -> dict[str, float]:
    """By worker."""
    earned: defaultdict[str, float] = defaultdict(float)
    for reign in state.reigns:
        if reign.candidate.worker and not reign.candidate.void:
            earned[reign.candidate.worker.id] += reign.gain
    return earned


def records(state: RunState, key: Callable[[Worker], str | None]) -> list[Record]:
    """The most gainful of late first; of equals, the latest."""
    earned, found = gains(state), dict[str, Record]()
    for worker in state.workers.values():
        if name := key(worker):
            record = found.setdefault(name, Record(name))
            usd, gain = state.spend.payers[worker.id].settled_usd, earned[worker.id]
            record.workers, record.last_iteration = record.workers + 1, worker.iteration
            record.usd, record.gain = record.usd + usd, record.gain + gain
            if worker.iteration > len(state.iterations) - 3:
                record.recent_usd, record.recent_gain = record.recent_usd + usd, record.recent_gain + gain
            record.best = state.best([*filter(None, [record.best]), *worker.own_candidates])
    return sorted(found.values(), key=lambda record: (-record.recent_gain, -record.gain, -record.last_iteration))


def lines(state: RunState) -> list[Record]:
    return records(state, lambda worker: worker.line)


def barren(state: RunState) -> list[Iteration]:
    """Finished iterations since the champion last moved, less those whose roles all failed to run."""
    since = max(state.champion.since_iteration, state.fresh_start)
    return [iteration for iteration in state.iterations[since:] if iteration.done and not all_failed(state, iteration)]


def barren_iterations(state: RunState) -> int:
    return len(barren(state))


def all_failed(state: RunState, iteration: Iteration) -> bool:
    def failed(worker: Worker) -> bool:
        ending = worker.end.ending if worker.end else None
        starved = ending == "budget" and not state.spend.payers[worker.id].calls
        return (starved or ending in ("failed", "silent")) and not worker.candidates

    return all(map(failed, iteration.workers))


def at_plateau(state: RunState) -> bool:
    return barren_iterations(state) >= PLATEAU_ITERATIONS


def user_notes(state: RunState) -> list[NoteAdded]:
    return [note for note in state.all_notes if note.author == "user"]


def worker_notes(state: RunState, reader: Worker | None = None) -> list[NoteAdded]:
    """Oldest first. With sharing off, a worker still reads its own."""
    own = reader.id if reader else None
    shared = state.settings.uses("notes")
    return [note for note in state.notes if note.author != "user" and (shared or note.author == own)]
