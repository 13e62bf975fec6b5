"""Bringing the ignored files that a run keeps into a sandbox, so that what it writes to them stays there."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from eat.files import remove, walk
from eat.sandbox.mounts import Mount
from eat.tasks.model import Carried

# Small ignored files and folders, such as old results, are often ones that the eval writes again. Without overlays a
# mount would forbid that, and without namespaces it would lead to the user's own.
FILE_BYTES = 256 << 10
FOLDERS_BYTES, FOLDERS_FILES = 16 << 20, 500
"""For all copied folders together, since each eval pays for them."""


class Carrier:
    def __init__(self, source: Path, carried: Carried, forbidden: Sequence[str]) -> None:
        """`forbidden` are the paths that a clean room covers."""
        self._source, self._carried, self._forbidden = source, carried, forbidden

    def copy_files(self, tree: Path, *, with_hidden: bool) -> None:
        for path in self._paths(with_hidden, small_files=True):
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._source / path, tree / path)

    def mounts(self, scratch: Path, *, with_hidden: bool) -> list[Mount]:
        """Their targets are from the tree's root. Small folders are copied to `scratch`, unless they are there."""
        carried, source = self._carried, self._source
        mounts = [self._mount(path, scratch) for path in self._paths(with_hidden, small_files=False)]
        covered = [*carried.covered, *(() if with_hidden else carried.covered_hidden)]
        return mounts + [Mount(str(source / path), path, "hide") for path in covered if (source / path).exists()]

    def _mount(self, path: str, scratch: Path) -> Mount:
        original = Mount(os.path.realpath(self._source / path), path, "overlay")
        if path not in self._small_folders:
            return original
        copy, partial = scratch / "carried" / path, scratch / "carrying"
        # The user goes on working, so it may have grown since, and files may go as they are copied.
        if not copy.exists() and self._size(path):
            remove(partial)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):
                shutil.copytree(self._source / path, partial, symlinks=True).rename(copy)
        return Mount(str(copy), path, "rw") if copy.exists() else original

    def _paths(self, with_hidden: bool, *, small_files: bool) -> list[str]:
        paths = [*self._carried.mounted, *(self._carried.judge_only if with_hidden else ())]
        present = ((path, self._source / path) for path in paths if (self._source / path).exists())
        return [path for path, full in present if (full.is_file() and full.stat().st_size <= FILE_BYTES) == small_files]

    @cached_property
    def _small_folders(self) -> set[str]:
        """Never one with a mount inside it: a worker could move what that covers."""
        carried, small = self._carried, set()
        others = [*carried.covered, *carried.covered_hidden, *carried.judge_only, *carried.mounted, *self._forbidden]
        holders = {str(parent) for path in others for parent in Path(path).parents}
        sizes = [(found, path) for path in carried.mounted if path not in holders and (found := self._size(path))]
        files_left, bytes_left = FOLDERS_FILES, FOLDERS_BYTES
        for (files, size), path in sorted(sizes):
            if files <= files_left and size <= bytes_left:
                files_left, bytes_left = files_left - files, bytes_left - size
                small.add(path)
        return small

    def _size(self, folder: str) -> tuple[int, int] | None:
        """Its entries and their bytes. None unless it is a small folder of plain files."""
        if not (self._source / folder).is_dir():
            return None
        files, size = 1, 0
        for _, entry in walk(self._source, folder, folders=True):
            plain = entry.is_dir(follow_symlinks=False) or entry.is_file(follow_symlinks=False)
            with suppress(FileNotFoundError):
                files, size = files + 1, size + entry.stat(follow_symlinks=False).st_size
            if not plain or files > FOLDERS_FILES or size > FOLDERS_BYTES:
                return None
        return files, size
