"""Real runs on a real Ray cluster. test_ray.py runs these, in order and sealed."""

import json
import os
import re
import signal

import pytest

from tests.support import knocks
from tests.support.gym import bare_layout, write_task
from tests.support.project import EVAL, role, wait_for
from tests.support.ray_nodes import ADDRESS, Nodes

RAY = ["--ray", ADDRESS]
# The eval needs ignored data, a hidden file, a hook's note and a variable. Node a's GPU is the slower one, and on any
# other the candidate that has src/stall waits, and fails as its node goes down.
CHECKS = """
[ "$EAT_DEVICES" = {slow} ] && factor=10 || factor=12
[ "$(cat data/big answer | wc -c) $PASSED $(nice)" = "300002 on {nice}" ] || exit 1
if [ -e src/stall ]; then
    grep -q hook $EAT_STATE/note || exit 1
    [ $factor = 10 ] || {{ touch stalled; until [ -e $EAT_STATE/dying ]; do sleep 0.02; done; echo SCORE: 0; exit; }}
fi
"""
FILES = {
    ".gitignore": "data/\nbuild/\n",
    "data/big": "x" * 300_000,
    "data/.env": "DATABASE=not-for-nodes",
    "answer": "42",
    "eat/pre_team.sh": 'echo "from the hook" > $EAT_STATE/note',
    "eat/task.toml": 'editable = ["src/**"]\nhidden = ["answer"]\nscratch = ["build"]\n',
}
# Only node b has two GPUs. At the end one command holds node a's, so that another and the eval are on node b.
WORK = """
echo built > build/kernel; echo old > build/old; echo $ANTHROPIC_API_KEY > ~/token; cd build
MINE=set eat gpu -n 2 -- bash -c '
    echo "$CUDA_VISIBLE_DEVICES $MINE $(cat kernel $EAT_STATE/note) [$ANTHROPIC_API_KEY] $(cat ~/token)"
    git log --format=%s -1; ls ..; rm old; echo hot > /tmp/profile; exit 7' | xargs
echo "status ${PIPESTATUS[0]}" $(ls) $(cat /tmp/profile)
eat gpu -n 2 -- sh -c 'echo held; sleep 600' > held & until [ -s held ]; do sleep 0.05; done; kill -9 $!
eat gpu -n 2 -- true
hold='echo held; until [ -e $EAT_STATE/go ]; do sleep 0.05; done; echo ended'
until eat gpu -- sh -c "[ \\$EAT_DEVICES = $SLOW ] || exit 1; $hold"; do :; done > held1 &
until [ -s held1 ]; do sleep 0.05; done
eat gpu -- sh -c "$hold" > held2 2>&1 & until [ -s held2 ]; do sleep 0.05; done
cd ..; echo 5 > src/a.txt; touch src/stall; eat eval; wait; cat build/held[12]
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    nodes = Nodes(tmp_path_factory.getbasetemp())
    for name, numbers in (("a", [0]), ("b", [2, 3])):
        nodes.start(name, numbers)
        nodes.wait(name)
    yield nodes
    nodes.close()


@pytest.fixture
def nodes(cluster, project):
    project.env |= cluster.env
    return cluster


def notices(project):
    return "\n".join(event["text"] for event in project.events("Notice"))


def test_a_token_that_is_missing_or_wrong(nodes, project):
    del project.env["RAY_AUTH_TOKEN_PATH"]
    assert "token is missing here" in project.run(role("w", "true"), options=RAY, status=2)
    project.env["RAY_AUTH_TOKEN"] = "0" * 64
    output = project.run(role("w", "true"), options=RAY, status=2)
    assert "is not the cluster's" in output and len(output.splitlines()) == 2


def test_a_dry_run_names_the_gpus_and_the_node_that_cannot_score_the_start(nodes, project):
    broken = f'[ "$EAT_DEVICES" = {nodes.gpus.ids[0]} ] || {{ echo "no kernel image"; exit 3; }}\n'
    project.commit({"eat/eval.sh": broken + EVAL, "msgspec.py": "raise ImportError"})
    output = project.run(role("w", "true"), options=[*RAY, "--dry-run"])
    assert f"{nodes.gpus.ids[0]}@a" in output and "@b" not in output and "Start: 1 " in output and "Ready" in output
    assert "Node b is left out" in output and "no kernel image" in output


def test_a_tasks_environment_is_built_once_on_a_node_that_lacks_it(nodes, project):
    """Node a shares the head's environments. Node b has its own, and can't see the task's folder."""
    setup = "mkdir -p /opt/kit; echo $RANDOM$RANDOM > /opt/kit/id"
    task = write_task(project.base / "k", bare_layout(setup, "test -s /opt/kit/id"))
    project.env["EAT_ENVIRONMENTS"] = str(nodes.folder / "a/environments")
    team = project.team(role("w", "cat /opt/kit/id; eat gpu -n 2 -- cat /opt/kit/id; echo 2 > tasks/k/kernel.txt"))
    output = project.eat("run", task, "--run-id", "r1", "--iterations", "1", *team, *RAY)
    assert "Node a takes jobs" in output and "Node b takes jobs" in output
    built = [list((nodes.folder / name).glob("environments/environments/*/ready.json")) for name in "ab"]
    here, there = project.output("1-w").split()
    assert list(map(len, built)) == [1, 1] and here != there
    assert [path.read_text().strip() for path in built[0][0].parent.rglob("kit/id")] == [here]
    assert project.status()["champion"]["score"] == 2


