"""Harbor's tasks in their own images, on a real engine."""

import json

import pytest

from tests.support.docker import BASE
from tests.support.gym import write_task
from tests.support.project import EVAL, role

REWARD = "&& echo 1 > /logs/verifier/reward.txt || { echo 0 > /logs/verifier/reward.txt; exit 1; }\n"
FROM = f"FROM {BASE}\n"
TASKS = {
    "a service and a file in the system, from a Dockerfile": {
        "task.toml": '[environment]\nenv = { WORD = "${WORD:-up}" }\nmemory = "1G"\n'
        '[environment.healthcheck]\ncommand = "test -e /tmp/started"\ninterval_sec = 0.1\nretries = 600\n',
        "environment/Dockerfile": FROM
        + 'WORKDIR /srv\nENTRYPOINT ["bash", "-c", "touch /tmp/started; exec \\"$@\\"", "-"]\n',
        "solution/solve.sh": "echo $WORD > /etc/answer; touch ~/mine here; "
        "setsid sleep 600 >/dev/null 2>&1 & echo $! > /tmp/pid",
        "tests/test.sh": f"grep up /etc/answer && ls /root/mine /srv/here /tmp/started "
        f"&& kill -0 $(cat /tmp/pid) {REWARD}",
    },
    "a separate verifier with its own image, and two users": {
        "task.toml": f'artifacts = ["/tmp/out"]\n[environment]\ndocker_image = "{BASE}"\n[agent]\nuser = "agent"\n'
        '[verifier]\nenvironment_mode = "separate"\nenv = { WANT = "1234" }\n',
        "solution/solve.sh": "mkdir /tmp/out; id -u | tee /tmp/out/uid /tmp/undeclared /logs/artifacts/note",
        "tests/Dockerfile": FROM + "COPY test.sh /tests/\nRUN touch /verifier\n",
        "tests/test.sh": f"grep $WANT /tmp/out/uid && ls /verifier /logs/artifacts/note "
        f"&& [ ! -e /tmp/undeclared ] {REWARD}",
    },
    "an artifact that is still to be written, scored by reward.json": {
        "task.toml": f'artifacts = ["/work/out/n"]\n[environment]\ndocker_image = "{BASE}"\n'
        '[verifier]\nenvironment_mode = "separate"\n[metadata.eat]\nreward = "speed"\n',
        "solution/solve.sh": "mkdir -p /work/out; echo 1 > /work/out/n",
        "tests/test.sh": 'echo "{\\"ok\\": 5, \\"speed\\": $(cat /work/out/n || echo 0)}" '
        "> /logs/verifier/reward.json\n"
        "echo 7 > /logs/verifier/reward.txt",
    },
    "files copied into a ready image, a ceiling on cores, and scripts that name their interpreter": {
        "task.toml": f'[environment]\ndocker_image = "{BASE}"\nworkdir = "/srv"\ncpus = 0.5\nstorage_mb = 10240\n'
        '[environment.healthcheck]\ncommand = "test ! -e /srv/done"\nretries = 1\n[verifier]\nrestart = true\n',
        "environment/given.txt": "",
        "solution/solve.sh": "#!/usr/bin/env sh\n[ -z $BASH_VERSION ] && mv given.txt $DEBIAN_FRONTEND && touch done",
        "tests/.harborignore": "*.md\n",
        "tests/notes.md": "",
        "tests/test.sh": "#!/bin/bash -f\n[[ $- = *f* && -e noninteractive && ! -e /tests/notes.md ]] && touch $0 && "
        "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us | grep ^50000 "
        '&& ok=true\necho "{\\"reward\\": ${ok:-false}}" > /logs/verifier/reward.json; exit 255',
    },
    "a folder that replaces the verifier's, with its own user, folder and variables": {
        "task.toml": 'artifacts = [{source = "/srv/out", exclude = ["*.o"]}, "/app/n"]\n'
        '[environment]\nenv = {MINE = "1"}\n[verifier]\nuser = "agent"\n[verifier.environment]\nworkdir = "/srv"\n',
        "environment/Dockerfile": FROM + "RUN mkdir -p /srv/out /app; touch /srv/out/old\n",
        "solution/solve.sh": "cd /srv/out; mv old new; touch a.o /app/n",
        "tests/Dockerfile": FROM + "COPY test.sh /tests/\nRUN mkdir -p /srv/out; touch /srv/out/old; "
        "echo crew:x:77:agent >> /etc/group\n",
        "tests/test.sh": f'[ "$(ls out) $MINE $(id -Gn)" = "new  agent crew" ] && ls /app/n {REWARD}',
    },
}


@pytest.fixture
def harbor(project, engine):
    project.env |= engine.env
    return lambda files: write_task(project.base / "task", {"instruction.md": "Do it.\n", **files})


