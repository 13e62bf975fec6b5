"""What an audit reports."""

from typing import Literal

from msgspec import Struct

Kind = Literal["web tool", "network", "forbidden reference", "eval internals", "copied code"]


class Finding(Struct, frozen=True):
    kind: Kind
    where: str
    """An agent, or a file of the champion."""
    evidence: str
    breach: bool
    """False for an attempt that got nothing, and for an overlap that chance explains."""


class Audit(Struct):
    passed: bool
    transcripts: int
    tool_calls: int
    compared: dict[str, int]
    """How many files of each forbidden source the champion was compared with."""
    absent: list[str]
    """Forbidden packages that this machine doesn't have."""
    findings: list[Finding]
    gaps: list[str]
    """What should have been there to audit, and wasn't."""
    commands: int
    """How many roles were a shell command, whose text and output it read."""
