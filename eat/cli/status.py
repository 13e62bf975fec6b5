"""`eat status`, and the summary that a run ends with."""

import math
import shlex
from typing import Any

from eat.cli.console import print_json, say
from eat.journal.events import GainMeasured, RunEnded
from eat.journal.folder import RunFolder, find_run
from eat.journal.state import Candidate, RunState
from eat.journal.store import read_state
from eat.text import brief, dollars, duration, number

STOPS = {
    "budget": "its budget is spent",
    "iterations": "it ran its iterations",
    "time": "its time is up",
    "target": "it reached its target",
    "plateau": "further teams brought no gain (a run with --off plateau-stop would go on)",
    "user": "you stopped it",
    "error": "it could not go on",
}
SHOWN = 8


def status(run: str | None, as_json: bool) -> None:
    folder = find_run(run)
    # Asked first: a run that ends between the two is then seen to have ended, and not to have been interrupted.
    live = folder.is_live()
    state = read_state(folder.journal)
    if as_json:
        print_json(report(folder, state, live))
    else:
        say(summary(folder, state, live=live, detailed=True))


def report(folder: RunFolder, state: RunState, live: bool) -> dict[str, Any]:
    total = state.spend.total
    return {
        "run_id": state.first.run_id,
        "task": state.task.name,
        "state": state.condition(live),
        "stop_reason": state.stop_reason,
        "message": state.ending.message if state.ending else "",
        "iterations": len(state.iterations),
        "elapsed_sec": round(state.elapsed_sec, 1),
        "budget_usd": state.limits.budget_usd,
        "spent_usd": round(total.spent_usd, 10),
        "estimated_usd": round(total.estimated_usd, 10),
        "hard_budget": state.machine.hard_budget,
        "payment": state.machine.payment,
        "isolated": state.machine.isolated,
        "labels": state.settings.labels,
        "start_score": state.start.result.score,
        "champion": {"commit": state.champion.candidate.commit, "score": state.champion.score},
        "gain": state.gain and gain_report(state.gain),
        "repository": str(folder.repository),
        "workers": [
            {
                "iteration": worker.iteration,
                "role": worker.role.name,
                "branch": worker.branch,
                "state": worker.end.ending if worker.end else "working" if worker.base else "waiting",
                "spent_usd": round(state.spend.payers[worker.id].spent_usd, 10),
            }
            for worker in state.workers.values()
        ],
        "candidates": [
            {
                "commit": candidate.commit,
                "iteration": candidate.worker.iteration,
                "role": candidate.worker.role.name,
                "outcome": candidate.result.outcome,
                "score": candidate.result.score,
                "promoted": candidate.promoted,
                "merge": candidate.is_merge,
                "void": candidate.void,
            }
            for candidate in state.candidates.values()
            if candidate.worker
        ],
    }


def gain_report(gain: GainMeasured) -> dict[str, Any]:
    return {name: getattr(gain, name) for name in gain.__struct_fields__ if name != "at"}


def describe_gain(gain: GainMeasured) -> str:
    inputs = "held-out inputs" if gain.split == "heldout" else "the eval's inputs"
    if gain.problem:
        return f"No gain is claimed: measured afresh on {inputs}, {gain.problem}."
    if gain.interval is None or gain.start is None or gain.champion is None:
        return f"Measured afresh on {inputs}, the champion scores {number(gain.champion)}, and the start fails."
    change = gain.champion - gain.start
    percent = f", {change / abs(gain.start):+.1%}" if gain.start else ""
    figures = f"{number(gain.start)} to {number(gain.champion)} ({change:+.4g}{percent})"
    method = (
        f"95% interval {gain.interval[0]:+.4g} to {gain.interval[1]:+.4g}, from {gain.pairs} fresh pairs on {inputs}"
    )
    return f"Verified gain: {figures}; {method}." if gain.claimed else f"No gain is claimed: {figures}; {method}."


def summary(folder: RunFolder, state: RunState, *, live: bool = False, detailed: bool = False) -> str:
    total, champion, ending, now = state.spend.total, state.champion.candidate, state.ending, state.condition(live)
    why = f": {STOPS[ending.reason]}" if isinstance(ending, RunEnded) else ""
    count = f"{len(state.iterations)} iteration{'s' * (len(state.iterations) != 1)}"
    lines = [f"Run {folder.name} {'is ' * (not why)}{now} after {count} and {duration(state.elapsed_sec)}{why}."]
    lines += [ending.message] if detailed and ending and ending.message else []
    lines.append(f"Start  {number(state.start.result.score) if state.start.result.score is not None else 'incorrect'}")
    origin = f"{champion.short}, by {champion.worker.id}" if champion.worker else "the start: nothing was shown better"
    lines.append(f"Best   {number(state.champion.score)} ({origin})")
    budget = f" of {dollars(state.limits.budget_usd)}" if state.limits.budget_usd else ""
    worst = f", of which {dollars(total.estimated_usd)} is a worst case" if total.estimated_usd > 0 else ""
    lines.append(f"Spent  {dollars(total.spent_usd)}{budget}{worst}{_money_caveat(state)}")
    if state.gain:
        lines.append(describe_gain(state.gain))
    elif champion.worker and now != "running":
        lines.append(f"The gain has not been verified yet: eat verify {shlex.quote(folder.name)}")
    if champion.review and champion.review.follows_rules is None:
        lines.append("The champion was a great jump, and its review gave no verdict. Read its diff.")
    if not state.machine.isolated:
        lines.append("This run was not isolated.")
    if detailed:
        lines += [f"At work: {name}, {len(w.candidates)} evals" for name, w in state.live.items() if w.base and live]
        latest = [candidate for candidate in state.candidates.values() if candidate.worker][-SHOWN:]
        lines += ["Latest candidates:"] * bool(latest) + [_describe(candidate) for candidate in latest]
    return "\n".join([*lines, _next_step(folder, state, now)])


def _money_caveat(state: RunState) -> str:
    notional = "; a subscription's dollars are notional" if state.machine.payment == "subscription" else ""
    return "" if state.machine.hard_budget else f" (not a hard budget{notional})"


def _describe(candidate: Candidate) -> str:
    result, marks = candidate.result, " promoted" * candidate.promoted + " void" * candidate.void
    outcome = result.outcome if result.score is None else number(result.score)
    author = candidate.worker.id if candidate.worker else ""
    return f"  {candidate.short} {author}: {outcome}{marks}  {brief(candidate.summary, 70)}".rstrip()


def _next_step(folder: RunFolder, state: RunState, now: str) -> str:
    name = shlex.quote(folder.name)
    if now == "running":
        return f'Next: eat note {name} "TEXT", eat pause {name} or eat stop {name}'
    if now != "finished":
        return f"Next: eat resume {name}"
    if not all(worker.done for worker in state.workers.values()):
        return f"Some work is not judged yet. Next: eat resume {name} --iterations {len(state.iterations)}"
    if state.champion.candidate.worker:
        return f"Next: eat apply {name}"
    assert isinstance(state.ending, RunEnded)
    more = {
        "budget": f" --budget {2 * (state.limits.budget_usd or 0):.15g}",
        "iterations": f" --iterations {2 * len(state.iterations)}",
        "time": f" --time {math.ceil(2 * (state.limits.time_sec or 0))}s",
    }
    return f"Next: eat resume {name}{more.get(state.ending.reason, '')}"
