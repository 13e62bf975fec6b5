"""results.json, which can be made again from the plan and the trials' journals at any time."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean

from msgspec import Struct

from eat.benchmark.compare import AgentSummary, Comparison, compare, speedup_percentage, summarize_agent, task_of
from eat.benchmark.plan import Plan, read_plan, write_json
from eat.benchmark.records import TrialResult, read_trial
from eat.journal.folder import RunFolder

RESULTS = "results.json"


class Results(Struct):
    """The figures at the top pool all agents' finished trials."""

    id: str
    state: str
    n_trials: int
    n_resolved: int
    n_unresolved: int
    accuracy: float | None
    pass_at_k: dict[int, float]
    mean_speedup_percentage: float | None
    mean_advantage: float | None
    budget_usd: float | None
    trial_budget_usd: float | None
    hard_budget: bool
    total_cost: float
    mean_cost_per_task: float | None
    cost_by_agent_model: dict[str, float]
    failure_modes: dict[str, int]
    resolved_ids: list[str]
    unresolved_ids: list[str]
    left_out: list[str]
    agents: list[AgentSummary]
    comparisons: list[Comparison]
    results: list[TrialResult]

    def against(self, agent: str) -> list[Comparison]:
        """Each other agent's comparison with this one."""
        trials = {each.agent: _of(each.agent, self.results) for each in self.agents}
        return list(filter(None, (compare(own, trials[agent]) for label, own in trials.items() if label != agent)))

    def write(self, folder: Path) -> None:
        write_json(folder / RESULTS, self)


def summarize(folder: Path) -> Results:
    live, plan = RunFolder(folder).is_live(), read_plan(folder)
    return collect(plan, [read_trial(folder, slot) for slot in plan.slots()], live=live)


def collect(plan: Plan, records: list[TrialResult], *, live: bool) -> Results:
    _add_advantages(plan, records)
    counted = [record for record in records if not record.reference]
    done = [record for record in counted if record.state == "finished"]
    by_agent = [_of(each.label, records) for each in plan.contestants]
    agents = [summarize_agent(own) for own in by_agent]
    resolved, unresolved = ([r.task_id for r in done if r.is_resolved is wanted] for wanted in (True, False))
    advantages = [record.advantage for record in done if record.advantage is not None]
    return Results(
        id=plan.id,
        state=_state(plan, records, live),
        n_trials=len(counted),
        n_resolved=len(resolved),
        n_unresolved=len(unresolved),
        accuracy=len(resolved) / len(done) if done else None,
        pass_at_k=_pass_at_k(done),
        mean_speedup_percentage=speedup_percentage(done),
        mean_advantage=fmean(advantages) if advantages else None,
        budget_usd=plan.settings.limits.budget_usd,
        trial_budget_usd=plan.trial_usd,
        hard_budget=all(record.hard_budget for record in records),
        total_cost=sum(record.total_cost for record in records),
        mean_cost_per_task=fmean(record.total_cost for record in done) if done else None,
        cost_by_agent_model={f"{each.agent}:{each.model or each.agent}": each.total_cost for each in agents},
        failure_modes=dict(sum((Counter(each.failure_modes) for each in agents), Counter())),
        resolved_ids=resolved,
        unresolved_ids=unresolved,
        left_out=plan.left_out,
        agents=agents,
        comparisons=list(filter(None, (compare(*pair) for pair in combinations(by_agent, 2)))),
        results=records,
    )


def _of(agent: str, records: Sequence[TrialResult]) -> list[TrialResult]:
    return [record for record in records if record.agent == agent and not record.reference]


def _add_advantages(plan: Plan, records: Sequence[TrialResult]) -> None:
    """The speedup less the oracle's, which a FormulaCode task measures itself."""
    oracles = {each.label for each in plan.contestants if each.is_oracle}
    speedups = defaultdict(list)
    for record in records:
        if (record.reference or record.agent in oracles) and record.speedup and record.is_correct:
            speedups[task_of(record)].append(record.speedup)
    for record in records:
        measured = speedups.get(task_of(record))
        oracle = record.metrics.get("oracle_speedup") or (fmean(measured) if measured else None)
        record.advantage = record.speedup - oracle if record.speedup and oracle else None


def _pass_at_k(done: Sequence[TrialResult]) -> dict[int, float]:
    """The chance that k attempts hold a pass, estimated without bias."""
    tries = Counter((task_of(record), record.agent) for record in done)
    fails = Counter((task_of(record), record.agent) for record in done if not record.is_resolved)
    return {
        k: fmean(1 - math.comb(fails[key], k) / math.comb(count, k) for key, count in tries.items())
        for k in range(1, min(min(tries.values(), default=0), 100) + 1)
    }


def _state(plan: Plan, records: Sequence[TrialResult], live: bool) -> str:
    states = {record.state for record in records}
    if states == {"finished"}:
        return "finished"
    if live or "error" in states:
        return "running" if live else "failed"
    left = (plan.settings.limits.budget_usd or 0) - sum(record.total_cost for record in records)
    return "out of budget" if "interrupted" not in states and left < (plan.trial_usd or 0) - 1e-9 else "interrupted"
