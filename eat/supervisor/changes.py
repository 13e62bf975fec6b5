"""A role's whole change, from its base to its best. A candidate's own diff holds only one step of that."""

import re
from collections.abc import Iterable
from pathlib import Path

from eat.journal.state import RunState, Worker
from eat.judge.scorer import MAX_DIFF_CHARS
from eat.text import brief, some
from eat.workspace.repository import Repository


def write_changes(state: RunState, workers: Iterable[Worker], repository: Repository, agents: Path) -> dict[str, str]:
    """Each goes into its worker's folder. Returns them in brief, by worker."""
    briefs = {}
    for worker in workers:
        if worker.base and (own := worker.own_candidates):
            diff = repository.diff(worker.base, (state.best(own) or own[-1]).commit)[:MAX_DIFF_CHARS]
            (agents / worker.id).mkdir(parents=True, exist_ok=True)
            (agents / worker.id / "changes.diff").write_text(diff)
            briefs[worker.id] = in_brief(diff)
    return briefs


def in_brief(diff: str) -> str:
    """Such as `+12 -3 in kernel.py, at solve, main`."""
    stat = diff.partition("\n\n")[0]
    added, removed = ("".join(re.findall(rf"(\d+) {word}s?\(", stat)[-1:]) or 0 for word in ("insertion", "deletion"))
    files = [line.rpartition("|")[0].strip() for line in stat.splitlines()[:-1]]
    functions = dict.fromkeys(re.findall(r"^@@ [^@]* @@ [^(\n]*?(\w+) ?\(", diff, re.MULTILINE))
    places = f", at {some(functions, 4)}" if functions else ""
    return brief(f"+{added} -{removed} in {some(files, 3)}{places}", 140) if files else "no change"
