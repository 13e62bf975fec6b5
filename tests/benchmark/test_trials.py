"""Free agents through the real command and real sandboxes."""

import json
import signal

import pytest

from tests.support.docker import BASE, engine  # noqa: F401
from tests.support.project import wait_for

BOTH = ("--agent", "oracle", "--agent", "nop")
REWARD = "grep -x '[0-9.e]*' /app/value.txt > /logs/verifier/reward.txt\n"


def test_oracle_nop_and_a_team_are_compared(bench, project):
    bench.number("one")
    bench.number("two", {"environment/workspace/value.txt": "4\n"})
    output = bench.run(*BOTH, "--agent", bench.team("pair", "echo 6 > value.txt"), "--iterations", 1)
    results, trials = bench.results, bench.trials
    figures = {name: (t["is_resolved"], t["speedup"], t["advantage"]) for name, t in trials.items()}
    assert figures == {
        "one.oracle.1": (True, 4, 0),
        "one.nop.1": (False, 1, -3),
        "one.pair.1": (True, 3, -1),
        "two.oracle.1": (True, 2, 0),
        "two.nop.1": (False, 1, -1),
        "two.pair.1": (True, 1.5, -0.5),
    }
    assert results["accuracy"] == 4 / 6 and results["mean_speedup_percentage"] == pytest.approx(650 / 6)
    assert "oracle is better than pair" in output
    oracle, nop = (json.loads(project.eat("status", bench.folder / f"one.{name}.1", "--json")) for name in BOTH[1::2])
    assert (oracle["champion"]["score"], nop["champion"]["score"]) == (8, 2)
    assert project.git("show", "champion:value.txt", cwd=oracle["repository"]) == "8"

    # The file adds nothing to the journals.
    (bench.folder / "results.json").unlink()
    assert json.loads(project.eat("runs", "summarize", "--run-id", "b", "--json")) == results == bench.results
    assert json.loads(project.eat("runs", "status", "--json"))["counts"] == {"finished": 6}
    assert "6 of 6 trials" in project.eat("runs", "list")
    assert "eat runs resume b" in project.eat("resume", bench.folder / "one.pair.1", status=2)
    assert "other agents" in bench.run(*BOTH, "--iterations", 1, status=2)


def test_many_agents_are_ranked_and_each_is_compared_with_one(bench, project):
    bench.number("one", {"environment/workspace/value.txt": "0.5\n", "tests/test.sh": REWARD})
    steps = "for x in 0.2 0.3 1 0.7 0.8 2 1.5 1.6; do echo $x > value.txt; eat eval; done"
    teams = {"oracle": steps, "vast": "echo 1e299 > value.txt", "small": "echo 1 > value.txt"}
    agents = [word for name, command in teams.items() for word in ("--agent", bench.team(name, command))]
    output = bench.run("--agent", "nop", *agents, "--iterations", 1)
    assert len(bench.results["comparisons"]) == 6 and "Against vast" in output
    rows = [line.split()[0] for line in output[output.index("\nAgent ") :].splitlines() if "%" in line]
    assert rows[:-1] == ["vast", "oracle-2", "small", "nop", "oracle-2", "small", "nop"]
    assert bench.trials["one.oracle.1"]["speedup"] == 16
    assert [speedup for _, speedup in bench.trials["one.oracle-2.1"]["curve"]] == [1, 2, 2, 4]

    found = json.loads(project.eat("runs", "summarize", "--against", "Small", "--json"))["comparisons"]
    assert [(each["agent"], each["against"]) for each in found] == [(a, "small") for a in ("nop", "oracle-2", "vast")]
    assert found[0]["speedup"]["mean"] == 0.5 and len(bench.results["comparisons"]) == 6
    assert "Did you mean `small`" in project.eat("runs", "summarize", "--against", "smal", status=2)


def test_failures_are_typed_and_a_broken_task_spares_the_rest(bench, project):
    bench.number("wrong", {"solution/solve.sh": "echo no > value.txt\n"})
    bench.number("broken", {"tests/test.sh": "echo no reward\n"})
    bench.server("silent", {"tests/test.sh": "true\n", "solution/solve.sh": "echo 1 > /logs/verifier/reward.txt\n"})
    bench.server("hangs", {"tests/test.sh": "sleep 600\n", "task.toml": "[verifier]\ntimeout_sec = 0.2\n"})
    bench.server("unsolved", {"solution/solve.sh": None})
    toml = (project.path / "suite/wrong/task.toml").read_text()
    bench.number("late", {"solution/solve.sh": "sleep 600\n", "task.toml": toml + "[agent]\ntimeout_sec = 0.3\n"})
    output = bench.run("--agent", "oracle", "--parallel", 8, status=1)
    assert {t["task_id"]: (t["state"], t["failure_mode"], t["is_resolved"]) for t in bench.trials.values()} == {
        "wrong": ("finished", "none", False),
        "broken": ("error", "setup_failed", None),
        "silent": ("finished", "parse_error", False),
        "hangs": ("finished", "test_timeout", False),
        "late": ("finished", "agent_timeout", False),
    }
    assert bench.trials["wrong.oracle.1"]["speedup"] == 1 and not bench.trials["wrong.oracle.1"]["is_correct"]
    assert "wrote no reward file" in output and "can't attempt unsolved" in output

    bench.number("broken")
    project.eat("runs", "resume")
    assert bench.trials["broken.oracle.1"]["is_resolved"] and bench.results["state"] == "finished"


