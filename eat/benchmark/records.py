"""One trial's row of results.json, read from its journal. Fields that FC-Eval also has keep its names."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from eat.benchmark.plan import Slot, set_up_log
from eat.benchmark.verdict import failure_mode, ratio, speedup
from eat.journal import events as e
from eat.journal.folder import RunFolder
from eat.journal.state import RunState
from eat.journal.store import replay
from eat.tasks.kinds import is_pass_or_fail

State = Literal["waiting", "running", "interrupted", "error", "finished"]


class TrialResult(Struct):
    trial_name: str
    suite: str
    task_id: str
    agent: str
    model: str | None
    attempt: int
    reference: bool
    state: State = "waiting"
    message: str = ""
    is_resolved: bool | None = None
    is_correct: bool | None = None
    failure_mode: str = "unset"
    outcome: e.Outcome = "pending"
    score: float | None = None
    start_score: float | None = None
    speedup: float | None = None
    advantage: float | None = None
    metrics: dict[str, float] = {}
    commit: str | None = None
    total_cost: float = 0
    estimated_cost: float = 0
    """The part of the cost that is a worst case."""
    hard_budget: bool = True
    total_input_tokens: int = 0
    total_output_tokens: int = 0
    curve: list[tuple[float, float]] = []
    """Dollars spent and the speedup reached, at each eval that was the best so far and at the one before it."""
    sec: float = 0
    trial_started_at: str | None = None
    agent_started_at: str | None = None
    agent_ended_at: str | None = None
    trial_ended_at: str | None = None
    verifier_log: str | None = None
    recording_path: str | None = None


def read_trial(benchmark: Path, slot: Slot) -> TrialResult:
    trial, folder = slot.trial, RunFolder(benchmark / slot.name)
    record = TrialResult(slot.name, trial.suite, trial.task, trial.agent, trial.model, trial.attempt, trial.reference)
    if folder.journal.exists():
        record.state = "running" if folder.is_live() else "interrupted"
        _read(record, folder)
    if record.state in ("waiting", "interrupted") and (log := set_up_log(benchmark, slot.pairing)).exists():
        record.state, record.message = "error", log.read_text(errors="replace").strip()
        record.failure_mode = "setup_timeout" if "failed. It took more than" in record.message else "setup_failed"
    return record


def _read(record: TrialResult, folder: RunFolder) -> None:
    for event, state in replay(folder.journal):
        _see(record, event, state)
    if _ends_level(record.curve):
        record.curve.pop()
    total, ending = state.spend.total, state.ending
    record.total_cost, record.estimated_cost = total.spent_usd, total.estimated_usd
    record.hard_budget, record.sec = state.machine.hard_budget, round(state.elapsed_sec, 3)
    if casts := sorted(folder.agents.glob("*/logs/agent.cast")):
        record.recording_path = str(casts[-1].relative_to(folder.path.parent))
    if (verdict := state.verdict) and isinstance(ending, e.RunEnded):
        result = verdict.result
        record.state, record.message, record.commit = "finished", result.reason, verdict.commit
        record.outcome, record.score, record.metrics = result.outcome, result.score, result.metrics
        record.is_resolved, record.start_score, record.speedup = verdict.passed, verdict.start, speedup(state)
        is_valid = verdict.passed if is_pass_or_fail(state.task) else result.score is not None
        record.is_correct = is_valid or result.metrics.get("correct") == 1
        record.failure_mode, record.verifier_log = failure_mode(state), f"{record.trial_name}/{verdict.log}"
    elif ending and ending.message:
        record.state, record.message, record.failure_mode = "error", ending.message, "unknown"


def _see(record: TrialResult, event: e.Event, state: RunState) -> None:
    match event:
        case e.RunStarted():
            record.trial_started_at = _moment(event)
        case e.WorkerStarted():
            record.agent_started_at = record.agent_started_at or _moment(event)
        case e.WorkerEnded():
            record.agent_ended_at = _moment(event)
        case e.RunEnded():
            record.trial_ended_at = _moment(event)
        case e.CallSettled(usage=usage) if usage:
            record.total_input_tokens += usage.context
            record.total_output_tokens += usage.output
        case e.Measured(purpose="candidate") if (start := state.start.result.score) is not None:
            _extend(record.curve, state.spend.total.settled_usd, ratio(state, event.result.score, start) or 1)
        case e.Voided():
            best = state.best(list(state.candidates.values()))
            most = ratio(state, best.result.score, state.start.result.score or 0) if best else None
            record.curve = [point for point in record.curve if point[1] <= (most or 0)]


def _extend(curve: list[tuple[float, float]], usd: float, reached: float) -> None:
    """Of a stretch without gain only the last eval is kept: the next gain came after it."""
    best = curve[-1][1] if curve else 1.0
    if reached <= best and _ends_level(curve):
        curve.pop()
    curve.append((usd, max(reached, best)))


def _ends_level(curve: list[tuple[float, float]]) -> bool:
    return bool(curve) and curve[-1][1] == (curve[-2][1] if len(curve) > 1 else 1)


def _moment(event: e.Event) -> str:
    return datetime.fromtimestamp(event.at, UTC).isoformat()
