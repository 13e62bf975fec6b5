"""A benchmark's agents side by side."""

from collections.abc import Callable

from eat.benchmark.compare import NO_INTERVAL, AgentSummary, Comparison, side
from eat.benchmark.intervals import Estimate
from eat.benchmark.results import Results
from eat.cli.console import say
from eat.text import brief, dollars

MOST_PAIRS = 3


def show_comparison(results: Results, against: str | None, command: str) -> None:
    """A sentence for each pair of a few agents. Of more, a row for each against the best, or against the one named."""
    ranked = sorted(results.agents, key=_merit, reverse=True)
    _table([_own_row(each) for each in ranked])
    if against is None and len(results.comparisons) <= MOST_PAIRS:
        for found in results.comparisons:
            details = ", ".join(f"{name.lower()} {figure}" for name, figure in _figures(found).items() if figure)
            say(f"{found.verdict}\n  On {found.tasks} task{'s' * (found.tasks > 1)}: {details}")
        return
    names = [each.agent for each in ranked]
    chosen = against or next(name for name in names if name != "oracle")
    others = sorted(results.against(chosen), key=lambda found: names.index(found.agent))
    say(f"\nAgainst {chosen}" + (":" if against else f" (for another: {command} --against AGENT):"))
    _table([_row_against(found) for found in others])
    if any(found.figure[0].low is None for found in others):
        say(NO_INTERVAL)


def _merit(agent: AgentSummary) -> list[float]:
    return [each.mean if each else 0 for each in (agent.speedup, agent.accuracy)] + [agent.trials > 0]


def _own_row(agent: AgentSummary) -> dict[str, str]:
    return {
        "Agent": brief(agent.agent, 60),
        "Trials": str(agent.trials),
        "Accuracy": _figure(agent.accuracy, "{:.0%}".format),
        "Speedup": _figure(agent.speedup, _times),
        "Advantage": _figure(agent.advantage, "{:+.2f}".format),
        "Cost a trial": _figure(agent.cost, dollars),
        "Failures": ", ".join(f"{count} {mode}" for mode, count in agent.failure_modes.items()),
    }


def _row_against(found: Comparison) -> dict[str, str]:
    verdict = side(*found.figure)
    if found.speedup_at_equal_cost and (equal := side(found.speedup_at_equal_cost, 1)) != verdict:
        verdict += f"; at equal cost {equal}"
    return {"Agent": brief(found.agent, 60), "Tasks": str(found.tasks), **_figures(found), "Verdict": verdict}


def _figures(found: Comparison) -> dict[str, str]:
    return {
        "Speedup": _figure(found.speedup, _times),
        "At equal cost": _figure(found.speedup_at_equal_cost, _times),
        "Accuracy": _figure(found.accuracy, "{:+.0%}".format),
    }


def _table(rows: list[dict[str, str]]) -> None:
    """Without empty columns. No cell is cut or wrapped, however narrow the terminal."""
    columns = [[title, *(row[title] for row in rows)] for title in (rows[0] if rows else ())]
    padded = ([cell.ljust(max(map(len, column))) for cell in column] for column in columns if any(column[1:]))
    for cells in zip(*padded, strict=True):
        say("  ".join(cells).rstrip())


def _times(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 1e4 else f"{ratio:.0e}x"


def _figure(estimate: Estimate | None, write: Callable[[float], str]) -> str:
    if estimate is None:
        return ""
    if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        return write(estimate.mean)
    return f"{write(estimate.mean)} [{write(estimate.low)}, {write(estimate.high)}]"
