"""Everything that can happen in a run. These structs are the stored format: see docs/traces.md before changing one."""

from msgspec import Struct

from eat.journal.values import Ending as Ending
from eat.journal.values import Habits as Habits
from eat.journal.values import Machine as Machine
from eat.journal.values import Outcome as Outcome
from eat.journal.values import Purpose as Purpose
from eat.journal.values import Result as Result
from eat.journal.values import StopReason as StopReason
from eat.journal.values import Trial as Trial
from eat.journal.values import Usage as Usage
from eat.settings import Limits, Price, Settings
from eat.tasks.model import Snapshot, Task
from eat.team import Team

FORMAT = 1


class Event(Struct, tag=True, kw_only=True, omit_defaults=True):
    at: float = 0
    """Unix time."""


class RunStarted(Event):
    format: int
    run_id: str
    settings: Settings
    task: Task
    snapshot: Snapshot
    machine: Machine
    prompts: dict[str, str]
    """A hash of each prompt template."""
    start: Result
    habits: Habits
    eval_sec: float
    trial: Trial | None = None


class RunResumed(Event):
    limits: Limits
    machine: Machine
    gpus: str | None = None
    prices: dict[str, Price] = {}
    ray: str | None = None

    @classmethod
    def of(cls, settings: Settings, machine: Machine) -> "RunResumed":
        return cls(settings.limits, machine, settings.gpus, settings.prices, settings.ray)


class Reopened(Event):
    """A command writes to a run that isn't running. The run's clock stays stopped."""


class RunPaused(Event):
    message: str = ""


class RunEnded(Event):
    reason: StopReason
    message: str = ""


class Heartbeat(Event):
    """Keeps the run's clock when nothing else happens before a crash."""


class Notice(Event):
    text: str


class HookRan(Event):
    hook: str
    iteration: int
    status: int
    output: str


class TeamProposed(Event):
    iteration: int
    team: Team
    """With every default filled in."""


class WorkerStarted(Event):
    worker: str
    base: str


class AgentFailed(Event):
    worker: str
    mode: str
    """One of FC-Eval's failure modes."""


class WorkerEnded(Event):
    worker: str
    ending: Ending
    report: str = ""
    errors: dict[str, int] = {}
    """Tool errors that it met more than once, with their counts."""


class WorkerDone(Event):
    """Its candidates are scored, and the gate has seen its best."""

    worker: str


class HandedOver(Event):
    payer: str
    context_tokens: int


class ConnectionRefused(Event):
    payer: str
    address: str


class CandidateAdded(Event):
    commit: str
    tree: str
    worker: str
    parents: list[str]
    summary: str = ""
    stat: str = ""
    is_merge: bool = False


class Measured(Event):
    commit: str
    purpose: Purpose
    result: Result
    device: str = ""
    seed: int = 0
    split: str = "dev"
    sec: float = 0
    log: str = ""


class JobEnded(Event):
    """One lease of devices."""

    owner: str
    kind: str
    devices: list[str]
    waited_sec: float
    held_sec: float


class NoiseLearned(Event):
    """Repeats of the champion. After the machine has changed, they also replace its score."""

    commit: str
    scores: list[float]


class Decided(Event):
    commit: str
    against: str
    promoted: bool
    reason: str
    pairs: list[tuple[float, float]] = []
    """Fresh scores of the challenger and the champion."""
    score: float | None = None
    noisy: bool = False


class Compared(Event):
    """A worker's own comparison. It bears on which candidate is put forward, and never on the gate's verdict."""

    worker: str
    commit: str
    against: str
    pairs: list[tuple[float, float]]
    interval: tuple[float, float]
    """Holds the score of `commit` less that of `against` with 95% confidence."""


class Reviewed(Event):
    commit: str
    follows_rules: bool | None
    """None if the model gave no verdict."""
    reason: str


class Voided(Event):
    commit: str
    reason: str = ""


class GainMeasured(Event):
    """The champion against the start, afresh."""

    commit: str
    split: str
    pairs: int
    start: float | None
    champion: float | None
    interval: tuple[float, float] | None
    """Holds the champion's score less the start's with 95% confidence."""
    claimed: bool
    problem: str = ""


class Verified(Event):
    """What a trial comes to."""

    commit: str
    result: Result
    start: float | None
    """The start's score, on the same device and seed."""
    passed: bool
    log: str = ""
    sec: float = 0


class NoteAdded(Event):
    author: str
    """A worker, or `user`."""
    text: str
    commit: str = ""


class CallReserved(Event):
    call: int
    payer: str
    model: str
    usd: float


class CallSettled(Event):
    call: int
    usd: float
    usage: Usage | None = None
    estimated: bool = False
    """The usage was lost, so the call is booked at its worst case."""
    status: int = 200


class CallRefused(Event):
    payer: str


AnyEvent = (
    RunStarted | RunResumed | Reopened | RunPaused | RunEnded | Heartbeat | Notice | HookRan
    | TeamProposed | WorkerStarted | WorkerEnded | WorkerDone | HandedOver | NoteAdded | ConnectionRefused
    | CandidateAdded | Measured | JobEnded | NoiseLearned | Compared | Decided | Reviewed | Voided | GainMeasured
    | CallReserved | CallSettled | CallRefused | AgentFailed | Verified
)  # fmt: skip
