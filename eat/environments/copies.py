"""Copies of a packaged task's files that run here, however they were saved or downloaded."""

import codecs
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from eat.files import walk
from eat.tasks.scripts import unix_script


def copy_workspace(package: Path, start: Path) -> None:
    """Both of the Gym's layouts end up with eat/ in the workspace."""
    if (workspace := package / "environment/workspace").is_dir() and not any(start.iterdir()):
        shutil.copytree(workspace, start, symlinks=True, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))
        make_runnable(start)
    for path, entry in walk(package, "eat"):
        if not os.path.lexists(start / path):
            (start / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(entry.path, start / path)
    make_runnable(start / "eat")


def copy_environment(package: Path, copy: Path) -> None:
    """The environment/ of a task in the Gym's layout, for its setup.sh."""
    shutil.copytree(package / "environment", copy, symlinks=True)
    make_runnable(copy)


def mend_scripts(folder: Path) -> None:
    for path in _files(folder):
        if path.name.endswith(".sh"):
            _mend(path)


def make_runnable(folder: Path) -> None:
    """Undo in a copy of a Gym task's files what Windows or `hf download` did.

    Not for Harbor's other tasks, where a script that doesn't run can be the problem that is set.
    """
    for path in _files(folder):
        if path.suffix == ".sh" or path.name == "refs.txt" or _head(path).startswith(b"#!"):
            _mend(path)
    mark_programs(folder)


def mark_programs(folder: Path) -> None:
    """The hub keeps no modes."""
    for path in _files(folder):
        if _head(path).startswith((b"#!", b"\x7fELF")):
            path.chmod(path.stat().st_mode | 0o111)


def _files(folder: Path) -> Iterator[Path]:
    return (folder / path for path, entry in walk(folder) if entry.is_file(follow_symlinks=False))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8).removeprefix(codecs.BOM_UTF8)


def _mend(path: Path) -> None:
    if (mended := unix_script(text := path.read_bytes())) != text:
        path.write_bytes(mended)
