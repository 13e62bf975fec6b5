"""Telling what has changed in a tree without reading it: a write moves the change time, which no process can set."""

import mmap
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eat.files import walk

Stamp = tuple[int, ...]
"""Inode, size, modification time and change time. Empty where nothing is."""
SIZE = 1
Stamps = dict[str, Stamp]
"""A folder's path ends in `/`."""
TICK_SEC = 0.011
"""The kernel's clock for files moves at least every 10 ms."""


def stamp(tree: Path, paths: list[str] | None = None) -> Stamps:
    """Of everything but git's own folders, unless `paths` are given."""
    paths = [path for path, _ in walk(tree, folders=True)] if paths is None else paths
    return dict(zip(paths, _stamps(tree, paths), strict=True))


def changed_since(tree: Path, stamps: Stamps) -> list[str]:
    """Also what was written and then put back as it was."""
    return sorted(path for (path, old), new in zip(stamps.items(), _stamps(tree, stamps), strict=True) if old != new)


def shows_every_write(folder: Path) -> bool:
    """Whether any write from now on will change the stamps taken so far on this file system.

    Some keep only whole seconds, and tmpfs overlooks a write to a mapped page that was read first.
    """
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b"0")
        try:
            page = mmap.mmap(file.fileno(), 1)
        except OSError:
            return False
        with page:
            byte, before = page[0], os.fstat(file.fileno()).st_ctime_ns
            time.sleep(TICK_SEC)
            page[0] = byte + 1
        return os.fstat(file.fileno()).st_ctime_ns > before


@contextmanager
def opened(folder: Path) -> Iterator[int]:
    """A descriptor, from which the kernel finds each of many paths sooner."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _stamps(tree: Path, paths: Iterable[str]) -> list[Stamp]:
    if not tree.exists():
        return [() for _ in paths]
    found: list[Stamp] = []
    with opened(tree) as top:
        for path in paths:
            try:
                stat = os.lstat(path.removesuffix("/"), dir_fd=top)
                found.append((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
            except OSError:
                found.append(())
    return found
