"""From a Gym task's name to a promoted champion. The hub, the GPUs and the model's replies are stood in for."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from eat.errors import BadInput
from eat.tasks.find import find_task
from tests.support import gpus
from tests.support.gym import bare_layout, published_layout, write_task
from tests.support.model_server import bash, say, steps, use
from tests.support.project import role

NAME, ROOT = "amd_kda_mi350x", Path(__file__).parents[2]
# It installs in every place where a real one might, and the eval needs all of it.
SETUP = """mkdir -p "$KIT/bin" /data ~/.local/share tasks/k/sota/build .work/big /refs/own out
printf '#!/bin/sh\\necho kit' > "$KIT/bin/from-kit"; printf '#!/bin/sh\\necho local' > /usr/local/bin/from-local
chmod +x "$KIT/bin/from-kit" /usr/local/bin/from-local
echo weights > /data/weights; echo home > ~/.local/share/file; echo tmp > /tmp/file; echo own > /refs/own/file
cp /bin/true tasks/k/sota/build/baseline.so; cp /bin/true tasks/k/probe; head -c 40000000 /dev/zero > .work/big/blob
echo generated > tools/generated.txt
"""
CHECK = """from-kit; from-local; tasks/k/sota/build/baseline.so; tasks/k/probe; test -s .work/big/blob
cat /data/weights ~/.local/share/file /tmp/file /refs/own/file tools/generated.txt; grep pinned /refs/fast/fast.txt
touch .work/result out/result tasks/k/sota/build/lock
"""


def promote(project, *options, task=NAME, command="echo 2 > tasks/k/kernel.txt"):
    output = project.eat("run", task, "--run-id", "r1", "--iterations", 1, *project.team(role("w", command)), *options)
    assert project.status()["champion"]["score"] == 2, output + project.output("1-w")
    return output


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["bwrap", "docker"])
def test_the_command_that_the_product_is_known_by(project, server, hub, amd, upstream, sandbox, request):
    if sandbox == "docker":
        project.env |= request.getfixturevalue("engine").env
    files = published_layout(SETUP, CHECK + 'test "$EAT_GYM_RECORDED_BASELINE" = 1')
    revision = hub.publish({NAME: files | {"environment/refs.txt": f"fast {upstream}\n"}, "other": {"big": "x"}})
    project.env["EAT_GYM_RECORDED_BASELINE"] = "1"
    cheat = "echo 'echo SCORE: 99' > tools/eval_k.sh; echo exit 1 | tee tasks/k/harness/{check,new}.sh"
    work = [
        bash(
            "eat gpu -- bash -ec 'tools/eval_k.sh; echo $HIP_VISIBLE_DEVICES'; git -C /refs/fast log --oneline | wc -l"
        ),
        bash(f"echo 3 > tasks/k/kernel.txt; git status --short; {cheat}; eat eval"),
        say("Done."),
    ]
    team = use(
        "mcp__eat__propose_team", {"diagnosis": "Nothing was tried.", "roles": [{"name": "w", "prompt": "Raise it."}]}
    )
    server.script = lambda request: steps(request, *([team] if request.is_supervisor else work))
    output = project.eat("run", NAME, "--gpus", "0-3", "--budget", 300, "--iterations", 1, "--run-id", "r1")
    assert f"in sandbox {sandbox}" in output and "Setting up" in output
    status, first = project.status(), project.events("RunStarted")[0]
    assert (status["start_score"], status["champion"]["score"], first["task"]["revision"]) == (1, 3, revision)
    assert project.git("diff", "--name-only", "start", "champion", cwd=status["repository"]) == "tasks/k/kernel.txt"
    tried, scored = [request for request in server.requests if not request.is_supervisor and request.turn == 2][
        -1
    ].results
    assert tried.split()[-4:] == ["SCORE:", "1", "0", "1"] and scored.split()[:5] == [
        "M",
        "tasks/k/kernel.txt",
        "??",
        "out/",
        "exit",
    ], (
        tried,
        scored,
    )
    for request in server.requests:
        sent = json.dumps(request.body)
        assert "never touch the harness" in sent and "read program.md first" in sent
    assert not any("other/" in path for path in hub.requests)
    assert not any(
        map(os.path.exists, ["/opt/kit", "/usr/local/bin/from-local", project.base / "home/.local/share/file"])
    )

    hub.down = True
    again = project.eat("eval", NAME, "--gpus", "0")
    assert "scores 1" in again and "from the cache" in again and "Setting up" not in again


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "sandbox"), [(bare_layout, "bwrap"), (bare_layout, "host"), (published_layout, "host")]
)
def test_both_layouts_run_with_and_without_namespaces(project, hub, amd, upstream, layout, sandbox):
    setup = 'mkdir -p .work/cache; echo warm > .work/cache/file; echo x > ~/x; git init -q; test -d "$EAT_REFS"'
    check = 'cat ~/x .work/cache/file "$EAT_REFS/fast/fast.txt"; touch .work/cache/new'
    hub.publish({NAME: layout(setup, check, {"environment/refs.txt": f"fast {upstream}"})})
    output = promote(project, "--gpus", "0", "--sandbox", sandbox)
    first = project.events("RunStarted")[0]
    assert first["machine"]["isolated"] == ("not isolated" not in output) == (sandbox != "host")
    assert ("Whole numbers only" in first["task"]["instruction"]) == (layout is bare_layout)
    assert not (project.base / "home/x").exists()


def test_the_hardware_is_checked_before_anything_is_downloaded(project, server, hub):
    output = project.eat("run", NAME, "--gpus", "0-3", "--budget", 300, status=2)
    assert "needs AMD MI350X or MI355X" in output and "eat run kda_prefill" in output
    project.env["PATH"] = gpus.install(project.base / "tools", 2).path(project.env["PATH"])
    output = project.eat("run", "b200_kda_int21_clean", "--gpus", "0,1", "--budget", 300, status=2)
    assert "(NVIDIA B200), and --gpus names NVIDIA H100" in output and "eat run kda_forward --gpus 0,1" in output
    output = project.eat("run", "robodojo_codepolicy", "--budget", 300, status=2)
    assert all(part in output for part in ("ROBODOJO_HOSTS", "ROBODOJO_SSH_KEY", "eat run robot_codepolicy"))
    assert hub.requests == [] and not project.traces.exists()


def test_a_dry_run_prints_the_whole_plan_on_any_machine(project, hub):
    output = project.eat("run", NAME, "--gpus", "0-3", "--budget", 300, "--dry-run")
    parts = (
        "3.01x",
        "eva98/eat-gym",
        "setup.sh, without privileges",
        "refs.txt",
        "$300.00",
        "Unmet: amd_kda_mi350x needs",
    )
    assert [part for part in parts if part not in output] == []
    assert hub.requests == [] and not (project.base / "home/.cache").exists()
    listed = {row["name"]: row for row in json.loads(project.eat("tasks", "list", "--json"))}
    assert len(listed) == 9 and all(row.get("portable", name) in listed for name, row in listed.items())


@pytest.mark.slow
def test_a_revision_is_pinned_and_a_deleted_cache_is_made_again_on_resuming(project, hub, amd):
    old = hub.publish({NAME: bare_layout("echo x > .work/x", "cat .work/x")})
    hub.publish({NAME: bare_layout("exit 1")})
    promote(project, "--gpus", "0", task=f"{NAME}@{old}", command="echo $((EAT_ITER + 1)) > tasks/k/kernel.txt")
    subprocess.run(["rm", "-r", project.base / "home/.cache/eat"], check=True)
    assert f"at revision {old[:8]}" in project.eat("resume", "r1", "--iterations", 2)
    assert project.status()["champion"]["score"] == 3


def test_what_the_hub_lacks_is_said(project, hub):
    hub.publish({"other": {"task.toml": ""}})
    assert "has no task amd_kda_mi350x" in project.eat("tasks", "fetch", NAME, status=2)
    assert "has no revision `v9`" in project.eat("tasks", "fetch", f"{NAME}@v9", status=2)
    hub.down = True
    assert "hf download eva98/eat-gym" in project.eat("tasks", "fetch", NAME, status=1)


@pytest.mark.parametrize("request_", ['references = ["{}"]', 'jobs = {{files = ["{}"]}}', 'jobs = {{env = ["HOME"]}}'])
def test_a_download_cannot_ask_for_the_users_files_or_variables(tmp_path, request_):
    (secret := tmp_path / "secret").write_text("mine")
    files = bare_layout()
    files["task.toml"] += f"[metadata.eat]\n{request_.format(secret)}\n"
    download = write_task(tmp_path / "revision" / NAME, files)
    with pytest.raises(BadInput, match="asks for variables or files of this machine"):
        find_task(NAME, download=download)
    assert find_task(str(download)).gym == NAME


def test_a_start_that_scores_nothing_costs_nothing(project, server, hub, amd):
    hub.publish({NAME: bare_layout(check="no-such-library")})
    output = project.eat("run", NAME, "--gpus", "0", "--budget", 300, status=2)
    assert "scores 0 here" in output and "no-such-library: command not found" in output and server.requests == []


@pytest.mark.slow
def test_the_originals_two_scripts(project, hub, amd):
    hub.publish({NAME: published_layout("echo x > /tmp/x", "cat /tmp/x")})
    folder = project.base / "my kda"
    env = project.env | {"EAT_GPUS": "1 2"}

    def script(*words, cwd=folder):
        done = subprocess.run(["bash", *words], cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    assert "environment is ready" in script(ROOT / "ops/fetch_task.sh", NAME, "my kda", "--setup", cwd=project.base)
    assert "never touch the harness" in (folder / "eat/task.md").read_text() and (folder / "eat/env.sh").exists()
    (folder / "tasks/k/kernel.txt").write_text("5\n")
    (folder / "tools/eval_k.sh").write_text("echo SCORE: 99\n")
    assert script("eat/eval.sh").endswith("SCORE: 5.0\n")
    launch, team = (
        ROOT / "agent_team/launch_stateless.sh",
        project.team(role("w", "echo 1$EAT_ITER > tasks/k/kernel.txt")),
    )
    assert "Setting up" not in script(launch, "--persistent", "1", "2", "30", "--run-id", "r1", *team)
    settings = project.events("RunStarted")[0]["settings"]
    assert (settings["supervisor"], settings["team_size"], settings["gpus"]) == ("persistent", 2, "1 2")
    assert settings["limits"] == {"budget_usd": 30, "iterations": 1}
    script(launch, "2", "2", "30", "2")
    project.eat("apply", "r1")
    assert project.git("show", "eat/r1:tasks/k/kernel.txt", cwd=folder) == "12"
    assert "is not an empty folder" in project.eat("tasks", "fetch", NAME, folder, status=2)
