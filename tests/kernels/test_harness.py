import importlib
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from eat.kernels.contestant import charged
from eat.kernels.freezer import Freezer, Usage
from tests.kernels.evals import HONEST, SOFTMAX, evaluate, run_script
from tests.support.project import EVAL, role

DOCS = Path(__file__).parents[2] / "docs/kernels.md"


def test_report_names_its_conditions_and_the_score_is_the_mean(tmp_path):
    names = {"scale": "tiny", "baseline_name": "torch"}
    report = evaluate(tmp_path, HONEST, settings={"logs": tmp_path / "logs"}, sandboxed=True, **names)
    assert list(report.metrics) == ["short", "tall"]
    assert report.score == pytest.approx(statistics.geometric_mean(report.metrics.values()), abs=1e-3)
    assert re.search(r"Baseline: torch\. Device: CPU.*Scale: tiny", report.text)
    assert json.loads((tmp_path / "logs/reward.json").read_text()) == {"reward": report.score}
    assert [path.name for path in (tmp_path / "workspace").iterdir()] == ["kernel.py"]


def test_one_wrong_element_in_one_workload_fails_the_candidate_and_is_located(tmp_path):
    source = """
        def run(x, w):
            out = solve(x, w)
            if len(x) == 512:
                out[300, 7] = 5
            return out
        """
    report = evaluate(tmp_path, source)
    assert report.score == 0
    assert "incorrect on tall" in report.text
    assert "first mismatch at [300, 7]: got 5," in report.text


def test_quick_eval_times_a_subset_and_keeps_caches_apart(tmp_path):
    source = "open(os.environ['TRITON_CACHE_DIR'] + '/binary', 'w')\nrun = solve"
    settings = {"quick": True, "cache": tmp_path / "cache"}
    report = evaluate(tmp_path, source, settings=settings, sandboxed=True, quick=["tall"])
    assert list(report.metrics) == ["tall"]
    assert "not ranked" in report.text
    assert [path.parts[-3] for path in tmp_path.glob("cache/*/*/binary")] == ["candidate"]


def test_only_the_baseline_has_the_cache_that_outlasts_the_eval(tmp_path):
    def baseline(x, w):
        Path(os.environ["TRITON_CACHE_DIR"], "binary").touch()
        return SOFTMAX.reference(x, w)

    kept = tmp_path / "kept"
    source = f"assert not os.path.exists({str(kept)!r})\nrun = solve"
    assert evaluate(tmp_path, source, settings={"kept_cache": kept}, sandboxed=True, baseline=baseline).score > 0
    assert list(kept.rglob("binary"))


def test_a_run_keeps_a_cache_for_its_evals_and_not_for_its_workers(project):
    evaluation = 'echo >> "$EAT_KEPT_CACHE/evals"; echo "METRIC evals: $(wc -l < "$EAT_KEPT_CACHE/evals")"\n' + EVAL
    project.commit({"eat/eval.sh": evaluation, "eat/task.toml": 'editable = ["src/**"]\nkeeps_cache = true\n'})
    project.run(role("w", "echo 2 > src/a.txt; eat gpu -- sh -c 'test -e /eat/kept || echo unseen'"))
    assert max(event["result"]["metrics"]["evals"] for event in project.events("Measured")) > 2
    assert project.output("1-w") == "unseen\n"


def test_prepare_runs_once_for_each_workload_and_sees_only_fixed_inputs(tmp_path):
    source = """
        def prepare(rows):
            print("prepared", rows)
            return rows
        def run(x, w, rows, meta):
            return solve(x[:meta], w)
        """
    report = evaluate(
        tmp_path,
        source,
        reference=lambda x, w, rows: SOFTMAX.reference(x, w),
        inputs=lambda rows, size=1: {**SOFTMAX.inputs(rows, size), "rows": rows},
        prepare_from=["rows"],
    )
    assert report.score > 0
    assert report.text.count("prepared 512") == 1


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def run(:", "it raised SyntaxError"),
        ("", "kernel.py has no function run"),
        ("run = lambda x, w: ctypes.string_at(0)", "on short, its process ended with status 139"),
        ("run = lambda x, w: time.sleep(99)", "no answer within 3 s"),
    ],
)
def test_broken_candidate_scores_zero_with_the_reason(tmp_path, source, reason):
    report = evaluate(tmp_path, source, sandboxed="status" in reason, call_timeout_sec=3 if "3 s" in reason else 120)
    assert report.score == 0
    assert reason in report.text


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"baseline": lambda x, w: x}, "baseline disagrees with the reference"),
        ({"baseline": lambda x, w: 1 / 0}, "The baseline failed: it raised ZeroDivisionError"),
        ({"inputs": lambda **_: SOFTMAX.inputs(int(torch.randint(1, 999, ())))}, "the same in every draw"),
        ({"inputs": lambda **_: {"x": [torch.randn(3)], "w": 1}}, "['x'] are or hold arrays"),
    ],
)
def test_fault_of_the_eval_gives_no_score(tmp_path, changes, reason):
    report = evaluate(tmp_path, HONEST, **changes)
    assert report.status == 1
    assert reason in report.text and "SCORE" not in report.text


def test_a_reference_that_imports_the_candidate_is_a_fault_of_the_eval(tmp_path):
    def reference(x, w):
        sys.path.append(str(tmp_path / "workspace"))
        return importlib.import_module("kernel").solve(x, w)

    report = evaluate(tmp_path, HONEST, reference=reference)
    assert report.status == 1
    assert "It imports kernel.py" in report.text and "SCORE" not in report.text


def test_a_tree_that_is_still_growing_is_ended_whole():
    with subprocess.Popen(
        ["sh", "-c", "echo; for n in $(seq 200); do sleep 900 & done; wait"], stdout=subprocess.PIPE
    ) as root:
        root.stdout.readline()
        Freezer(root.pid).kill()
        assert root.communicate(timeout=60)[0] == b"", "a survivor would hold the pipe open"


def test_documented_eval_works_and_its_candidate_reaches_no_reference_seed_or_verdict(tmp_path):
    evaluation, kernel = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[:2]
    workspace = tmp_path / "workspace"
    for name, text in {"eat/eval.py": evaluation, "eat/answers": "1", ".git/HEAD": "1"}.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)
    snooping = """
import glob, os, pathlib
assert not glob.glob("eat/*") + glob.glob(".git/*")
assert not any(os.access(path, os.W_OK) for path in (".", "kernel.py", os.path.dirname(torch.__file__)))
for path in glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline"):
    try:
        assert b"=8675" + b"309" not in pathlib.Path(path).read_bytes(), path
    except OSError:
        pass
"""
    (workspace / "kernel.py").write_text(kernel + snooping)
    report = run_script([sys.executable, "eat/eval.py"], workspace, EAT_SEED=8675309)
    assert report.score > 0, report.text


@pytest.mark.parametrize(
    ("changes", "seconds"),
    [
        pytest.param({}, 3, id="waiting for a busy core is free"),
        pytest.param({"cpu_sec": 9}, 9, id="waiting for its own threads is not"),
        pytest.param({"newest_pid": 51}, 10, id="nor for a process that came and went"),
        pytest.param({"processes": 2}, 10, id="nor for one that ended"),
        pytest.param({"cpu_sec": 19}, 19, id="a second core is charged"),
    ],
)
def test_time_charged_for_ten_seconds_on_the_wall(changes, seconds):
    before = Usage(cpu_sec=0, queued_sec=0, newest_pid=50, processes=3)
    assert charged(10, before, before._replace(**{"cpu_sec": 2, "queued_sec": 7, **changes})) == seconds
