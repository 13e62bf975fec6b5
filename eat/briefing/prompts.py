"""Rendering the templates in agent_team/. An undefined variable is an error."""

import hashlib
from collections.abc import Iterable
from functools import cache
from statistics import fmean
from typing import Any

import jinja2

from eat.briefing import evidence
from eat.briefing.metrics import lagging_metrics
from eat.devices.discover import processor
from eat.journal.events import Compared, NoteAdded
from eat.journal.state import Candidate, RunState, Worker
from eat.paths import AGENT_TEAM
from eat.tasks.kinds import is_pass_or_fail
from eat.text import brief, dollars, duration, number, plain, some, tail


def outcome(candidate: Candidate) -> str:
    result = candidate.result
    return "void" if candidate.void else number(result.score) if result.score is not None else result.outcome


def comparison(event: Compared, sign: int) -> str:
    (low, high), count = event.interval, len(event.pairs)
    verdict = "not shown to differ from" if low <= 0 <= high else "better than" if sign * low > 0 else "worse than"
    new, old = (number(fmean(scores)) for scores in zip(*event.pairs, strict=True))
    certainty = "as each scored before" if count == 1 else f"a difference of {low:+.3g} to {high:+.3g} at 95%"
    return f"{verdict} {event.against[:8]} in {count} fresh pair{'s' * (count > 1)}: {new} against {old}, {certainty}"


def fitting(lines: Iterable[str], limit: int) -> list[str]:
    """The first lines, as many as fit in `limit` characters."""
    kept = []
    for line in lines:
        if (limit := limit - len(line) - 1) < 0:
            break
        kept.append(line)
    return kept


def newest(notes: list[NoteAdded], limit: int, each: int) -> list[NoteAdded]:
    """The latest notes that fit in `limit` characters when cut to `each`, oldest first."""
    count = len(fitting((note.author + brief(note.text, each) + " " * 30 for note in reversed(notes)), limit))
    return notes[len(notes) - count :]


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(AGENT_TEAM),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = (brief, dollars, duration, number, some, tail, outcome, comparison, newest)
    templates.filters.update({function.__name__: function for function in filters})
    templates.globals |= {"evidence": evidence, "lagging_metrics": lagging_metrics, "processor": processor}
    return templates


def render(name: str, **values: Any) -> str:
    return plain(_templates().get_template(f"{name}.md").render(values)).strip()


def template_hashes() -> dict[str, str]:
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in sorted(AGENT_TEAM.glob("*.md"))}


def worker_system(state: RunState) -> str:
    """The same for every worker of a run, so that they share it in the model's cache."""
    return "" if is_pass_or_fail(state.task) else render("worker", state=state, task=state.task)


def assignment(state: RunState, worker: Worker, **values: Any) -> str:
    if is_pass_or_fail(state.task):
        return plain(state.task.instruction).strip()
    return render("assignment", state=state, worker=worker, role=worker.role, **values)
