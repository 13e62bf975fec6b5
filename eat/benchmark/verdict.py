"""What a trial's measurements come to: whether it passed, and if it went wrong, how."""

from eat.journal.events import Result
from eat.journal.state import RunState

NOISE = 0.05
"""Where the start's own score varies, a smaller gain than this share of it is no pass."""
ENDINGS = {
    "time": "agent_timeout",
    "silent": "agent_timeout",
    "budget": "budget_exhausted",
    "failed": "unknown_agent_error",
}
OUTCOMES = {"timeout": "test_timeout", "crashed": "test_crashed", "malformed": "parse_error"}


def passes(state: RunState, result: Result, start: float | None) -> bool:
    """Better than the start. Where that fails or has no score, the full reward, or any score for a program's own."""
    task, score = state.task, result.score
    if score is None:
        return False
    if task.screen:
        return result.metrics.get("passed") == 1
    if start is None or (before := state.start.result.score) is None:
        return score >= 1 or not task.packaged or task.config.portable or task.sign < 0
    margin = 0 if start == before else max(NOISE * abs(start), abs(start - before))
    return task.sign * (score - start) > margin


def speedup(state: RunState) -> float | None:
    """How many times better than the start. As in FC-Eval, work that fails counts as the start itself."""
    if (verdict := state.verdict) is None:
        return None
    if verdict.start is None:
        return _bounded(told) if (told := verdict.result.metrics.get("speedup", 0)) > 0 else None
    return ratio(state, verdict.result.score, verdict.start)


def ratio(state: RunState, score: float | None, start: float) -> float | None:
    if start <= 0 or (score is not None and score <= 0):
        return None
    return 1.0 if score is None else float(_bounded(score / start) ** state.task.sign)


def _bounded(speedup: float) -> float:
    """Any finite score can be printed, and one trial's must not overflow the figures of all."""
    return min(max(speedup, 1e-50), 1e50)


def failure_mode(state: RunState) -> str:
    """FC-Eval's names, and three more. An agent that was stopped is still verified, and can pass."""
    assert state.verdict is not None
    if mode := OUTCOMES.get(state.verdict.result.outcome):
        return mode
    workers = state.iterations[-1].workers if state.iterations else []
    modes = {worker.failure_mode or ENDINGS.get(worker.end.ending if worker.end else "", "none") for worker in workers}
    return modes.pop() if len(modes) == 1 else "none" if modes else "budget_exhausted"