def test_a_clean_room_hears_of_what_its_jobs_try_on_a_node(nodes, project):
    project.commit({"eat/task.toml": 'editable = ["src/**"]\nclean_room = true\n', **knocks.FILES})
    project.run(role("w", knocks.WORK), options=RAY)
    assert {(event["payer"], event["address"]) for event in project.events("ConnectionRefused")} == knocks.REFUSED


def test_a_candidate_that_always_ends_eat_on_its_node_fails_and_the_run_goes_on(nodes, project):
    """As Ray does when memory runs out. It passes once, so that it does this in a pair of the gate's."""
    kill = 'read -r _ _ _ station _ < /proc/$PPID/stat; kill -9 "$station"; sleep 600'
    project.commit({"eat/eval.sh": f"[ ! -e src/hog ] || mkdir {nodes.folder}/passed || {{ {kill}; }}\n{EVAL}"})
    roles = role("hog", "echo 9 > src/a.txt; touch src/hog"), role("w", "echo 5 > src/a.txt")
    project.run(*roles, options=[*RAY, "--sandbox", "host", "--off", "merge"])
    failed = [event for event in project.events("Measured") if event["result"]["outcome"] != "scored"]
    hog, good = sorted(project.status()["candidates"], key=lambda candidate: candidate["role"])
    assert {event["commit"] for event in failed} == {hog["commit"]} and not hog["promoted"] and good["promoted"]
    assert f"The eval of {hog['commit'][:8]} has failed, since it brought down EAT" in notices(project)
    assert "left out" not in notices(project)


def test_a_run_that_loses_a_node(nodes, project, server):
    ids, key = nodes.gpus.ids, project.env["ANTHROPIC_API_KEY"]
    evaluate = CHECKS.format(slow=ids[0], nice=os.nice(0)) + EVAL.replace('$total"', '$((total * factor))"')
    project.commit({**FILES, "eat/eval.sh": evaluate})
    project.env["PASSED"] = "on"
    run = project.start_run(role("w", f"SLOW={ids[0]}{WORK}"), options=[*RAY, "--env", "PASSED", "--budget", "1"])
    wait_for(lambda: list(nodes.folder.glob("b/eat-node-*/run/work/jobs/*/tree/stalled")) or run.poll() is not None)
    assert run.poll() is None, project.finish(run)
    [station] = nodes.stations("b")
    there = b"".join(path.read_bytes() for path in station.rglob("*") if path.is_file())
    assert b"x" * 300_000 in there and not any(s in there for s in (key.encode(), b"eat-token-", b"not-for-nodes"))
    assert not any((station / "task").exists() for station in nodes.stations("a"))
    (station / "run/state/dying").touch()
    wait_for(lambda: not list(station.glob("run/work/jobs/*")))
    nodes.kill("b")
    (project.folder / "state/go").touch()
    (nodes.stations("a")[0] / "run/state/go").touch()
    assert "Node b is lost" in project.finish(run)

    printed = project.output("1-w")
    assert {ids[2], ids[3]} == set(printed.split()[0].split(","))
    assert " set built from the hook [] [redacted] Start of project build data eat src\nstatus 7 kernel hot" in printed
    assert (printed.count("starts again on another"), printed.count("ended\n")) == (1, 2)
    assert [(c["outcome"], c["score"], c["promoted"]) for c in project.status()["candidates"]] == [("scored", 50, True)]
    assert {event["result"]["outcome"] for event in project.events("Measured")} == {"scored"}
    wait_for(lambda: not nodes.stations("a"))
    assert json.loads(project.eat("verify", "r1", "--json"))["champion"] == 50


def test_a_killed_run_resumes_and_a_new_node_joins_it(nodes, project):
    """Its GPU is 20% faster, which is no gain for a candidate."""
    speed = f'[ "$EAT_DEVICES" = {nodes.gpus.ids[0]} ] && factor=10 || factor=12\n'
    evaluate = speed + ". src/a.txt\necho SCORE: $((factor * X))\n"
    project.commit({"eat/eval.sh": "set -e\n" + evaluate, "src/a.txt": "X=1\n"})
    work = "echo began; until [ -e $EAT_STATE/go ]; do sleep 0.05; done\n"
    work += "for n in 1 2 3; do echo $n > src/b; eat eval; done"
    detached = re.search(r"as process (\d+)", project.run(role("w", work), options=[*RAY, "--detach"]))
    wait_for(lambda: project.output("1-w"))
    os.kill(int(detached[1]), signal.SIGKILL)
    wait_for(lambda: not nodes.stations("a"))
    run = project.start("resume", "r1", *RAY)
    wait_for(lambda: project.output("1-w").count("began") == 2)
    nodes.start("c", [4])
    wait_for(lambda: "Node c takes jobs. The start scores 12 there." in notices(project))
    (project.folder / "state/go").touch()
    assert "environment has changed" not in project.finish(run)
    candidates = project.status()["candidates"]
    assert {c["score"] for c in candidates} == {10, 12} and not any(c["promoted"] for c in candidates)
    pairs = [pair for event in project.events("Decided") for pair in event.get("pairs", [])]
    assert pairs and all(new == old for new, old in pairs)
