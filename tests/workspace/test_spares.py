"""A tree that is made from a used one is as good as a new checkout, whatever the last eval did."""

import asyncio
import mmap
import os
import random
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from eat.files import EXECUTABLE, REGULAR, SYMLINK, File, remove, walk
from eat.threads import to_end
from eat.workspace import spares as module
from eat.workspace.repository import Repository
from eat.workspace.spares import Spares
from eat.workspace.stamps import shows_every_write
from eat.workspace.tree import check_out
from tests.support.project import EVAL, role

NAMES = ["a", "b", "ü \n", os.fsdecode(b"\xff")]
KEPT = "deep/er/kept"


def through_a_mapping(path):
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 1) as page:
        page[0] ^= 1


def with_its_old_time(path):
    before = path.stat()
    path.write_bytes(b"x" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def behind_a_link(path):
    path.symlink_to(path.rename(path.with_name(path.name + "-moved")).name)


MISCHIEF = [
    *(through_a_mapping, with_its_old_time, behind_a_link, remove, Path.unlink, Path.read_bytes),
    lambda path: path.chmod(0o500),
    lambda path: os.setxattr(path, "user.memo", b"1"),
    lambda path: os.utime(path, (1, 1)),
    lambda path: (path / ".git").write_text("memo"),
    lambda path: (path / "empty").mkdir(),
    lambda path: os.link(path, path.with_name("twin")),
    lambda path: path.rename(path.with_name("b")),
]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    if not shows_every_write(tmp_path):
        pytest.skip("no tree is used again on this file system")
    monkeypatch.setattr(module, "SMALLEST", 0)
    return Repository.create(tmp_path / "repo.git")


def place(base):
    return Path(tempfile.mkdtemp(dir=base), "tree")


def seen(tree):
    def about(path):
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        return path.lstat().st_mode, path.lstat().st_nlink, os.listxattr(path, follow_symlinks=False), content

    return {str(path.relative_to(tree)): about(path) for path in [tree, *tree.rglob("*")] if path.name != "index"}


def test_nothing_that_an_eval_did_reaches_the_next(tmp_path, repository):
    chance, spares, files = random.Random(0), Spares(repository, tmp_path / "spares"), {}
    inodes, clock = set(), tmp_path / "clock"
    for turn in range(40):
        for _ in range(3 if turn else 30):
            name = "/".join(chance.choices(NAMES, k=chance.randint(2, 4)))
            files = {p: f for p, f in files.items() if not (p.startswith(name) or name.startswith(p))}
            files[name] = File(chance.choice([REGULAR, REGULAR, EXECUTABLE, SYMLINK]), b"%d" % turn)
        commit = repository.commit([*files.items(), (KEPT, File(REGULAR, b"1"))], "A change").id
        tree, new = place(tmp_path), place(tmp_path)
        clock.touch()
        spares.check_out(commit, tree)
        times = [entry.stat(follow_symlinks=False) for _, entry in walk(tree, folders=True)]
        assert min(each.st_mtime_ns for each in times) >= clock.stat().st_mtime_ns
        env = {**os.environ, "GIT_OBJECT_DIRECTORY": str(repository.path / "objects")}
        assert not subprocess.check_output(["git", "diff-index", "HEAD"], cwd=tree, env=env)
        check_out(repository, commit, new, [])
        assert seen(tree) == seen(new)
        inodes.add((tree / KEPT).stat().st_ino)
        paths = [tree / ".git/config", *(tree / p for p, _ in walk(tree, folders=True) if p[:4] != "deep")]
        for _ in range(chance.randrange(8)):
            with suppress(OSError, ValueError):
                chance.choice(MISCHIEF)(chance.choice(paths))
        (tree / "memo").write_text("1")
        spares.keep(tree)
    assert len(inodes) == 1


def test_a_file_system_that_overlooks_writes_keeps_no_spare(repository):
    commit = repository.commit([("a", File(REGULAR, b"1"))], "Start").id
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        spares = Spares(repository, Path(memory, "spares"))
        for _ in range(2):
            spares.check_out(commit, tree := place(memory))
            assert (tree / "a").read_bytes() == b"1"
            through_a_mapping(tree / "a")
            spares.keep(tree)


def test_evals_of_a_large_tree_start_clean_and_are_still_watched(project, repository):
    clean = 'set -e; git diff-index --quiet HEAD; test -z "$(git ls-files -o | grep -v ^answers/)"\n'
    mess = "echo 1 > lib/1/memo; echo METRIC inode: $(stat -c %i lib/2/2); bash src/also\n"
    config = 'editable = ["src/**"]\nhidden = ["answers/**"]\n'
    files = {f"lib/{n % 10}/{n}": "1\n" for n in range(1000)} | {"answers/key": "1\n", "src/also": ":\n"}
    project.commit(files | {"eat/eval.sh": clean + mess + EVAL, "eat/task.toml": config})
    steps = ["echo 2 > lib/3/3", "echo 2 > answers/key", "grep -qx 1 lib/3/3; grep -x 1 answers/key"]
    project.run(role("w", "; ".join(f"echo '{step}' > src/also; eat eval" for step in steps)))
    results = [event["result"] for event in project.events("Measured", purpose="candidate")]
    assert [result.get("reason", "").rpartition(" ")[2] for result in results] == ["lib/3/3", "answers/key", ""]
    inodes = [event["result"].get("metrics", {}).get("inode") for event in project.events("Measured")]
    assert project.events("RunStarted")[0]["start"]["metrics"]["inode"] in inodes
    assert not (project.folder / "work").exists()


def test_a_cancelled_checkout_has_ended_before_its_folder_goes():
    began, go_on, order = threading.Event(), threading.Event(), []

    async def job():
        try:
            await to_end(lambda: (began.set(), go_on.wait(), order.append("laid out")))
        finally:
            order.append("removed")

    async def main():
        task = asyncio.create_task(job())
        await asyncio.to_thread(began.wait)
        for _ in range(3):
            task.cancel()
            await asyncio.sleep(0)
        go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert order == ["laid out", "removed"]
