"""Every example of the manual works as it is written: commands are run in turn, and files are read by the product.

A new example is run too, unless it is listed here. What a page takes for granted is in scenes.py.
"""

import json
import math
import re
import shlex
from contextlib import ExitStack

import pytest

from eat.benchmark.contestants import read_contestants
from eat.documents import convert, read_table
from eat.gateway.prices import Prices
from eat.options import Options
from eat.settings import Price
from eat.supervisor.base import Room
from eat.supervisor.teams import team_problems
from eat.tasks.find import find_task
from eat.team import Team
from tests.docs import scenes
from tests.docs.reader import Reader
from tests.support.documented import PAGES, ROOT, blocks_in, lines_of, parse_command
from tests.support.project import role


def run(reader, line):
    output = reader.type(line)
    if re.search(r"\beat run |launch_stateless", line) and "--detach" not in line:
        assert "Verified gain" in output, f"{line}\n{output}"


def unsupervised(reader, line):
    run(reader, f"{line} {shlex.join(reader.project.team(role('w', scenes.IMPROVE)))}")


def planned(reader, line):
    assert "Ready" in (output := reader.type(f"{line} --dry-run")), output


def parsed(reader, line):
    parse_command(shlex.split(re.split(r"\beat |\.sbatch ", line)[1]))


def rehearsed(reader, line):
    reader.type(f"{line} --dry-run")


def looked_over(reader, line):
    assert all((ROOT / path).exists() for path in re.findall(r"\b(?:ops|tasks|tests)/\S+", line))


EXCEPTIONS = [
    (r"^(gym|harbor|own-task).md: .*(eat run|launch)", unsupervised, "saves starting Claude Code once more"),
    (r"^README.md: eat run (amd_|\.)|^budgets.md: eat run kda_", unsupervised, "the same"),
    (r": make ", rehearsed, "is this test suite, or installs from the network"),
    (r"--attempts 3|=http://localhost|ClaudeAgent", planned, "takes minutes, or a model server of one's own"),
    (r"--ray |: sbatch ", parsed, "needs a cluster; tests/cluster starts one"),
    (r"cursor-cli", parsed, "needs Cursor's service"),
    (r"--template kernel|tasks check spreadsheet", parsed, "is slow, and tests/init or tests/steps runs it"),
    (r": (sudo|pip|scp|docker|ops/cluster/node.sh) |harbor run", looked_over, "needs a network or another machine"),
    (r"sealed.sh pytest|_EAT_COMPLETE", looked_over, "is a test, or typed into its shell by tests/cli"),
]
"""A pattern of `PAGE: COMMAND`, what is done with those instead, and why."""
SAVER = """from eat.steps.actions import read_actions; from my_module import Saver
assert [read_actions(group['actions']) for group in Saver().step({}, [])]"""
FILES = [
    ("[[roles]]", "team.toml", None),
    ('"agent_import_path"', "agents.json", None),
    ("class Greedy", "my_agents/greedy.py", None),
    ("class Saver", "my_module.py", f'python -c "{SAVER}"'),
    ('echo "SCORE:', "eat/eval.sh", "eat eval"),
    ("# tune:", "src/knobs.py", "eat run . --offline --dry-run | grep Ready"),
    ("from eat.kernels import", "eat/eval.py", """echo '"$EAT_PYTHON" eat/eval.py' > eat/eval.sh"""),
    ("def run(x, weight)", "kernel.py", "eat eval --edit kernel.py"),
]
"""A text that marks a block as a file, its name, and the command that uses it if the page has none."""


def examples(*languages):
    return [(page, text) for page in PAGES for language, text in blocks_in(page) if language in languages]


def named(value):
    return getattr(value, "name", "")


def as_file(text):
    return next(((name, command) for mark, name, command in FILES if mark in text), (None, None))


@pytest.mark.slow
@pytest.mark.parametrize("page", dict(examples("sh", "python")), ids=named)
def test_a_pages_commands_work_in_turn(page, project, server):
    reader = Reader(project)
    with ExitStack() as stack:
        scenes.usual(reader, server, stack)
        if scene := getattr(scenes, page.stem.lower().replace("-", "_"), None):
            scene(reader, stack)
        blocks = [(language, text, *as_file(text)) for language, text in blocks_in(page)]
        reader.write({name: text for _, text, name, command in blocks if name and not command})
        for language, text, name, command in blocks:
            if command:
                reader.write({name: text})
                reader.type(command)
            elif language == "python" and not name:
                reader.type(f"python -c {shlex.quote(text)}")
            elif language == "sh":
                for line in lines_of(text):
                    ways = (how for pattern, how, _ in EXCEPTIONS if re.search(pattern, f"{page.name}: {line}"))
                    next(ways, run)(reader, line)
    # A benchmark exits 0 whatever became of its agents.
    for path in project.traces.glob("*/results.json"):
        assert json.loads(path.read_text())["failure_modes"] == {}, path


@pytest.mark.parametrize(("page", "text"), examples("toml", "json"), ids=named)
def test_a_file_of_settings_is_read(page, text, project, monkeypatch):
    monkeypatch.setenv("HOME", project.env["HOME"])
    project.write({"../papers/read-me": "", "../home/src/our-old-kernel/read-me": ""})
    name = as_file(text)[0] or "eat/task.toml"
    project.write({name: text})
    if name == "team.toml":
        team = convert(read_table(project.path / name), Team, project.path / name)
        prices = Prices({role.model: Price(0, 0, 0) for role in team.roles if "/" in (role.model or "")})
        assert team_problems(team, Room(len(team.roles), 0, math.inf, 0), prices, None) == []
    elif name == "agents.json":
        assert len(read_contestants([], [], str(project.path / name), Options())) == len(json.loads(text))
    else:
        assert find_task(str(project.path), ["src/**"]).config.editable == ["src/**"]


def test_no_example_is_passed_over_and_no_exception_is_left_behind():
    known = {"sh", "python", "toml", "json", "text"}
    assert [page.name for page in PAGES if any(language not in known for language, _ in blocks_in(page))] == []
    lines = [f"{page.name}: {line}" for page, text in examples("sh") for line in lines_of(text)]
    assert [pattern for pattern, _, _ in EXCEPTIONS if not any(re.search(pattern, line) for line in lines)] == []
    assert [mark for mark, _, _ in FILES if not any(mark in text for _, text in examples(*known))] == []
