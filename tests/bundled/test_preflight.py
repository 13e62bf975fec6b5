"""Every bundled task can start a run."""

import re
from pathlib import Path

import pytest

from eat.files import File
from eat.paths import BUNDLED_TASKS
from eat.tasks.find import bundled_names, find_task
from eat.workspace.knobs import find_knobs
from eat.workspace.snapshot import glob_problems
from eat.workspace.survey import survey


@pytest.mark.parametrize("name", ["circle_packing", "kda_decode", "kda_forward", "kda_prefill", "robot_codepolicy"])
def test_its_paths_are_accepted_and_the_tuner_finds_constants(name, tmp_path):
    task = find_task(name)
    found = survey(task, tmp_path)
    assert glob_problems(task, found) == []
    files = {path: File("", Path(task.source, path).read_bytes()) for path in found.files if task.is_editable(path)}
    assert find_knobs(files, gpu=False) and find_knobs(files, gpu=True)


@pytest.mark.parametrize("name", bundled_names())
def test_its_workers_cannot_reach_the_published_solution(name):
    assert find_task(name).worker_hosts([]) == []


@pytest.mark.slow
def test_the_real_judge_scores_the_start_of_the_clean_room(project):
    plan = project.eat("run", BUNDLED_TASKS / "kda_forward", "--offline", "--dry-run")
    assert float(re.search(r"Start: ([0-9.]+)", plan)[1]) > 0 and "Ready" in plan
