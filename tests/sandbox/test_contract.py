"""What every sandbox promises, shown on the real thing. `image` is Docker with a task's own image."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from eat.errors import CannotGoOn
from eat.redact import Redactor
from eat.sandbox.backends import SANDBOXES
from eat.sandbox.base import Service, Spec
from eat.sandbox.container import host_config
from eat.sandbox.mounts import Mount, system_mounts
from eat.sandbox.output import Log, execute
from eat.sandbox.runtime import PYTHON, runtime_mounts
from tests.support.docker import BASE, engine  # noqa: F401
from tests.support.project import processes_with, wait_for

ISOLATED = ["bwrap", "docker", "image"]
every = pytest.mark.parametrize("box", [*ISOLATED, "host"], indirect=True)
isolated = pytest.mark.parametrize("box", ISOLATED, indirect=True)
image = pytest.mark.parametrize("box", ["image"], indirect=True)


class Box:
    def __init__(self, kind, folder):
        self.kind, self.tree = kind, folder / "the tree"
        self.tree.mkdir(exist_ok=True)
        self.sandbox = SANDBOXES["docker" if kind == "image" else kind]()
        self.python = PYTHON if kind == "image" else sys.executable
        system = runtime_mounts() if kind == "image" else system_mounts()
        mounts = [*system, Mount(str(self.tree), "/app", "rw")]
        self.spec = Spec("/app", mounts, {"PATH": "/usr/bin:/bin"}, folder / "scratch", 256 << 20)
        self.spec = replace(self.spec, image=BASE if kind == "image" else "")

    def run(self, script, *mounts, timeout_sec=None, **changes):
        spec = replace(self.spec, mounts=[*self.spec.mounts, *mounts], **changes)
        with Log(None, Redactor()) as log:
            ended = asyncio.run(execute(self.sandbox, spec, ["bash", "-c", script], log, timeout_sec=timeout_sec))
        return ended.status, log.recent


@pytest.fixture
def box(request, tmp_path, monkeypatch):
    if request.param in ("docker", "image"):
        monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("engine").env["DOCKER_HOST"])
    return Box(request.param, tmp_path)


def lingering(marker):
    """A process that leaves its session and ignores polite signals."""
    return f"setsid bash -c 'trap \"\" TERM HUP; touch up; while :; do sleep 1; done' {marker} >/dev/null 2>&1 &"


@every
def test_a_command_gets_its_folder_its_variables_and_no_others(box, monkeypatch):
    monkeypatch.setenv("THE_RUNS_KEY", "secret")
    assert box.sandbox.problem() is None
    script = 'echo "$WORD" > made; echo out > /dev/stdout; echo err >&2; env; touch ~/a "${TMPDIR:-/tmp}/b"; exit 7'
    status, output = box.run(f"set -e; {script}", env={**box.spec.env, "WORD": "two words"})
    assert status == 7 and "out\n" in output and "err\n" in output and "secret" not in output
    assert (box.tree / "made").read_text() == "two words\n"
    assert box.run("kill -SEGV $$")[0] == 128 + signal.SIGSEGV


@every
def test_input_and_output_stream_and_a_service_answers(box):
    async def greet(reader, writer):
        writer.write(b"hello " + await reader.readline())
        writer.close()

    async def talk():
        service = Service({"PORT": "{port}"}, lambda listener: asyncio.start_server(greet, sock=listener))
        script = "read name; exec 3<>/dev/tcp/127.0.0.1/$PORT; echo $name >&3; cat <&3; cat; echo end"
        spec = replace(box.spec, services=[service])
        async with box.sandbox.start(spec, ["bash", "-c", script], interactive=True) as process:
            process.stdin.write(b"you\n")
            first = await process.stdout.readline()
            process.stdin.close()
            return first, await process.stdout.read(), await process.wait()

    assert asyncio.run(talk()) == (b"hello you\n", b"end\n", 0)


@every
def test_every_process_ends_with_the_command_or_at_its_time_limit(box):
    marker = uuid.uuid4().hex
    assert box.run(f"{lingering(marker)} until [ -e up ]; do sleep 0.02; done")[0] == 0
    assert processes_with(marker) == []
    assert box.run(f"{lingering(marker)} trap '' TERM; sleep 600", timeout_sec=0.3)[0] == 124
    assert processes_with(marker) == []


@every
def test_every_process_ends_when_the_run_is_killed(box, tmp_path):
    marker = uuid.uuid4().hex
    code = f"import sys, pathlib; sys.path.append({str(Path(__file__).parent)!r}); from test_contract import Box\n"
    code += f"Box({box.kind!r}, pathlib.Path({str(tmp_path)!r})).run(sys.stdin.read())"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, cwd=Path(__file__).parents[2]) as run:
        run.stdin.write(f"{lingering(marker)} sleep 600".encode())
        run.stdin.close()
        wait_for((box.tree / "up").exists)
        assert processes_with(marker)
        run.kill()
    wait_for(lambda: not processes_with(marker))


@every
def test_a_start_can_be_cancelled_at_any_moment(box):
    marker = uuid.uuid4().hex

    async def cancel_after(turns):
        with Log(None, Redactor()) as log:
            work = asyncio.create_task(execute(box.sandbox, box.spec, ["bash", "-c", "sleep 600; :", marker], log))
            for _ in range(turns):
                await asyncio.sleep(0)
            work.cancel()
            await asyncio.wait([work])

    for turns in range(1, 4 if box.sandbox.images else 12):
        asyncio.run(cancel_after(turns))
    assert processes_with(marker) == []


@every
def test_memory_is_capped_and_cores_are_pinned(box):
    core = max(os.sched_getaffinity(0))
    hog = f"{box.python} -ISc 'import time; x = b\"x\" * (400 << 20); time.sleep(200)'"
    status, output = box.run(f"grep Cpus_allowed_list /proc/self/status; {hog}", cpus=[core])
    assert status == 137 and "more than 256 MB" in output and f":\t{core}\n" in output


@every
def test_the_run_can_tell_a_sandboxs_processes_from_strangers(box):
    marker = uuid.uuid4().hex

    async def ancestors():
        async with box.sandbox.start(box.spec, ["bash", "-c", f"{lingering(marker)} echo; sleep 600"]) as process:
            await process.stdout.readline()
            line = processes_with(marker)[-1:]
            while line[-1] > 1:
                line.append(int(Path(f"/proc/{line[-1]}/stat").read_text().rpartition(")")[2].split()[1]))
            return set(line) & {os.getpid(), *box.sandbox.roots}

    assert asyncio.run(ancestors()) and not box.sandbox.roots


@every
def test_scripts_find_the_paths_that_they_name(box, tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/data").write_text("42\n")
    (tmp_path / "tests/test.sh").write_text('cat /tests/data > "/app/copy"; echo "$(dirname x/y)"/app /application\n')
    mount = Mount(str(tmp_path / "tests"), "/tests", "scripts")
    assert box.run('bash "$SCRIPT"', mount, env={**box.spec.env, "SCRIPT": "/tests/test.sh"}) == (
        0,
        "x/app /application\n",
    )
    assert (box.tree / "copy").read_text() == "42\n"


@isolated
def test_only_what_is_mounted_is_seen_and_only_what_is_lent_is_written(box, tmp_path):
    for name in ("data/open", "data/key", "data/inner/answer", "outside"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"<{name}>")
    data = tmp_path / "data"
    mounts = [Mount(str(data), "/app/data"), Mount(str(data), "/app/deep/env", "overlay")]
    mounts += [Mount(str(data / name), f"/app/data/{name}", "hide") for name in ("key", "inner")]
    script = f"cat data/open data/key data/inner/* {tmp_path}/outside; echo x > data/open; echo x > deep/env/open"
    output = box.run(script, *mounts)[1]
    assert output.count("<") == 1 and "<data/open>" in output
    assert (data / "open").read_text() == "<data/open>"


@isolated
def test_the_machines_network_is_reached_only_when_it_is_shared(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert (box.run(script)[0], box.run(script, online=True)[0]) == (1, 0)


@pytest.mark.parametrize("box", ["bwrap", "docker"], indirect=True)
def test_an_eval_can_nest_a_sandbox_for_its_candidate(box):
    code = "from eat.sandbox.nested import *; exit(start_candidate(['sh', '-c', 'ls; ! touch x'], Path('/app')).wait())"
    status, output = box.run(f'touch seen; {sys.executable} -c "{code}"')
    assert status == 0 and "seen" in output, output


@image
@pytest.mark.parametrize(("user", "uid"), [("", 0), ("agent", 1234)])
def test_what_a_container_writes_is_the_users_afterwards(box, user, uid):
    os.chown(box.tree, 4321, 4321)
    script = "id -u; mkdir -m 700 new; ln -s /etc/passwd new/link; cp /bin/true new/x; chmod 4755 new/x"
    assert f"{uid}\n" in box.run(script, user=user)[1]
    made = [path.lstat() for path in [box.tree, *box.tree.rglob("*")]]
    assert len(made) == 4 and {(each.st_uid, each.st_mode & 0o4000) for each in made} == {(4321, 0)}


@image
def test_an_image_is_writable_forgets_and_leaves_no_container(box, engine):  # noqa: F811
    assert box.run("touch /usr/bin/new /root/new && ! command -v python3 && echo $HOME") == (0, "/root\n")
    assert box.run(f"ls /usr/bin/new || {PYTHON} -EPc 'import eat, json, subprocess; print(7)'")[1].endswith("7\n")
    with pytest.raises(CannotGoOn, match="no user or group `nobody`"):
        box.run("true", user="nobody")
    with pytest.raises(CannotGoOn, match="did not start"):
        box.run("true", Mount("/dev/null", "/eat/runtime/bin/python"))
    wait_for(lambda: not engine.client.containers.list(all=True, ignore_removed=True))


def test_without_an_engine_docker_says_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    assert "Docker can't be used here" in SANDBOXES["docker"]().problem()


@pytest.mark.parametrize("box", ["docker", "image"], indirect=True)
def test_a_container_gets_the_device_nodes_that_it_is_leased(box, tmp_path):
    """A copy of /dev/zero stands in for a render node, which is all that an AMD GPU needs of Docker."""
    os.mknod(tmp_path / "renderD128", 0o020660, os.makedev(1, 5))
    node = Mount(str(tmp_path / "renderD128"), str(tmp_path / "renderD128"), "device")
    assert box.run(f"head -c 3 {node.source} | wc -c", node) == (0, "3\n")


def test_an_image_asks_nvidias_toolkit_for_exactly_its_gpus(tmp_path):
    mounts = [Mount("/dev/nvidia2", "/dev/nvidia2", "device")]
    spec = Spec("/", mounts, {"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b"}, tmp_path, 1 << 30, image=BASE)
    assert [request["DeviceIDs"] for request in host_config(spec, mounts)["device_requests"]] == [["GPU-a", "GPU-b"]]
    assert host_config(replace(spec, mounts=[]), [])["device_requests"] == []
