"""What the fold forgets, noted as it passes: when things happened, and what they had cost by then."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from eat.journal import events as e
from eat.journal.state import RunState
from eat.journal.store import decode_event, replay
from eat.traces.tables import Job, Measurement

FRESH = ("noise", "gate", "report")


@dataclass(slots=True)
class Tokens:
    model: str | None = None
    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0


class Timeline:
    state: RunState

    def __init__(self, run: str, journal: Path) -> None:
        self.run = run
        self.tokens: defaultdict[str, Tokens] = defaultdict(Tokens)
        self.added: dict[str, tuple[float, float]] = {}
        """The clock and the dollars spent, by commit."""
        self.crowned: dict[str, tuple[float, float]] = {}
        self.fresh: defaultdict[str, list[float]] = defaultdict(list)
        """Scores of a commit that played no part in choosing it."""
        self.noted_sec: list[float] = []
        self.measurements: list[Measurement] = []
        self.jobs: list[Job] = []
        self._paying: dict[int, Tokens] = {}
        for event, self.state in replay(journal):
            self._see(event)

    def read_on(self, journal: Path) -> None:
        """The lines that were added since. Raises KeyError or ValueError for a damaged one."""
        with journal.open("rb") as file:
            for line in islice(file, self.state.events, None):
                if not line.endswith(b"\n"):
                    return
                self.state.apply(event := decode_event(line))
                self._see(event)

    def _see(self, event: e.Event) -> None:
        # Nearly every event is one of these two.
        if type(event) is e.CallReserved:
            tokens = self._paying[event.call] = self.tokens[event.payer]
            tokens.model = tokens.model or event.model
        elif type(event) is e.CallSettled:
            tokens = self._paying.pop(event.call)
            if usage := event.usage:
                tokens.input += usage.input
                tokens.cache_write += usage.cache_write + usage.cache_write_1h
                tokens.cache_read += usage.cache_read
                tokens.output += usage.output
        else:
            self._note(event, self.state)

    def _note(self, event: e.Event, state: RunState) -> None:
        now = state.elapsed_sec
        match event:
            case e.Measured():
                self._measured(event, now)
            case e.JobEnded():
                times = {
                    "started_sec": now - event.held_sec,
                    "waited_sec": event.waited_sec,
                    "held_sec": event.held_sec,
                }
                self.jobs.append(Job(self.run, owner=event.owner, kind=event.kind, devices=event.devices, **times))
            case e.CandidateAdded():
                self.added[event.commit] = now, state.spend.total.settled_usd
            case e.Decided(promoted=True):
                self.crowned[event.commit] = now, state.spend.total.settled_usd
            case e.NoteAdded():
                self.noted_sec.append(now)
            case e.RunResumed() if state.moved:
                self.fresh.pop(state.champion.candidate.commit, None)

    def _measured(self, event: e.Measured, now: float) -> None:
        result = event.result
        if event.purpose in FRESH and event.split == "dev" and result.score is not None:
            self.fresh[event.commit].append(result.score)
        self.measurements.append(
            Measurement(
                self.run,
                commit=event.commit,
                purpose=event.purpose,
                elapsed_sec=now,
                outcome=result.outcome,
                score=result.score,
                reason=result.reason or None,
                split=event.split,
                device=event.device or None,
                seed=event.seed,
                sec=event.sec,
                log=event.log or None,
            )
        )
