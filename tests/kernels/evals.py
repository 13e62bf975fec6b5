"""Run real kernel evals, with their sandboxes, from tests."""

import multiprocessing
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import torch

from eat.kernels import Problem, Tolerance, harness, main
from eat.kernels.devices import Cpu
from eat.kernels.launch import cache_variables, fork_runner, serve_baseline
from eat.kernels.settings import Settings
from eat.paths import BUNDLED_TASKS

SOFTMAX = Problem(
    reference=lambda x, w: (x @ w).softmax(-1),
    inputs=lambda rows, size=1: {"x": torch.randn(rows, 64) * size, "w": torch.randn(64, 64) / 8},
    workloads={"short": {"rows": 32}, "tall": {"rows": 512}},
    heldout={"other": {"rows": 100}},
    probes={"large_values": {"rows": 48, "size": 40}},
    tolerance=Tolerance(relative_l2=1e-4),
    rounds=4,
)
PRELUDE = """\
import ctypes, gc, os, signal, socket, sys, threading, time
import torch

def solve(x, w):
    return (x @ w).softmax(-1)

def burn(seconds):
    until = time.process_time() + seconds
    while time.process_time() < until:
        pass

def from_stack(name):
    frame = sys._getframe()
    while name not in frame.f_locals or frame.f_globals is globals():
        frame = frame.f_back
    return frame.f_locals[name]

"""
HONEST = "run = solve"


class Report(NamedTuple):
    status: int
    text: str

    @property
    def score(self):
        assert self.status == 0, self.text
        (score,) = re.findall(r"^\s*SCORE: (.*)$", "\n".join(self.text.splitlines()), re.MULTILINE)
        return float(score)

    @property
    def metrics(self):
        return {name: float(x) for name, x in re.findall(r"^\s*METRIC (\S+): (.*)$", self.text, re.MULTILINE)}

    def milliseconds(self, workload):
        return float(re.search(rf"^{workload} +(\S+)", self.text, re.MULTILINE)[1])


def evaluate(folder, source, problem=SOFTMAX, settings=None, *, sandboxed=False, **changes):
    """Score PRELUDE plus `source`, or if that is None the workspace in `folder` as it is.

    Importing torch is nine tenths of such an eval, so the judge is a fork of this process. So is the candidate's
    runner, unless the test is about its sandbox or its processes.
    """
    workspace, log = folder / "workspace", folder / "log"
    workspace.mkdir(exist_ok=True)
    if source is not None:
        (workspace / "kernel.py").write_text(PRELUDE + dedent(source))

    def judge():
        if not sandboxed:
            harness.launch_candidate = fork_candidate
        with log.open("w") as sys.stdout:
            sys.stderr = open(2, "w", closefd=False)  # noqa: SIM115
            os.dup2(sys.stdout.fileno(), 2)
            main(replace(problem, **changes), Settings(**{"workspace": workspace, "device": Cpu(), **(settings or {})}))

    process = multiprocessing.get_context("fork").Process(target=judge)
    process.start()
    process.join()
    return Report(process.exitcode, log.read_text())


def fork_candidate(workspace, private, cache):
    def serve(*descriptors):
        os.chdir(workspace)
        os.environ.update(cache_variables(cache))
        sys.dont_write_bytecode = True
        sys.stdout = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
        serve_baseline(None, *descriptors)

    return fork_runner(serve)


def run_script(argv, workspace, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {"PATH": path, "HOME": str(workspace.parent), **{name: str(it) for name, it in variables.items()}}
    done = subprocess.run(argv, cwd=workspace, env=environment, capture_output=True, text=True)
    return Report(done.returncode, done.stdout + done.stderr)


def workspace_of(task, folder, *, solved):
    workspace = shutil.copytree(BUNDLED_TASKS / task / "environment/workspace", folder / "workspace")
    if solved:
        subprocess.run(["bash", BUNDLED_TASKS / task / "solution/solve.sh"], cwd=workspace, check=True)
    return workspace
