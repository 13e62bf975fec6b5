"""What `eat init` asks, writes and refuses."""

import json
import os
import pty
import subprocess
import tomllib

import pytest

from tests.support.project import EAT, role

FILES = {
    "lib/speed.txt": "100\n",
    "lib/tests/check.sh": "grep -qx '[0-9]*' lib/speed.txt\n",
    "bench.sh": 'echo "parse: 3 ms"; echo "work: $(($(cat lib/speed.txt) + EAT_SEED % 2)) items/s"\n',
}
FLAGS = ["--check", "bash lib/tests/check.sh", "--edit", "**", "--repeats", 2]
READ = ["--read", "{} items/s"]


def settings(repository):
    return tomllib.loads((repository.path / "eat/task.toml").read_text())


def test_questions_on_a_terminal(repository):
    repository.commit(FILES)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n\nbash lib/tests/check.sh\nlib/**, bench.sh\n9\n2\n\n")
    done = subprocess.run(
        [EAT, "init"], cwd=repository.path, env=repository.env, stdin=terminal, capture_output=True, text=True
    )
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert done.returncode == 0, done
    assert "Benchmark command [bash bench.sh]" in done.stdout and "1: 3, in `parse: {} ms`" in done.stdout
    assert "a standard deviation of 0." in done.stdout and "in 5 evals, from 100 to 101." in done.stdout
    assert "Agents may edit bench.sh" in done.stdout
    config = settings(repository)
    assert (config["direction"], config["editable"]) == ("maximize", ["lib/**", "bench.sh"])
    assert config["protected"] == ["tests", "/lib/tests/check.sh"]


def test_the_benchmark_and_the_tests_are_never_editable_by_the_way(repository):
    repository.commit(FILES)
    repository.eat("init", *FLAGS, *READ)
    with (repository.path / "eat/task.toml").open("a") as file:
        file.write("show_log = true\n")
    repository.run(
        role("bench", "echo 'echo 999 items/s' > bench.sh"),
        role("tests", "echo > lib/tests/check.sh; echo 900+99 > lib/speed.txt"),
    )
    assert [(c["role"], c["outcome"]) for c in repository.status()["candidates"]] == [("tests", "crashed")]


def test_a_users_files_are_never_lost(repository):
    mine = {"eat/task.md": "My rules\n", "eat/env.sh": "export SPEED=lib/speed.txt\r\n"}
    repository.commit({**FILES, **mine})
    text = repository.eat("init", *FLAGS, "--bench", 'echo $(($(cat "$SPEED"))) ms')
    assert "Kept your eat/task.md and eat/env.sh" in text and text.endswith("Next: eat run . --budget 20\n")
    before = repository.contents()
    assert "add --force" in repository.eat("init", *FLAGS, *READ, status=2)
    assert repository.contents() == before
    repository.write({"eat/task.md.old": "Older rules\n"})
    assert "eat/task.md (yours is now task.md.old1)" in repository.eat("init", *FLAGS, *READ, "--force")
    kept = {path.read_bytes() for path in repository.path.glob("eat/*")}
    assert {b"Older rules\n", *(data for path, (data, _) in before.items() if path.parent.name == "eat")} <= kept


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (FLAGS, "--read 'work: {} items/s'   reads 10"),
        ([*FLAGS, "--read", "took {}"], "finds no number"),
        ([*FLAGS, "--read", ": {}"], "prints that number 2 times. Add --combine"),
        ([*FLAGS, "--bench", "echo 5"], "Add --direction"),
        ([*FLAGS, *READ, "--direction", "up"], "`direction` can't be `up`"),
        (
            [*FLAGS, "--read", ": {}", "--combine", " Sum", "--direction", "minimize", "--goal", "\udcff"],
            "is not UTF-8",
        ),
        (["--edit", "lib"], "Without a correctness command"),
        ([*FLAGS, "--check", "echo 1 test failed; false"], "correctness command failed"),
        ([*FLAGS, "--bench", "sleep 60", "--timeout", "1s"], "ran past the time limit"),
        (["--check", "none", "--edit", "sources"], "`sources` matches no file"),
        (["--template", "kernel", "--bench", "x"], "--bench doesn't go with --template kernel"),
        (["--template", "kernel", "--entry", "../k.py:run"], "give a Python file in"),
    ],
)
def test_a_refusal_names_the_next_step_and_writes_nothing(repository, options, message):
    repository.commit(FILES)
    assert message in repository.eat("init", *options, status=2)
    assert repository.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.slow
def test_timing_any_command(repository):
    repository.commit({"wait.sh": "sleep 0.3\n"})
    repository.eat("init", "--template", "time", "--bench", "bash wait.sh", "--check", "none", "--repeats", 2)
    assert (settings(repository)["direction"], settings(repository)["editable"]) == ("minimize", ["wait.sh"])
    assert 0.3 <= json.loads(repository.eat("eval", "--json"))["score"] < 10


@pytest.mark.slow
def test_a_kernel_is_judged_against_the_function_as_it_was(repository):
    repository.commit({"ops/soft.py": "def soft(x):\n    return x.exp() / x.exp().sum(-1, keepdim=True)\n"})
    options = ["--template", "kernel", "--entry", "ops/soft.py:soft", "--input", "x=64x256", "--repeats", 2]
    assert "The start scores" in repository.eat("init", *options)
    assert (repository.path / "eat/reference.py").read_text() == (repository.path / "ops/soft.py").read_text()
    assert settings(repository)["editable"] == ["ops/soft.py"]


def test_a_reader_that_leaves_a_pipe_early_fails_no_right_program(repository):
    repository.commit(FILES)
    flags = ["init", *FLAGS, *READ, "--check"]
    assert "closed a pipe early" in repository.eat(*flags, "seq 99999 | head -1", status=2)
    repository.eat(*flags, "seq 99999 | grep -q 1 && seq 99999 | grep -E -xq '[2]'")
    assert "correctness command failed" in repository.eat(*flags, "seq 9 | grep -qx 10", "--force", status=2)
