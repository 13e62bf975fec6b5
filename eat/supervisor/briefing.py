"""The supervisor's briefing: bounded in size, however long the run."""

from collections.abc import Mapping, Sequence

from eat.briefing.evidence import lines, records
from eat.briefing.library import Entry
from eat.briefing.prompts import fitting, render
from eat.gateway.prices import ALIASES, Prices, UnknownModel
from eat.journal.events import Usage
from eat.journal.state import RunState, Worker
from eat.judge.duel import eval_noise
from eat.supervisor.base import Room
from eat.text import dollars

MAX_CHARS = 20_000
"""Under 8,000 tokens even at two and a half characters a token."""
ENDINGS = {
    "finished": "ended by itself",
    "budget": "stopped when its dollars ran out",
    "time": "stopped when its minutes ran out",
    "silent": "stopped for making no progress",
    "failed": "failed",
    "stopped": "stopped with the run",
}
NICKNAMES = {model: alias for alias, model in ALIASES.items()}
TYPICAL_CALL = Usage(cache_write=1400, cache_read=50_000, output=600)


def latest_workers(state: RunState) -> list[Worker]:
    """With overlap, a straggler of an earlier iteration has news too, as has one that awaits the gate."""
    since, last = state.iterations[-1].started_sec if state.iterations else 0, len(state.iterations)
    return [w for w in state.workers.values() if w.iteration == last or not w.done or w.ended_sec > since]


def briefing(
    state: RunState,
    room: Room,
    prices: Prices,
    library: list[Entry],
    files: Sequence[str] = (),
    changes: Mapping[str, str] | None = None,
) -> str:
    """`files` are the champion's editable ones, and `changes` the latest workers' diffs in brief."""
    settings, latest = state.settings, latest_workers(state)
    # A first valid score is a promotion with no gain to put a figure on.
    promoted = {
        reign.candidate.worker.id for reign in state.reigns if reign.candidate.worker and not reign.candidate.void
    }
    told = promoted | {worker.id for worker in latest}
    text = render(
        "briefing",
        state=state,
        task=state.task,
        room=room,
        noise=eval_noise(state),
        models=_price_list(
            (settings.models or [*ALIASES]) if settings.uses("model-choice") else [settings.model], prices
        ),
        endings=ENDINGS,
        latest=latest,
        changes=changes or {},
        tried=[w for w in state.workers.values() if w.id not in told],
        lines=lines(state),
        roles=[role for role in records(state, lambda worker: worker.role.name) if role.gain],
        by_model=records(
            state, lambda worker: worker.role.model and NICKNAMES.get(worker.role.model, worker.role.model)
        ),
        library=library,
        files=files,
    )
    return _shorten(text)


def record(state: RunState, library: list[Entry]) -> str:
    """All that the briefing has no room for."""
    return render("record", state=state, endings=ENDINGS, library=library)


def _price_list(models: list[str], prices: Prices) -> list[str]:
    rows = []
    for model in models[:8]:
        try:
            tariff = prices.of(model)
        except UnknownModel:
            continue
        rates = tariff.rates()
        listed = " / ".join(f"{rate * 1e6:.3g}" for rate in (rates.input, rates.cache_read, rates.output))
        rows.append(f"{model} {listed} ({dollars(100 * tariff.cost(TYPICAL_CALL))})")
    return rows


def _shorten(text: str) -> str:
    """Every part has its own bound. If they are all full at once, each gives up its end; record.md has the rest."""
    if len(text) <= MAX_CHARS:
        return text
    parts = text.split("\n#")
    kept = ("# Instructions from the user", "# Details", "# Briefing")
    fixed = sum(len(part) + 2 for part in parts if part.startswith(kept))
    ratio = (MAX_CHARS - fixed) / (len(text) - fixed)
    cut = (p if p.startswith(kept) else "\n".join(fitting(p.split("\n"), int(len(p) * ratio) - 2)) for p in parts)
    return "\n#".join(filter(None, cut))
