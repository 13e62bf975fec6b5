"""One kernel eval from start to end."""

import json
import os
import sys
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NoReturn

import torch

from eat.kernels.contest import Contest, cases_of
from eat.kernels.contestant import Contestant
from eat.kernels.errors import EvalFault, Rejected
from eat.kernels.freezer import require_own_proc
from eat.kernels.launch import AS_BASELINE, cache_variables, fork_runner, launch_candidate, rerun_eval, serve_baseline
from eat.kernels.problem import Problem
from eat.kernels.report import Verdict, render, score_of
from eat.kernels.runner import Orders
from eat.kernels.scan import mentions
from eat.kernels.secrecy import private_paths, require_candidate_apart
from eat.kernels.settings import Settings


def main(problem: Problem, settings: Settings | None = None) -> NoReturn:
    """Score the workspace's candidate, print the report and end the process: with 0 unless the eval is at fault."""
    if descriptors := os.environ.pop(AS_BASELINE, None):
        serve_baseline(problem.baseline or problem.reference, *map(int, descriptors.split()))
    try:
        require_own_proc()
        settings = settings or Settings.from_environment()
        verdict = _evaluate(problem, settings)
    except EvalFault as fault:
        sys.exit(f"The eval is at fault. {fault}")
    score = score_of(verdict, problem)
    if settings.logs:
        settings.logs.mkdir(parents=True, exist_ok=True)
        (settings.logs / "reward.json").write_text(json.dumps({"reward": score}))
    print(render(verdict, score), flush=True)
    # Tearing torch down would add a tenth to a short eval.
    os._exit(0)


def _evaluate(problem: Problem, settings: Settings) -> Verdict:
    torch.set_grad_enabled(False)
    device, timeout_sec = settings.device, problem.call_timeout_sec
    orders = Orders(device, problem.entry, problem.in_place, problem.prepare_from, problem.forbidden, problem.graph)
    cases, rejection = cases_of(problem, settings), None
    device.choose_cores()
    with ExitStack() as stack:
        cache = settings.cache or Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        # Apart from the candidate's, which could otherwise plant a slow baseline or a wrong reference.
        own_cache = (settings.kept_cache or cache) / "baseline"
        os.environ.update(cache_variables(own_cache))
        serve = partial(serve_baseline, problem.baseline or problem.reference)
        process = fork_runner(serve) if device.survives_fork else rerun_eval()
        baseline = Contestant(process, orders._replace(forbidden=()), timeout_sec, trusted=True)
        stack.enter_context(closing(baseline))
        private = [*private_paths(problem, settings.workspace), own_cache]
        process = launch_candidate(settings.workspace, private, cache / "candidate")
        candidate = stack.enter_context(closing(Contestant(process, orders, timeout_sec, trusted=False)))
        device.open()
        baseline.start()
        try:
            candidate.start()
            Contest(problem, settings, candidate, baseline).run(cases)
        except Rejected as error:
            rejection = str(error)
    require_candidate_apart(problem, settings.workspace)
    output, notes = candidate.output.decode(errors="replace"), mentions(problem, settings.workspace, private)
    return Verdict(cases, rejection, output, notes, _conditions(problem, settings))


def _conditions(problem: Problem, settings: Settings) -> str:
    notes = [f"Score: {problem.mean} mean speedup"]
    notes += ["graph replay"] * (problem.graph and settings.device.staged)
    notes += ["held-out split"] * settings.heldout + ["quick subset, not ranked"] * settings.quick
    device = settings.device.describe()
    return f"Baseline: {problem.baseline_name}. Device: {device}. Scale: {problem.scale}. {', '.join(notes)}."
