"""The role library: roles that earned their cost, kept for later runs that ask for them."""

import os
from pathlib import Path

import msgspec

from eat.briefing.evidence import gains
from eat.errors import BadInput
from eat.files import write_whole
from eat.journal.state import RunState
from eat.team import Role

FORMAT = 1


class Entry(msgspec.Struct):
    task: str
    run_id: str
    role: Role
    usd: float
    share_of_gain: float


class _Shelf(msgspec.Struct):
    """One run's entries. Each run has its own file, so that none can damage another's."""

    format: int
    entries: list[Entry]


def library_folder() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return Path(os.environ.get("EAT_LIBRARY") or data / "eat/roles")


def shelve(state: RunState) -> None:
    """Keep each role whose share of the run's gain was at least half its share of the spend."""
    earned = gains(state)
    total_gain, total_usd = sum(earned.values()), state.spend.total.settled_usd
    entries = []
    for name, gain in earned.items():
        role, usd = state.workers[name].role, state.spend.payers[name].settled_usd
        if role.model and gain and usd and gain / total_gain >= usd / total_usd / 2:
            kept = Role(role.name, role.prompt, role.agent, model=role.model, parent=role.parent, change=role.change)
            entries.append(Entry(state.task.name, state.first.run_id, kept, usd, gain / total_gain))
    path = library_folder() / f"{state.first.run_id}-{state.start.short}.json"
    if not entries:
        return path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, msgspec.json.format(msgspec.json.encode(_Shelf(FORMAT, entries))))


def borrow(task: str, count: int = 12) -> list[Entry]:
    """This task's roles first, and then those that brought most of their run's gain."""
    entries = []
    for path in sorted(library_folder().glob("*.json")):
        try:
            entries += msgspec.json.decode(path.read_bytes(), type=_Shelf).entries
        except (msgspec.DecodeError, OSError) as error:
            raise BadInput(
                f"{path} is no part of a role library ({error}). Move it away, or leave out --library."
            ) from None
    entries.sort(key=lambda entry: (entry.task != task, -entry.share_of_gain))
    # A fixed team brings the same role in every iteration and every run.
    distinct: dict[str, Entry] = {}
    for entry in entries:
        distinct.setdefault(entry.role.prompt, entry)
    return list(distinct.values())[:count]