@pytest.mark.slow
@pytest.mark.parametrize("name", TASKS)
def test_the_start_fails_and_the_solution_passes(project, harbor, name):
    output = project.eat("tasks", "check", harbor(TASKS[name]), "--repeats", 2, "--json")
    (check,) = json.loads(output[output.index("[\n") :])
    assert (check["start"], check["solution"]) == ([0, 0], [1, 1])


@pytest.mark.slow
def test_a_run_sends_only_artifacts_to_a_verifiers_own_image(project, harbor, engine):
    task = harbor(
        {
            "task.toml": 'artifacts = ["/app/n"]\n[agent]\nuser = "agent"\n[verifier]\nenvironment_mode = "separate"\n',
            "environment/Dockerfile": FROM + "WORKDIR /app\nRUN echo 1 > n; echo agents > whose\n",
            "tests/Dockerfile": FROM + "COPY test.sh /tests/\nRUN mkdir /app; echo verifiers > /app/whose\n",
            "tests/test.sh": "grep verifiers /app/whose && cp /app/n /logs/verifier/reward.txt",
        }
    )
    worker = role("w", "cat whose; id -un; ls /tests; echo 2 > n; git commit -qam mine && eat eval")
    project.eat("run", task, "--run-id", "r1", "--iterations", 1, *project.team(worker))
    said = project.output("1-w")
    assert said.startswith("agents\nagent\n") and "SCORE: 2" in said and "test.sh" not in said
    for image in engine.client.images.list("eat-environment"):
        for tag in set(image.tags) - {BASE}:
            engine.client.images.remove(tag, force=True)
    assert "Setting up" in project.eat("eval", task)
    assert "Setting up" not in project.eat("eval", write_task(task, {"instruction.md": "Do it well.\n"}))


def test_a_task_whose_result_is_its_state_is_sent_to_eat_benchmark(project, harbor):
    for name, why in zip(TASKS, ("declares no `artifacts`", "/tmp/out lie outside"), strict=False):
        output = project.eat("run", harbor(TASKS[name]), "--offline", status=2)
        assert why in output and "`eat benchmark`" in output and "Setting up" not in output


@pytest.mark.slow
def test_a_result_that_no_commit_can_hold_is_verified_as_harbor_does(project, harbor):
    files = {"task.toml": 'artifacts = ["/app/m"]', "solution/solve.sh": "cp /bin/true m"}
    files["environment/Dockerfile"] = FROM + "WORKDIR /app\nRUN cp /bin/false m\n"
    task = harbor(files | {"tests/test.sh": f"/app/m {REWARD}"})
    assert "passes as Harbor runs it, but not as `eat run`" in project.eat("tasks", "check", task, "--repeats", 2)
    assert "1 of 1 trials done, 1 passed" in project.eat("benchmark", task, "--agent", "oracle")


def test_a_failed_build_and_a_missing_engine_are_explained(project, harbor):
    task = harbor(
        {"task.toml": "", "environment/Dockerfile": FROM + "RUN echo the cause; false\n", "tests/test.sh": ""}
    )
    output = project.eat("eval", task, status=1)
    assert "Building environment/Dockerfile failed" in output and "| the cause" in output
    project.env["DOCKER_HOST"] = f"unix://{project.base}/none.sock"
    assert "needs Docker. Docker can't be used here" in project.eat("eval", task, status=2)
    assert "Use --sandbox docker" in project.eat("eval", task, "--sandbox", "bwrap", status=2)


def test_buildkit_is_used_where_docker_has_it_and_is_named_where_not(project, harbor):
    """Debian's `docker` has BuildKit built in. One from version 23 on fails without its plugin."""
    steps = "COPY --chmod=755 say /\nRUN --mount=type=bind,target=/given /say > /n\nWORKDIR /app\n"
    files = {"task.toml": 'artifacts = ["/app"]', "environment/say": "cat /given/n", "environment/n": "3"}
    test = "cp /n /tests/made && ! touch /tests/test.sh && cp /tests/made /logs/verifier/reward.txt"
    task = harbor(files | {"environment/Dockerfile": FROM + steps, "tests/test.sh": test})
    path, lacking = project.env["PATH"], write_task(project.base / "tools", {"docker": "#!/bin/sh\nexit 1"})
    project.env["PATH"] = f"{lacking}:{path}"
    assert "`COPY --chmod=755 say /` needs BuildKit" in project.eat("eval", task, status=1)
    project.env["PATH"] = f"/usr/bin:{path}"
    assert "scores 3" in project.eat("eval", task)


@pytest.mark.slow
def test_a_bundled_task_and_a_users_repository_run_under_docker(project, engine):
    project.env |= engine.env
    assert "scores 2.32" in project.eat("eval", "circle_packing", "--sandbox", "docker")
    project.commit({".gitignore": "data/\n", "eat/eval.sh": f"set -e; cat data/big >/dev/null; id agent\n{EVAL}"})
    project.write({"data/big": "x", "eat/task.toml": f'editable = ["src/**"]\nimage = "{BASE}"\n'})
    assert "scores 1" in project.eat("eval")
