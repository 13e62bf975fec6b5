"""What a run's state is made of: candidates, workers, iterations and the champions' reigns."""

from dataclasses import dataclass, field

from eat.journal import events as e
from eat.team import Role, Team

PENDING = e.Result("pending")


@dataclass
class Candidate:
    commit: str
    tree: str
    worker: "Worker | None" = None
    """None for the start."""
    parents: list[str] = field(default_factory=list)
    summary: str = ""
    stat: str = ""
    is_merge: bool = False
    result: e.Result = field(default_factory=lambda: PENDING)
    log: str = ""
    decision: e.Decided | None = None
    comparisons: dict[str, e.Compared] = field(default_factory=dict)
    """The latest against each other candidate."""
    review: e.Reviewed | None = None
    void: bool = False
    stale: bool = False
    """Scored before the machine changed."""

    @property
    def short(self) -> str:
        return self.commit[:8]

    @property
    def promoted(self) -> bool:
        return bool(self.decision and self.decision.promoted)


@dataclass
class Worker:
    iteration: int
    role: Role
    line: str
    """The line of work: the name of the first role that this one descends from."""
    base: str | None = None
    started_sec: float = 0
    """On the run's clock, which stops while the run does."""
    ended_sec: float = 0
    end: e.WorkerEnded | None = None
    done: bool = False
    candidates: list[Candidate] = field(default_factory=list)
    job_sec: float = 0
    queue_sec: float = 0
    handovers: int = 0
    failure_mode: str = ""

    @property
    def id(self) -> str:
        return f"{self.iteration}-{self.role.name}"

    @property
    def branch(self) -> str:
        return f"iter-{self.iteration}/{self.role.name}"

    @property
    def own_candidates(self) -> list[Candidate]:
        """Without the gate's merges."""
        return [candidate for candidate in self.candidates if not candidate.is_merge]

    @property
    def head(self) -> str | None:
        return next((c.commit for c in reversed(self.candidates) if not c.is_merge), self.base)


@dataclass
class Iteration:
    number: int
    team: Team
    workers: list[Worker]
    started_sec: float

    @property
    def done(self) -> bool:
        return all(worker.done for worker in self.workers)


@dataclass
class Reign:
    candidate: Candidate
    score: float | None
    """From the gate's fresh measurements, not from the one that nominated it."""
    gain: float = 0
    since_iteration: int = 0
