"""The commands around a run."""

import json
import os
import pty
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress

import pytest

from eat.cli import values
from eat.cli.status import summary
from eat.journal.folder import RunFolder
from eat.journal.store import read_state
from tests.support.project import EAT, role

HOSTILE = r"\033]0;title\007\033[2J[red]plain[/red]"


def test_eval_scores_the_tree_as_it_is_and_leaves_nothing(project):
    project.write({"src/a.txt": "4\n"})
    assert json.loads(project.eat("eval", "--json"))["score"] == 4
    project.write({"src/a.txt": "four\n"})
    assert "has no score: the eval exited with status 1" in project.eat("eval", status=1)
    assert not project.traces.exists()


def test_doctor_passes_a_machine_without_a_key_or_a_gpu(project):
    levels = {finding["check"]: finding["level"] for finding in json.loads(project.eat("doctor", "--json"))}
    assert [levels[check] for check in ("sandbox", "git", "circle_packing", "model")] == ["ok", "ok", "ok", "note"]


@pytest.mark.slow
def test_tasks_are_listed_and_checked(project):
    assert "kda_prefill" in [task["name"] for task in json.loads(project.eat("tasks", "list", "--json"))]
    [check] = json.loads(project.eat("tasks", "check", "circle_packing", "--repeats", "2", "--json"))
    assert check["problems"] == [] and min(check["solution"]) > max(check["start"]) and check["noise"] == 0


def test_an_exported_team_runs_again(project):
    project.run(role("a", 'echo "2" > src/a.txt\ntrue'), role("b", "echo 3 > src/b.txt", after=["a"], start_from="a"))
    exported = project.eat("team", "export")
    assert tomllib.loads(exported) == json.loads(project.eat("team", "export", "r1", "--json"))
    (project.base / "again.toml").write_text(exported)
    assert "Best   5" in project.eat("run", ".", "--team", project.base / "again.toml", "--iterations", "1")
    assert "has no team 2" in project.eat("team", "export", "--iteration", "2", status=2)


def test_verify_measures_again_and_fails_a_gain_that_is_gone(project):
    project.commit({".gitignore": "bonus\n", "eat/eval.sh": "set -e; echo SCORE: $((1 + $(cat src/a.txt bonus)))\n"})
    project.write({"bonus": "* 1"})
    project.run(role("w", "echo 2 > src/a.txt"))
    assert "Verified gain: 2 to 3" in project.eat("verify")
    project.write({"bonus": "* 0"})
    assert "No gain is claimed" in project.eat("verify", status=1)


def test_an_unknown_run_is_named_with_the_nearest(project):
    assert "There is no run in" in project.eat("status", status=2)
    project.run(role("w", "true"))
    assert "Did you mean `r1`" in project.eat("status", "r2", status=2)


def test_the_live_view_shows_the_run_and_what_agents_print_stays_text(project):
    work = f"""echo 2 > src/a.txt; eat eval -m "$(printf '{HOSTILE}')"; printf '{HOSTILE} at work\\n'
        sleep 100"""
    ours, theirs = pty.openpty()
    command = [EAT, *map(str, project.arguments([role("w", work)], [], 1))]
    env = {**project.env, "TERM": "xterm", "COLUMNS": "140"}
    with subprocess.Popen(command, cwd=project.path, env=env, stdin=theirs, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        screen = b""
        while b"[red]plain[/red] at work" not in screen:
            screen += os.read(ours, 4096)
        run.send_signal(signal.SIGINT)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert run.returncode == 0 and b"\x1b]0;" not in screen and b"\x1b[2J" not in screen
    assert all(part in screen.decode() for part in ("Iteration 1 of 1 · no spend", "start 1 ▁█", "best 2", "Next:"))
    assert "\x1b" not in project.eat("status")


def test_help_and_status_import_nothing_heavy():
    code = "import sys, eat.cli.app, eat.cli.status; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"scipy", "numpy", "optuna", "aiohttp", "claude_agent_sdk", "genai_prices", "duckdb", "docker"}


def test_a_folder_without_a_task_is_sent_to_init(project):
    project.write({"eat/task.md": None, "eat/eval.sh": None})
    assert f"eat init {project.path}" in project.eat("eval", status=2)


def test_tasks_check_takes_the_folder_that_it_is_in(project):
    [check] = json.loads(project.eat("tasks", "check", "--repeats", "2", "--json"))
    assert (check["task"], check["start"]) == ("project", [1, 1])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["status", "~no-such-user/run"], "the name of no user"),
        (["eval", "--mount", ""], "the path is empty"),
        (["benchmark", ".", "--agent", "nop", "--label", "a=\udcff"], "is not UTF-8"),
    ],
)
def test_a_slip_of_the_shell_is_bad_input(project, words, message):
    assert message in project.eat(*words, status=2)


def test_a_terminal_that_lacks_a_character_still_gets_the_summary_and_a_next_step_that_works(project):
    project.env["PYTHONIOENCODING"] = "ascii"
    output = project.run(role("w", "echo 0 > src/b.txt; eat eval -m 'caf\u00e9'"), options=["--time", "7d"])
    assert r"caf\xe9" in output and "Next:" in output
    folder = RunFolder(project.folder)
    state = read_state(folder.journal)
    state.ending.reason = "time"
    assert values.seconds(summary(folder, state).split()[-1]) == 14 * 86400
