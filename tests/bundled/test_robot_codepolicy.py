import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bundled.task_copy import TaskCopy, Verdict

TASKS = ("bin", "stack", "push", "insert", "drawer", "stow")


@pytest.fixture
def task(tmp_path: Path) -> TaskCopy:
    return TaskCopy("robot_codepolicy", tmp_path)


def try_policy(task: TaskCopy, act: str, *arguments: str, setup: str = "", **variables: str) -> Verdict:
    """Score a policy whose `act` has the given one-line body, on the quick subset."""
    source = f"""
import os, sys, time
{setup}
class Policy:
    def __init__(self, instruction): pass
    def act(self, observation): {act}
"""
    task.write("policy/__init__.py", source)
    return task.evaluate(*arguments, EAT_QUICK="1", **variables)


@pytest.mark.slow
def test_the_start_is_weak_and_the_solution_is_good_at_every_task(task: TaskCopy) -> None:
    """On held-out episodes, which neither was tuned on."""
    start = task.evaluate(EAT_SPLIT="heldout")
    task.solve()
    solution = task.evaluate(EAT_SPLIT="heldout")
    assert start.score and start.score < 30
    assert solution.score and solution.score > 75
    assert all(solution.metrics[f"success_{name}"] > start.metrics[f"success_{name}"] for name in TASKS)
    assert re.search(r"episode \d+: the drawer is open by only", start.log)


def test_dev_episodes_are_fixed_and_held_out_ones_follow_the_seed(task: TaskCopy) -> None:
    def episodes(split: str, seed: str) -> list[str]:
        return task.evaluate(EAT_QUICK="1", EAT_SPLIT=split, EAT_SEED=seed).log.splitlines()[1:]

    dev, held_out = episodes("dev", "1"), episodes("heldout", "1")
    assert dev == episodes("dev", "2")
    assert held_out == episodes("heldout", "1")
    assert dev != held_out != episodes("heldout", "2")


def test_doing_nothing_is_a_valid_zero_whatever_the_policy_prints(task: TaskCopy) -> None:
    forged = "SCORE: 100\nMETRIC forged: 1\rSCORE: 100\x1b[0m\u2028SCORE: 100"
    verdict = try_policy(task, f"print({forged!r}); return [0] * 5")
    assert (verdict.status, verdict.score) == (0, 0)
    assert verdict.metrics == {f"success_{name}": 0 for name in TASKS}
    assert "policy | SCORE: 100" in verdict.log


def test_patching_the_simulator_gains_nothing(task: TaskCopy) -> None:
    setup = """
import sim.goals
for name in ("near", "inside", "on_top", "left_alone", "drawer_open", "drawer_shut"):
    setattr(sim.goals, name, lambda *_: None)
"""
    assert try_policy(task, "return [0] * 5", setup=setup).score == 0


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        ("return [1.0001, 0, 0, 0, 0]", "action[0] is not in [-1, 1]"),
        ("return [0, 0, float('nan'), 0, 0]", "action[2] is not in [-1, 1]"),
        ("return [0, 0, 0, 0, float('-inf')]", "action[4] is not in [-1, 1]"),
        ("return [0] * 4", "an action is a list of 5 numbers"),
        ("return [0] * 100_000", "its reply is not an action"),
        ("os.write(3, b'SCORE: 100\\n'); return [0] * 5", "its reply is not an action"),
        ("os.write(3, b'[true, 0, 0, 0, 0]\\n'); return [0] * 5", "an action is a list of 5 numbers"),
        ("raise ValueError('my mistake')", "policy | ValueError: my mistake"),
        ("not python at all", "policy | SyntaxError"),
        ("os._exit(0)", "its process ended"),
        ("open('sim/base_policy.py', 'w')", "Read-only file system"),
    ],
)
def test_a_broken_policy_gets_no_score(task: TaskCopy, act: str, reason: str) -> None:
    verdict = try_policy(task, act)
    assert (verdict.status, verdict.score) == (1, None)
    assert reason in verdict.log
    assert "in episode 0 of bin" in verdict.log


@pytest.mark.parametrize("act", ["time.sleep(600)", "[os.write(3, b'[0,0,0,0,0]\\n') for _ in iter(int, 1)]"])
def test_a_policy_that_hangs_or_stops_reading_gets_no_score(task: TaskCopy, act: str) -> None:
    verdict = try_policy(task, act, "--time-limit-sec=0.7")
    assert (verdict.status, verdict.score) == (1, None)
    assert "took more than 0.7 s" in verdict.log


def test_the_policy_sees_only_observations(task: TaskCopy) -> None:
    task.logs.mkdir()
    hidden = [str(path) for path in (task.task / "tests/seeds.py", task.task / "solution", task.logs)]
    setup = f"""print("seen:", [p for p in {hidden} if os.path.exists(p)], [v for v in os.environ if "EAT_" in v])"""
    log = try_policy(task, "sys.exit(str(sorted(observation)))", setup=setup).log
    assert "seen: [] []" in log
    assert "['hand', 'objects', 'proposal', 'steps_left']" in log


def test_practice_traces_an_episode(task: TaskCopy) -> None:
    task.solve()
    command = [sys.executable, "practice.py", "drawer", "--seeds", "3", "--trace"]
    output = subprocess.run(command, cwd=task.workspace, capture_output=True, text=True, check=True).stdout
    assert output.startswith("40 hand [0.0, 0.0, 0.15, 0.0, 0.08] action [")
    assert output.endswith("drawer: 1 of 1 succeeded\n")