def test_the_verifier_finds_the_agents_server_and_the_agent_no_tests(bench):
    bench.server("web")
    bench.run(*BOTH, "--attempts", 2)
    passed = {name: trial["is_resolved"] for name, trial in bench.trials.items()}
    assert passed == {"web.oracle.1": True, "web.nop.1": False, "web.oracle.2": True, "web.nop.2": False}
    assert not list(bench.folder.glob("*/work"))


def test_an_agent_that_ends_its_sandbox_has_failed(bench):
    # The grandparent of a command is the sandbox's keeper.
    bench.server("web", {"solution/solve.sh": "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 600\n"})
    bench.run("--agent", "oracle")
    assert bench.results["failure_modes"] == {"test_crashed": 1} and bench.results["accuracy"] == 0


@pytest.mark.slow
def test_a_containers_state_is_the_result(bench, project, engine):  # noqa: F811
    project.env |= engine.env
    image = {
        "environment/workspace/README": None,
        "environment/Dockerfile": f"FROM {BASE}\nRUN mkdir -m 777 /app /opt/data\nWORKDIR /app\n",
        "task.toml": '[agent]\nuser = "agent"\n',
        "solution/solve.sh": "ls /tests > /tmp/seen; id -un > /opt/data/who\nsleep 600 &\necho $! > pid\n",
    }
    bench.server("web", image)
    tests = project.path / "suite/web/tests/test.sh"
    tests.write_text('[ "$(cat /opt/data/who) $(id -un)" = "agent root" ] &&' + tests.read_text())
    bench.run(*BOTH)
    assert [trial["is_resolved"] for trial in bench.trials.values()] == [True, False]
    wait_for(lambda: not engine.client.containers.list())


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes(bench, project, ending):
    waiting = "[ -e /gate/open ] || {{ echo waiting; sleep 600; }}\n{}".replace("/gate", str(project.base / "gate"))
    (project.base / "gate").mkdir()
    bench.number("done")
    bench.number("files", {"solution/solve.sh": waiting.format("echo 8 > value.txt")})
    bench.server("state", {"solution/solve.sh": "[ ! -e left ] || exit; touch left\n" + waiting.format("touch made")})
    bench.task("state", {"tests/test.sh": "[ -e made ]; echo $((! $?)) > /logs/verifier/reward.txt\n"})
    options = ("--agent", "oracle", "--mount", project.base / "gate")
    process = bench.start(*options)
    wait_for(lambda: sum("waiting" in log.read_text() for log in bench.folder.glob("*/agents/*/output.log")) == 2)
    wait_for(lambda: bench.events("done.oracle.1", "RunEnded"))
    process.send_signal(ending)
    project.finish(process, None)
    assert "interrupted: 1 of 3" in project.eat("runs", "status", "b")
    (project.base / "gate/open").touch()
    bench.run(*options)
    assert bench.results["accuracy"] == 1 and bench.results["n_resolved"] == 3
    assert not bench.events("done.oracle.1", "RunResumed") and bench.events("state.oracle.1", "RunResumed")


def test_verified_is_earned_and_lost(bench, project):
    bench.server("good")
    bench.number("trivial", {"solution/solve.sh": "true\n"})
    options = ("--agent", "nop", "--surface", "verified", "--dry-run")
    assert "eat tasks check suite" in bench.run(*options, status=2)
    project.eat("tasks", "check", "suite", "--repeats", 2, status=1)
    output = bench.run(*options)
    assert "Tasks: good\n" in output and "trivial: not verified" in output
    bench.task("good", {"instruction.md": "Something else.\n"})
    bench.run(*options, status=2)


def test_bad_input_is_refused_before_anything_is_made(bench, project):
    bench.server("web")
    for options, expected in {
        ("--agent", "orcale"): "Did you mean `oracle`",
        ("--agent", "eat", "--budget", 5): "a team improves files",
        ("--agent", "claude-code"): "--budget",
    }.items():
        assert expected in bench.run(*options, status=2)
    assert not project.traces.exists()
