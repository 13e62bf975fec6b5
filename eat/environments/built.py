"""Sorting what set-up left into the program, which git keeps, and the rest, which every sandbox is lent."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from eat.files import walk
from eat.sandbox.environment import Environment
from eat.sandbox.mounts import Mount
from eat.tasks.config import TaskConfig
from eat.tasks.model import Task
from eat.workspace.survey import is_environment, survey

# Each eval pays for the copies. A mount is free, but read-only where there are no overlays.
PIECE_BYTES, PIECE_FILES, COPIED_BYTES = 32 << 20, 500, 256 << 20
MAX_DEPTH, MAX_ENTRIES = 4, 100
MAX_PIECES = 150
"""Of one folder. A sandbox starts slowly with hundreds of mounts, and not at all with thousands."""


def hidden_files(task: Task, folder: Path) -> list[str]:
    return [path for path, _ in walk(folder) if task.is_hidden(path)] if task.config.hidden else []


def sort_workspace(environment: Environment, start: Path, task: Task) -> None:
    """Hidden files go with the program even if they are ignored or large, since only that is kept from agents."""
    root = task.root
    plain = Task("", "", TaskConfig(), str(start), root, "", tests="")
    files = [path for path in survey(plain, Path(os.devnull)).files if (start / path).lstat().st_size <= PIECE_BYTES]
    files = list(dict.fromkeys([*files, *hidden_files(task, start)]))
    environment.start, environment.files = str(start), files
    kept, folders = set(files), {str(folder) for path in files for folder in PurePosixPath(path).parents}
    inside = (os.path.normpath(f"{folder}/{name}") for folder in {".", *folders} for name in os.listdir(start / folder))
    rest = (path for path in inside if path not in kept and path not in folders)
    environment.built = sorted(path for path in rest if os.path.basename(path) not in (".git", "__pycache__"))
    lend(environment, [Mount(str(start / path), f"{root}/{path}") for path in environment.built])


def lend(environment: Environment, built: Iterable[Mount], room: int = COPIED_BYTES) -> None:
    """A large folder is opened up, so that its small neighbours, such as a cache beside a venv, stay writable."""

    def pieces(source: Path, target: str, depth: int) -> Iterator[Mount]:
        nonlocal room
        if (size := _size(source)) is not None and size <= room:
            room -= size
            yield Mount(str(source), target)
        elif source.is_dir() and depth and not _is_whole(source):
            yield Mount(str(source), target, "hide")
            for name in sorted(os.listdir(source)):
                yield from pieces(source / name, f"{target}/{name}", depth - 1)
        else:
            yield Mount(str(source), target, "overlay")

    for each in built:
        before = room
        for depth in range(MAX_DEPTH, -1, -1):
            room = before
            found = list(islice(pieces(Path(each.source), each.target, depth), MAX_PIECES + 1))
            if len(found) <= MAX_PIECES:
                break
        for piece in found:
            (environment.mounts if piece.mode == "overlay" else environment.copies).append(piece)


def lend_additions(environment: Environment, added: Iterable[Mount]) -> None:
    """What set-up added to the system. Each sandbox has a folder of its own in place of one marked `hide`."""
    inner = []
    for mount in added:
        folder = Path(mount.source)
        if mount.mode == "overlay" and folder.is_dir() and not _is_whole(folder):
            inner += [Mount(str(path), f"{mount.target}/{path.name}") for path in sorted(folder.iterdir())]
            environment.mounts.append(mount._replace(mode="hide"))
        else:
            environment.mounts.append(mount)
    lend(environment, inner, PIECE_BYTES)


def _is_whole(folder: Path) -> bool:
    """A clean room finds forbidden packages by the folders around them."""
    around_packages = folder.name.endswith("-packages") or any(folder.glob("python3*/*-packages"))
    return (
        around_packages or is_environment(folder) or (folder / ".git").exists() or len(os.listdir(folder)) > MAX_ENTRIES
    )


def _size(path: Path) -> int | None:
    """None for what is not to be copied in one piece."""
    if path.is_symlink():
        return 0  # A mount would show what it names on this machine.
    if not path.is_dir():
        size = path.lstat().st_size
        return size if size <= PIECE_BYTES and path.is_file() else None
    entries = list(islice(path.rglob("*"), PIECE_FILES + 1))
    with suppress(OSError):
        size = sum(entry.lstat().st_size for entry in entries)
        ordinary = all(entry.is_symlink() or entry.is_dir() or entry.is_file() for entry in entries)
        return size if ordinary and size <= PIECE_BYTES and len(entries) <= PIECE_FILES else None
    return None
