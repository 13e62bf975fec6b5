"""Downloads and set-ups in real life: interrupted, offline, shared, and from odd copies."""

import asyncio
import os
import signal
import socket

import pytest

from eat.environments import hub as hub_module
from eat.environments.built import lend
from eat.environments.cache import FetchFailed
from eat.environments.ready import make_ready
from eat.environments.script import _is_in_the_way
from eat.errors import CannotGoOn
from eat.sandbox.bwrap import Bubblewrap
from eat.sandbox.environment import Environment
from eat.sandbox.mounts import Mount
from eat.tasks.find import find_task
from eat.tasks.gym import awaited
from eat.tasks.references import Reference
from eat.workspace.surroundings import clean_room_covers
from tests.support.gym import bare_layout, published_layout, write_task
from tests.support.project import role

NAME = "amd_kda_mi350x"


def without_set_up(**more):
    return {path: text for path, text in bare_layout(**more).items() if "setup.sh" not in path}


@pytest.mark.parametrize(("what", "how"), [("hub", signal.SIGINT), ("reference", signal.SIGINT), ("hub", 9)])
def test_a_stalled_fetch_ends_with_the_command_and_leaves_nothing_ready(project, what, how):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(90)
        url = project.env["HF_ENDPOINT"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        task = write_task(project.base / "k", without_set_up(more={"environment/refs.txt": f"a {url} {'1' * 40}"}))
        process = project.start("tasks", "fetch", NAME if what == "hub" else task, "--setup")
        with silent.accept()[0] as connection:
            connection.settimeout(25)  # The hub's client would give up by itself after 30 s.
            process.send_signal(how)
            while connection.recv(1 << 16):
                pass
    project.finish(process, 1 if how == signal.SIGINT else -how)
    assert not (project.base / "home/.cache/eat/refs" / ("1" * 40)).exists()


def test_a_name_or_a_short_commit_is_found_in_the_cache_when_the_hub_is_down(tmp_path, monkeypatch):
    commits = {"": "b" * 40, "v1": "a" * 40}
    write_task(tmp_path / "snapshot" / NAME, {"task.toml": ""})

    async def ask(request, revision, *_):
        if not commits:
            raise FetchFailed("down")
        return commits[revision] if request == "commit" else str(tmp_path / "snapshot")

    def download(revision):
        return asyncio.run(hub_module.download(NAME, revision, print))

    monkeypatch.setattr(hub_module, "_ask", ask)
    newest, tagged = download(""), download("v1")
    assert download("a" * 8) == tagged
    commits.clear()
    assert [*map(download, ("", "main", "v1"))] == [newest, newest, tagged]
    with pytest.raises(CannotGoOn, match="can't be downloaded"):
        download("a")


def test_what_is_ready_is_used_without_writing_to_the_cache(tmp_path):
    """Root can write anywhere, so a folder stands where the lock would be."""
    task = find_task(str(write_task(tmp_path / "k", without_set_up(more={"eat/rules.md": "None."}))))
    folder = asyncio.run(make_ready(task, Bubblewrap())).folder
    os.unlink(f"{folder}.lock")
    os.mkdir(f"{folder}.lock")
    assert asyncio.run(make_ready(task, Bubblewrap())).folder == folder
    os.unlink(f"{folder}/ready.json")
    with pytest.raises(CannotGoOn, match="Set EAT_ENVIRONMENTS"):
        asyncio.run(make_ready(task, Bubblewrap()))


def test_caches_outside_the_workspace_can_be_written_and_are_forgotten(project):
    setup = "mkdir -p /opt/ext/base; echo 1 > /opt/ext/base/n; truncate -s 40M /opt/ext/base/large.so"
    check = 'test "$(cat /opt/ext/base/n)" = 1; test -s /opt/ext/base/large.so\n'
    check += 'echo 9 > /opt/ext/base/n; mkdir /opt/ext/base/lock "$TRITON_CACHE_DIR/new"'
    files = published_layout(setup, check)
    files["environment/Dockerfile"] += "ENV TRITON_CACHE_DIR=/cache/triton\n"
    worker = role("w", "bash -e tasks/k/harness/check.sh && echo 2 > tasks/k/kernel.txt")
    task = write_task(project.base / "k", files)
    project.eat("run", task, "--run-id", "r1", "--iterations", 1, *project.team(worker))
    assert project.status()["champion"]["score"] == 2


def test_a_large_tree_that_set_up_built_takes_few_mounts(tmp_path):
    write_task(tmp_path / "sdk", {f"{a}/{b}/{c}": "x" for a in range(12) for b in range(12) for c in range(4)})
    lend(environment := Environment(), [Mount(str(tmp_path / "sdk"), "/app/sdk")], room=0)
    assert len(environment.mounts) == 12


def test_opening_a_folder_follows_no_link_and_leaves_forbidden_packages_covered(tmp_path):
    rival = "python/lib/python3.12/site-packages/rival"
    write_task(tmp_path / "kit", {f"{rival}/a.py": "x", **{f"python/lib/python3.12/{n}.py": "x" for n in range(101)}})
    (tmp_path / "kit/link").symlink_to(tmp_path)
    lend(environment := Environment(), [Mount(str(tmp_path / "kit"), "/opt/kit")], room=0)
    assert Mount(str(tmp_path / "kit/link"), "/opt/kit/link") in environment.copies
    task = awaited("b200_kda_int21_clean", "")
    task.forbidden = [Reference("rival")]
    assert [cover.target for cover in clean_room_covers(task, environment, environment.mounts)] == [f"/opt/kit/{rival}"]


def test_a_python_in_opt_is_kept_from_set_up_unless_the_user_has_it_on_path(monkeypatch):
    monkeypatch.setattr(os.path, "exists", lambda path: str(path).endswith("venv/pyvenv.cfg"))
    venv = Mount("/opt/venv", "/opt/venv")
    assert _is_in_the_way(venv, ["/usr/bin"]) and not _is_in_the_way(venv, ["/opt/venv/bin"])
    assert not _is_in_the_way(Mount("/opt/rocm", "/opt/rocm"), [])
