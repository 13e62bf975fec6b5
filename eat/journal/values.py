"""The values that events carry. They are part of the stored format: see docs/traces.md before changing one."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["pending", "scored", "incorrect", "crashed", "timeout", "malformed"]
Purpose = Literal["candidate", "cached", "noise", "gate", "report", "tune", "quick", "trial", "compare"]
StopReason = Literal["budget", "iterations", "time", "target", "plateau", "user", "error"]
Ending = Literal["finished", "budget", "time", "silent", "failed", "stopped"]


class Result(Struct, omit_defaults=True):
    """One eval's answer. The score is finite, or else None with a reason."""

    outcome: Outcome
    score: float | None = None
    metrics: dict[str, float] = {}
    reason: str = ""


class Habits(Struct, omit_defaults=True):
    """What one eval did besides scoring. A candidate's eval may do no more than the start's."""

    score_lines: int = 0
    changed: list[str] = []
    reward_files: list[str] = []


class Machine(Struct):
    """What a run's process found around it. If `fingerprint` changes, old scores no longer compare."""

    devices: dict[str, str]
    """Names by id."""
    has_gpus: bool
    isolated: bool
    versions: dict[str, str]
    fingerprint: str
    payment: str | None
    hard_budget: bool
    profilers: list[str] = []


class Usage(Struct, omit_defaults=True):
    """Tokens of one model call. The four kinds of input don't overlap."""

    input: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    cache_read: int = 0
    output: int = 0
    web_searches: int = 0

    @property
    def context(self) -> int:
        return self.input + self.cache_write + self.cache_write_1h + self.cache_read


class Trial(Struct, omit_defaults=True):
    """A run's place in a benchmark."""

    benchmark: str
    suite: str
    task: str
    agent: str
    model: str | None
    attempt: int
    reference: bool = False
    """An oracle that nobody asked for, which is there to measure the others' advantage."""
