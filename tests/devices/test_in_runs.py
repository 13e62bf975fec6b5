"""The real `eat` command, with stand-ins for the vendors' tools. tests/run/test_faults.py has the leases and pairs."""

import json
import os

import pytest

from tests.support import gpus
from tests.support.model_server import say, steps
from tests.support.project import EVAL, role, wait_for


def equip(project, count, vendor="nvidia"):
    stand_in = gpus.install(project.base / "tools", count, vendor)
    project.env["PATH"] = stand_in.path(project.env["PATH"])
    return stand_in


def notices(project):
    return [event["text"] for event in project.events("Notice")]


@pytest.mark.parametrize("sandbox", ["bwrap", "host"])
def test_a_command_has_the_workers_view_and_only_its_lease(project, sandbox):
    stand_in = equip(project, 4, "amd")
    project.env["ROCR_VISIBLE_DEVICES"] = "1,3"
    show = "$EAT_DEVICES hip=$HIP_VISIBLE_DEVICES rocr=$ROCR_VISIBLE_DEVICES cuda=$CUDA_VISIBLE_DEVICES"
    work = f"""
        echo built > ~/kernel; cd src; echo "own [$HIP_VISIBLE_DEVICES]"
        MINE=set HIP_VISIBLE_DEVICES=5 CUDA_VISIBLE_DEVICES=5 eat gpu -- bash -c '
            echo "{show} $MINE $(cat ~/kernel a.txt | xargs)"; echo hot > $TMPDIR/profile; echo 9 > a.txt; exit 7'
        echo "status $? $(cat $TMPDIR/profile)"
        eat gpu -n 2 -- true; eat gpu -- no-such-program; echo "status $?"
    """
    output = project.run(role("w", work), options=["--gpus", "1", "--sandbox", sandbox])
    assert f"AMD Instinct MI350X (gfx950) ({stand_in.ids[3]})" in output
    own, inside, status, too_many, _, missing = project.output("1-w").splitlines()
    # A sandbox holds only the leased device's node, so ROCm's own mask is needed only without one.
    assert inside == f"{stand_in.ids[3]} hip=0 rocr={'3' * (sandbox == 'host')} cuda= set built 1"
    assert (own, status, missing) == ("own []", "status 7 hot", "status 127") and "shares only 1" in too_many
    assert project.status()["champion"]["score"] == 9


@pytest.mark.slow
def test_a_timing_that_a_foreign_process_shared_is_taken_again_when_the_gpu_is_free(project):
    stand_in = equip(project, 1)
    slowed = "if [ -e src/new ] && [ ! -e $EAT_STATE/seen ]; then echo waiting; "
    slowed += 'until [ -e $EAT_STATE/seen ]; do sleep 0.02; done; echo "SCORE: 0.5"; exit; fi\n'
    project.commit({"eat/eval.sh": slowed + EVAL})
    run = project.start_run(role("w", "echo 2 > src/a.txt; touch src/new; eat eval"), options=["--gpus", "0"])
    wait_for(lambda: any("waiting" in log.read_text() for log in project.folder.glob("evals/*")))
    stand_in.use({0: [os.getpid()]})
    (project.folder / "state/seen").touch()
    wait_for(lambda: len(notices(project)) == 2)
    assert not project.events("Measured", purpose="candidate")
    stand_in.use({})
    output, gpu = project.finish(run), stand_in.ids[0]
    assert notices(project) == [
        f"A foreign process used {gpu} during a timing, which is taken again.",
        f"{gpu} is in use by process {os.getpid()}, and is set aside until it is free.",
        f"{gpu} is free again.",
    ]
    assert "is free again" in output and project.output("1-w").endswith("SCORE: 2\n")
    assert 0.5 not in [event["result"]["score"] for event in project.events("Measured")]


@pytest.mark.slow
def test_only_the_profilers_that_work_in_a_sandbox_are_offered(project, server):
    stand_in = equip(project, 1)
    (project.base / "home/licence").touch()
    scripts = {
        "ncu": f'cat {project.base}/home/licence || {{ echo "==ERROR== ERR_NVGPUCTRPERM"; exit 0; }}',
        "nsys": f'[ "$CUDA_VISIBLE_DEVICES" = {stand_in.ids[0]} ]',
    }
    for name, script in scripts.items():
        (stand_in.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (stand_in.folder / name).chmod(0o755)
    findings = {finding["check"]: finding for finding in json.loads(project.eat("doctor", "--json"))}
    assert (findings["ncu"]["level"], findings["nsys"]["level"]) == ("note", "ok")
    assert "ERR_NVGPUCTRPERM" in findings["ncu"]["text"]
    assert findings["torch"]["level"] == "note" and "not compiled with CUDA" in findings["torch"]["text"]
    server.script = lambda request: steps(request, say("Done."))
    project.run({"name": "w", "prompt": "Work."}, options=["--gpus", "0", "--budget", "5"])
    assert "These profilers work under it: nsys." in json.dumps(server.requests[0].body)
