"""What the user asked of a run. The journal's first event holds it."""

import random
from typing import Literal

from msgspec import Struct, field

from eat.team import Team

MECHANISMS = {
    "lean-tools": "four tools and a short system prompt that siblings share in the cache",
    "keep-warm": "a waiting worker's cache is renewed before it expires",
    "cache-lifetime": "the one-hour cache, where jobs make workers wait",
    "handover": "a fresh context when a worker's has grown dear",
    "model-choice": "the supervisor picks each role's model",
    "overlap": "the next iteration starts while a straggler works",
    "merge": "a candidate's merge with the champion is tried too",
    "score-cache": "an identical tree is not scored again",
    "busy-check": "a timing that shared its GPU with a foreign process is taken again",
    "notes": "workers' notes reach other workers and the supervisor",
    "lines": "the best candidate of each line of work and each metric is offered as a start",
    "evidence": "the briefing gives each role's diff, evals, time and errors, the lagging metrics and what was tried",
    "diversity": "the supervisor is told to open with approaches that differ in kind, and to keep one role apart",
    "reallocation": "the supervisor sees the gain for the money, and is told to move dollars to lines that improve",
    "redesign": "at a plateau, the same team is refused",
    "plateau-stop": "the run ends when redesigns bring no gain",
    "review": "a model reviews the diff of a great jump before promotion",
}


class Limits(Struct, omit_defaults=True):
    """When the run ends. `eat resume` can set new totals."""

    budget_usd: float | None = None
    iterations: int | None = None
    time_sec: float | None = None
    target: float | None = None


class Price(Struct):
    """Dollars per million tokens, for a model that genai-prices doesn't know."""

    input: float
    output: float
    cache_read: float


class Settings(Struct, omit_defaults=True):
    task: str
    limits: Limits = field(default_factory=Limits)
    gpus: str | None = None
    ray: str | None = None
    """The address of the Ray cluster that jobs go to."""
    team_size: int = 4
    models: list[str] = []
    """The models that a supervisor may choose from; the first is the default. If empty, any priced model."""
    supervisor_model: str | None = None
    supervisor: Literal["stateless", "persistent"] = "stateless"
    team: Team | None = None
    offline: bool = False
    prices: dict[str, Price] = {}
    unmetered: list[str] = []
    """The agents that the user lets spend where no meter sees it."""
    edit: list[str] = []
    allow_hosts: list[str] = []
    mounts: list[str] = []
    env: list[str] = []
    """Names only: values are read from the environment of each start, and never stored."""
    labels: dict[str, str] = {}
    seed: int = 0
    sandbox: str = "bwrap"
    memory_mb: int | None = None
    silence_sec: float = 1200
    off: list[str] = []
    library: bool = False

    @property
    def model(self) -> str:
        return self.models[0] if self.models else "sonnet"

    @property
    def supervising_model(self) -> str:
        """Also the reviewer's."""
        return self.supervisor_model or self.model

    @property
    def start_seed(self) -> int:
        """Of the start's first evaluation, which each node of a cluster repeats."""
        return random.Random(self.seed).getrandbits(31)

    def uses(self, mechanism: str) -> bool:
        assert mechanism in MECHANISMS
        return mechanism not in self.off
