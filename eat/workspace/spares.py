"""Large trees that evals have used, kept so that the next eval's tree costs little more than what differs.

A spare is never used as it is. A new tree takes from it only those files and whole folders that nothing has touched
since they were checked out, and git writes the rest.
"""

import atexit
import marshal
import os
import secrets
from collections.abc import Iterable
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


class Spares:
    def __init__(self, repository: Repository, folder: Path) -> None:
        """The caller is the only process that uses `folder`."""
        self._repository, self._folder = repository, folder / PROCESS
        for leftover in set(folder.glob("*")) - {self._folder}:
            remove(leftover)

    def check_out(self, commit: str, tree: Path) -> Stamps:
        """A clone of `commit` in which everything has fresh times. The folder around `tree` must be the caller's."""
        spare = tree.with_name("spare")
        if self._take(spare):
            stamps = self._renew(spare, commit, tree)
            remove(spare)
        else:
            check_out(self._repository, commit, tree, [])
            stamps = stamp(tree)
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

    def _renew(self, spare: Path, commit: str, tree: Path) -> Stamps:
        repository, index = self._repository, tree / ".git/index"
        old, stamps = marshal.loads((spare / "stamps").read_bytes())
        write_clone(commit, tree, [])
        stale = [*changed_since(spare / "tree", stamps), *repository.differences(old, commit)]
        _move_all_but(stale, stamps, spare / "tree", tree)
        repository.git("read-tree", commit, index=index)
        entries = read_index(index)
        _touch(tree, [path for path in stamps if path.endswith("/")])
        missing = listing(_touch(tree, entries))
        repository.git("checkout-index", "-z", "--stdin", stdin=missing, tree=tree, index=index)
        stamps = stamp(tree)
        stamp_index(index, entries, stamps)
        return stamps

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


def _touch(tree: Path, paths: Iterable[str]) -> list[str]:
    """Returns those that are missing."""
    missing = []
    with opened(tree) as descriptor:
        for path in paths:
            try:
                os.utime(path.removesuffix("/"), dir_fd=descriptor, follow_symlinks=False)
            except (FileNotFoundError, NotADirectoryError):
                missing.append(path)
    return missing
