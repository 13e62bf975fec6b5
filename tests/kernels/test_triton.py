"""Every bundled Triton kernel, as far as it can be checked without a GPU."""

import itertools
import re
import sys
from pathlib import Path

import pytest

from eat.paths import BUNDLED_TASKS
from tests.kernels.evals import run_script

pytestmark = pytest.mark.slow


def check(folder, *arguments, **variables):
    argv = [sys.executable, "-m", "tests.kernels.triton_checks", *arguments]
    report = run_script(argv, folder, PYTHONPATH=Path(__file__).parents[2], TRITON_HOME=folder, **variables)
    assert report.status == 0, report.text
    return report.text


def test_kernels_match_the_reference_in_the_interpreter(tmp_path):
    check(tmp_path, "interpret", TRITON_INTERPRET=1)


def test_every_kernel_compiles_for_every_target(tmp_path):
    sources = "".join(path.read_text() for path in BUNDLED_TASKS.glob("kda_*/**/*_gpu.py"))
    launched = set(re.findall(r"^    (\w+)\[.*\]\(", sources, re.MULTILINE))
    targets = ("gfx950", "sm_90", "sm_100")
    compiled = re.findall(r"compiled (\w+) for (\w+)", check(tmp_path, "compile_all", *targets))
    assert set(compiled) == set(itertools.product(launched, targets))
