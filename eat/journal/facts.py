"""What is known of a run, and the questions that it answers. state.py says how each event changes it."""

from collections import defaultdict, deque

from eat.errors import BadInput
from eat.journal import events as e
from eat.journal.entities import Candidate, Iteration, Reign, Worker
from eat.journal.spend import Spend
from eat.settings import Limits

START_LOG = "evals/start.log"


class Facts:
    def __init__(self, first: e.RunStarted) -> None:
        self.first = first
        self.task, self.settings, self.machine = first.task, first.settings, first.machine
        self.start = Candidate(first.snapshot.commit, first.snapshot.tree, result=first.start, log=START_LOG)
        self.candidates = {self.start.commit: self.start}
        self.by_tree = {self.start.tree: [self.start]}
        self.readings = defaultdict[str, list[e.Result]](list, {self.start.tree: [first.start]})
        """By tree: the results on this machine that have metrics. None is of held-out inputs."""
        self.reigns = [Reign(self.start, first.start.score)]
        self.iterations: list[Iteration] = []
        self.workers: dict[str, Worker] = {}
        self.live: dict[str, Worker] = {}
        """Workers that are planned or running."""
        self.all_notes: list[e.NoteAdded] = []
        self.hooks: dict[str, e.HookRan] = {}
        self.spend = Spend()
        self.repeats: list[e.NoiseLearned | e.Decided] = []
        """The evidence of the eval's noise on this machine, oldest first."""
        self.noisy = False
        self.moved = False
        """The machine has changed, and the champion has not been measured on it yet."""
        self.last_gain: e.GainMeasured | None = None
        self.verdict: e.Verified | None = None
        self.ending: e.RunEnded | e.RunPaused | None = None
        self.fresh_start = 0
        """Iterations up to this one count toward no plateau and no run of failures: the user has stepped in since."""
        self.elapsed_sec = 0.0
        self.last_at = first.at
        self.events = 1
        self.recent_waits: deque[float] = deque(maxlen=40)
        """How long the latest jobs kept their workers waiting, in seconds."""
        self._beaten_by: defaultdict[str, set[str]] = defaultdict(set)
        """By tree, from workers' comparisons."""

    @property
    def limits(self) -> Limits:
        return self.settings.limits

    @property
    def champion(self) -> Reign:
        return next(reign for reign in reversed(self.reigns) if not reign.candidate.void)

    @property
    def gain(self) -> e.GainMeasured | None:
        current = self.last_gain and self.last_gain.commit == self.champion.candidate.commit
        return self.last_gain if current else None

    @property
    def notes(self) -> list[e.NoteAdded]:
        return [note for note in self.all_notes if note.author == "user" or not self.is_void(self.workers[note.author])]

    @property
    def stop_reason(self) -> e.StopReason | None:
        return self.ending.reason if isinstance(self.ending, e.RunEnded) else None

    @property
    def left_usd(self) -> float:
        return (self.limits.budget_usd or 0) - self.spend.total.spent_usd

    @property
    def unallocated_usd(self) -> float:
        """What is neither spent nor promised to a live role. An ended role's rest is back in here."""
        promised = (
            max((worker.role.budget_usd or 0) - self.spend.payers[name].spent_usd, 0)
            for name, worker in self.live.items()
        )
        return self.left_usd - sum(promised)

    def condition(self, live: bool) -> str:
        """`live` is whether a process holds the run."""
        if self.stop_reason:
            return "failed" if self.stop_reason == "error" else "finished"
        return "paused" if isinstance(self.ending, e.RunPaused) else "running" if live else "interrupted"

    def is_void(self, worker: Worker) -> bool:
        return bool(worker.base and self.candidates[worker.base].void) or any(c.void for c in worker.candidates)

    def best(self, candidates: list[Candidate]) -> Candidate | None:
        """The best scored; of equals, the latest. A comparison between two of them outweighs their single scores."""
        scored = [c for c in reversed(candidates) if c.result.score is not None and not c.void]
        trees = {c.tree for c in scored}
        ranked = [c for c in scored if trees.isdisjoint(self._beaten_by.get(c.tree, ()))] or scored
        return max(ranked, key=lambda c: self.task.sign * (c.result.score or 0), default=None)

    def find(self, name: str) -> Candidate:
        """The candidate called `champion`, `start`, or by the first digits of its commit."""
        name = name.strip().lower()
        if named := {"champion": self.champion.candidate, "start": self.start}.get(name):
            return named
        matches = [c for commit, c in self.candidates.items() if len(name) >= 4 and commit.startswith(name)]
        if len(matches) != 1:
            how_many = "More than one" if matches else "No"
            raise BadInput(
                f"{how_many} candidate is called `{name}`. Give 8 digits of its commit, `champion` or `start`."
            )
        return matches[0]
