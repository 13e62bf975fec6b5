"""Large trees that evals have used, kept so that the next eval's tree costs little more than what differs.

A spare is never used as it is. A new tree takes from it only those files and whole folders that nothing has touched
since they were checked out, and git writes the rest.
"""

import atexit
import marshal
import os
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from eat.files import remove
from eat.workspace.git import listing
from eat.workspace.index import read_index, stamp_index
from eat.workspace.repository import Repository
from eat.workspace.stamps import Stamps, changed_since, opened, shows_every_write, stamp
from eat.workspace.tree import check_out, write_clone

SMALLEST = 1000
"""A tree of fewer files is checked out sooner than it is checked."""
# After a power cut a file can have its old stamp and not its data, so a process trusts only its own spares.
PROCESS = secrets.token_hex(8)
STEP_NS = 10_000
"""Between a file's time and a newer one's: more than a float loses, and far less than a checkout takes."""
Times = Callable[[str], int]


class Spares:
    def __init__(self, repository: Repository, folder: Path) -> None:
        """The caller is the only process that uses `folder`."""
        self._repository, self._folder = repository, folder / PROCESS
        for leftover in set(folder.glob("*")) - {self._folder}:
            remove(leftover)

    def check_out(self, commit: str, tree: Path, newness: Callable[[str], int] = lambda _: 0) -> Stamps:
        """A clone of `commit` with fresh times, in the order of `newness`. The folder around `tree` is the caller's."""
        spare, index, oldest = tree.with_name("spare"), tree / ".git/index", time.time_ns()

        def times(path: str) -> int:
            return oldest + newness(path) * STEP_NS

        if self._take(spare):
            entries = self._renew(spare, commit, tree, times)
            remove(spare)
        else:
            check_out(self._repository, commit, tree, [])
            _touch(tree, entries := read_index(index), times)
        stamps = stamp(tree)
        stamp_index(index, entries, stamps)
        if len(stamps) >= SMALLEST and shows_every_write(tree.parent):
            spare.mkdir()
            (spare / "stamps").write_bytes(marshal.dumps((commit, stamps)))
        return stamps

    def keep(self, tree: Path) -> None:
        """Take back a tree that `check_out` made, in whatever state it is."""
        spare = tree.with_name("spare")
        if spare.exists():
            with suppress(OSError):  # The eval may have filled the disk, or made its folder read-only.
                tree.rename(spare / "tree")
                self._folder.mkdir(parents=True, exist_ok=True)
                spare.rename(self._folder / secrets.token_hex(8))
                _remove_at_exit(self._folder)

    def _renew(self, spare: Path, commit: str, tree: Path, times: Times) -> dict[str, int]:
        """Returns the entries of its index."""
        repository, index = self._repository, tree / ".git/index"
        old, stamps = marshal.loads((spare / "stamps").read_bytes())
        write_clone(commit, tree, [])
        stale = [*changed_since(spare / "tree", stamps), *repository.differences(old, commit)]
        _move_all_but(stale, stamps, spare / "tree", tree)
        repository.git("read-tree", commit, index=index)
        entries = read_index(index)
        _touch(tree, [path for path in stamps if path.endswith("/")], lambda _: time.time_ns())
        missing = _touch(tree, entries, times)
        repository.git("checkout-index", "-z", "--stdin", stdin=listing(missing), tree=tree, index=index)
        _touch(tree, missing, times)
        return entries

    def _take(self, place: Path) -> bool:
        for spare in self._folder.glob("*"):
            with suppress(FileNotFoundError):  # Another eval was quicker.
                spare.rename(place)
                return True
        return False


@cache
def _remove_at_exit(folder: Path) -> None:
    atexit.register(remove, folder)


def _move_all_but(stale: Iterable[str], paths: Iterable[str], old: Path, new: Path) -> None:
    """A folder with anything stale in it is made anew, so that its mode, attributes and other entries stay behind."""
    left = {""}
    for path in stale:
        while path not in left:
            left.add(path)
            path = _parent(path)
    moving = [path for path in paths if _parent(path) in left and path not in left]
    for folder in set(map(_parent, moving)):
        (new / folder).mkdir(parents=True, exist_ok=True)
    for path in moving:
        with suppress(OSError):  # Its folder was made read-only, and git writes it again.
            os.rename(f"{old}/{path}", f"{new}/{path}")


def _parent(path: str) -> str:
    return path[: path.rfind("/", 0, -1) + 1]


def _touch(tree: Path, paths: Iterable[str], times: Times) -> list[str]:
    """Returns those that are missing."""
    missing = []
    with opened(tree) as descriptor:
        for path in paths:
            try:
                os.utime(path.removesuffix("/"), ns=(times(path),) * 2, dir_fd=descriptor, follow_symlinks=False)
            except (FileNotFoundError, NotADirectoryError):
                missing.append(path)
    return missing
