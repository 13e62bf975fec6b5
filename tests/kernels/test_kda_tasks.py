import itertools
import json
import tomllib

import pytest
import torch

from eat.paths import BUNDLED_TASKS
from tests.kernels.evals import evaluate, run_script, workspace_of
from tests.kernels.kda import TASKS, assert_matches, load, problem_of


def score(task, workspace, **variables):
    logs = workspace.parent / "logs"
    script = BUNDLED_TASKS / task / "tests/test.sh"
    report = run_script(["bash", script], workspace, EAT_ROOT=workspace, EAT_LOGS=logs, **variables)
    assert json.loads((logs / "reward.json").read_text()) == {"reward": report.score}
    return report


@pytest.mark.parametrize(("task", "workloads"), list(zip(TASKS, (10, 17, 6), strict=True)))
def test_start_is_valid_and_the_solution_is_valid_on_heldout_inputs(tmp_path, task, workloads):
    for name in ("start", "solution"):
        workspace_of(task, tmp_path / name, solved=name == "solution")
    start = evaluate(tmp_path / "start", None, problem_of(task), rounds=1)
    assert len(start.metrics) == workloads, start.text
    assert "Device: CPU" in start.text and "Scale: reduced" in start.text
    solution = evaluate(tmp_path / "solution", None, problem_of(task), {"heldout": True}, rounds=1)
    assert solution.score > 0, solution.text
    assert not solution.metrics.keys() & start.metrics.keys()


def test_the_script_follows_the_judges_split(tmp_path):
    report = score("kda_decode", workspace_of("kda_decode", tmp_path, solved=True), EAT_SPLIT="heldout", EAT_QUICK=1)
    assert list(report.metrics) == list(problem_of("kda_decode").heldout), report.text


def test_prefill_that_relies_on_fast_decay_fails_the_timed_workloads(tmp_path):
    workspace = workspace_of("kda_prefill", tmp_path, solved=False)
    source = (workspace / "kda_cpu.py").read_text()
    forgetful = source.replace("    beta = raw_beta", "    decay[16::16] = 0\n    beta = raw_beta")
    (workspace / "kda_cpu.py").write_text(forgetful)
    report = score("kda_prefill", workspace, EAT_QUICK=1)
    assert "incorrect on p_1x4k" in report.text


def test_candidate_cannot_import_the_bundled_reference(tmp_path):
    workspace = workspace_of("kda_forward", tmp_path, solved=False)
    (workspace / "kernel.py").write_text("from eat.kernels.kda.reference import recurrent as run")
    assert "No module named 'eat.kernels.kda.reference'" in score("kda_forward", workspace).text


def test_every_setting_of_the_cpu_knobs_is_correct():
    prefill = load("kda_prefill/environment/workspace/kda_cpu.py")
    decode = load("kda_decode/environment/workspace/decode_cpu.py")
    prefill_problem, decode_problem = problem_of("kda_prefill"), problem_of("kda_decode")
    for product, in_place, per_pass in itertools.product(("sum", "matmul"), (False, True), (1, 2, 4, 8)):
        for module in (prefill, decode):
            vars(module).update(PRODUCT=product, IN_PLACE=in_place, SEQUENCES_PER_PASS=per_pass)
        assert_matches(prefill.kda, prefill_problem, heads=2, lengths=[5, 5, 5, 1, 7, 7])
        assert_matches(decode.decode, decode_problem, heads=2, steps=3, batch=2, slots=9, null_slots=True)


@pytest.mark.parametrize("task", TASKS)
def test_gpu_scale_poses_the_same_workloads_and_can_be_drawn(task):
    cpu, gpu = problem_of(task), problem_of(task, gpu=True)
    assert list(gpu.workloads) == list(cpu.workloads)
    assert "flash-linear-attention" in gpu.baseline_name
    for parameters in (*gpu.workloads.values(), *gpu.heldout.values(), *gpu.probes.values()):
        with torch.device("meta"):
            assert next(iter(gpu.inputs(**parameters).values())).dtype == torch.bfloat16
    assert not any(parameters in gpu.workloads.values() for parameters in gpu.heldout.values())
    assert tomllib.loads((BUNDLED_TASKS / task / "task.toml").read_text())["task"]["name"] == f"eat/{task}"


def test_forward_and_prefill_share_their_kernels():
    """A task's folder must stand alone, so these are copies. Keeping them equal lets one test cover both."""
    for folder, name in itertools.product(("environment/workspace", "solution"), ("kda_cpu.py", "kda_gpu.py")):
        forward, prefill = (BUNDLED_TASKS / task / folder / name for task in ("kda_forward", "kda_prefill"))
        assert forward.read_text() == prefill.read_text()
