"""`eat runs list`, `status` and `summarize`."""

import shlex
from collections import Counter
from contextlib import suppress

from eat.benchmark import results as reading
from eat.benchmark.plan import find_benchmark
from eat.benchmark.records import TrialResult
from eat.benchmark.results import RESULTS, Results
from eat.cli.comparison import show_comparison
from eat.cli.console import print_json, say
from eat.documents import spelling
from eat.errors import BadInput
from eat.journal.folder import RunFolder, all_benchmarks, traces_root
from eat.text import brief, did_you_mean, dollars, duration, number

OVERVIEW = ("id", "state", "n_trials", "n_resolved", "n_unresolved", "accuracy", "total_cost", "budget_usd")
SHOWN_ERRORS = 3


def which(run: str | None, run_id: str | None) -> str | None:
    if run and run_id and run != run_id:
        raise BadInput(f"Both `{run}` and --run-id {run_id} name a benchmark. Give one of them.")
    return run or run_id


def list_runs(as_json: bool) -> None:
    rows: list[dict[str, object]] = []
    for folder in all_benchmarks():
        try:
            results = reading.summarize(folder.path)
        except BadInput as error:
            rows.append({"id": folder.name, "state": "damaged", "line": f"{folder.name}: {error}"})
        else:
            agents = [each.agent for each in results.agents]
            line = f"{_headline(folder, results)} Agents: {', '.join(agents)}."
            rows.append({key: getattr(results, key) for key in OVERVIEW} | {"agents": agents, "line": line})
    lines = [str(row.pop("line")) for row in rows]
    if as_json:
        return print_json(rows)
    say("\n".join(lines) or f"There is no benchmark in {traces_root()}. Try: eat benchmark speedups --agent oracle")


def status(run: str | None, run_id: str | None, as_json: bool) -> None:
    folder = find_benchmark(which(run, run_id))
    results = reading.summarize(folder.path)
    if as_json:
        counts = Counter(record.state for record in results.results if not record.reference)
        overview = {key: getattr(results, key) for key in OVERVIEW}
        return print_json(overview | {"counts": dict(counts), "results": results.results})
    say("\n".join([_headline(folder, results), *map(describe_trial, results.results), *_next_step(folder, results)]))


def summarize(run: str | None, run_id: str | None, against: str | None, as_json: bool) -> None:
    folder = find_benchmark(which(run, run_id))
    results = reading.summarize(folder.path)
    if not folder.is_live():
        with suppress(OSError):  # A folder that can only be read still has a summary.
            results.write(folder.path)
    if against:
        labels = {spelling(each.agent): each.agent for each in results.agents}
        if (label := labels.get(spelling(against))) is None:
            raise BadInput(f"--against {against}: no such agent took part. {did_you_mean(against, labels.values())}")
        against, results.comparisons = label, results.against(label)
    print_json(results) if as_json else show_summary(folder, results, against)


def describe_trial(record: TrialResult) -> str:
    name = record.trial_name + " (for reference)" * record.reference
    if record.state != "finished":
        return f"  {name}: {record.state}{': ' * bool(record.message)}{brief(record.message, 200)}"
    facts = [
        "passed" if record.is_resolved else "did not pass",
        f"score {number(record.score)}" if record.score is not None else record.outcome,
        f"{record.speedup:.2f}x the start" if record.speedup else "",
        record.failure_mode if record.failure_mode != "none" else "",
        dollars(record.total_cost) if record.total_cost else "",
        duration(record.sec),
    ]
    return f"  {name}: {', '.join(filter(None, facts))}"


def show_summary(folder: RunFolder, results: Results, against: str | None = None) -> None:
    say(_headline(folder, results))
    show_comparison(results, against, f"eat runs summarize {shlex.quote(folder.name)}")
    for message in list(dict.fromkeys(r.message for r in results.results if r.state == "error"))[:SHOWN_ERRORS]:
        say(message, "red")
    say("\n".join([f"Brackets hold 95% intervals. All figures: {folder.path / RESULTS}", *_next_step(folder, results)]))


def _headline(folder: RunFolder, results: Results) -> str:
    done = results.n_resolved + results.n_unresolved
    budget = f" of {dollars(results.budget_usd)}" if results.budget_usd else ""
    spent = f"{dollars(results.total_cost)}{budget} spent" + " (not a hard budget)" * (not results.hard_budget)
    counts = f"{done} of {results.n_trials} trials done, {results.n_resolved} passed"
    return f"Benchmark {folder.name}, {results.state}: {counts}, {spent}."


def _next_step(folder: RunFolder, results: Results) -> list[str]:
    if results.state in ("finished", "running"):
        return []
    more = f" --budget {2 * (results.budget_usd or 0):.15g}" * (results.state == "out of budget")
    return [f"Only finished trials count. Next: eat runs resume {shlex.quote(folder.name)}{more}"]
