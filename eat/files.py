"""Files: reading and removing trees that an agent or a candidate could write, and writing one whole."""

import os
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from typing import NamedTuple

REGULAR, EXECUTABLE, SYMLINK = "100644", "100755", "120000"
COMPILED = (b"\x7fELF", b"!<arch>\n")


class File(NamedTuple):
    """As git holds it: a symbolic link's data is its target."""

    mode: str
    data: bytes


class TooLarge(Exception):
    pass


def read_inside(root: Path, path: str, max_bytes: int) -> File | None:
    """The file or link at `path`, or None. Follows no link, so that nothing outside `root` can be swapped in."""
    *folders, name = path.split("/")
    flags, opened = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, list[int]()
    try:
        opened.append(os.open(root, os.O_DIRECTORY))
        for folder in folders:
            opened.append(os.open(folder, flags | os.O_DIRECTORY, dir_fd=opened[-1]))
        status = os.lstat(name, dir_fd=opened[-1])
        if stat.S_ISLNK(status.st_mode):
            return File(SYMLINK, os.readlink(os.fsencode(name), dir_fd=opened[-1]))
        if not stat.S_ISREG(status.st_mode):
            return None
        opened.append(os.open(name, flags, dir_fd=opened[-1]))
        if (left := os.fstat(opened[-1]).st_size) > max_bytes:
            raise TooLarge(path)
        parts = []
        while left and (part := os.read(opened[-1], left)):
            parts.append(part)
            left -= len(part)
        return File(EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR, b"".join(parts))
    except (FileNotFoundError, NotADirectoryError):
        return None
    finally:
        for descriptor in opened:
            os.close(descriptor)


def walk(root: Path, folder: str = "", *, folders: bool = False) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every file and link under `folder`, with its path from `root`. Leaves out git's own folders.

    With `folders`, those come too, each before its contents and ending in `/`.
    """
    pending = [folder.rstrip("/") + "/" if folder else ""]
    while pending:
        prefix = pending.pop()
        try:
            entries = list(os.scandir(root / prefix))
        except OSError:
            continue
        for entry in entries:
            if entry.name == ".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{prefix}{entry.name}/")
                if folders:
                    yield pending[-1], entry
            else:
                yield prefix + entry.name, entry


def remove(folder: Path) -> None:
    if not os.path.lexists(folder):
        return
    try:
        rmtree(folder)
    except (OSError, RecursionError):
        # A sandbox can leave folders that are read-only or deeper than Python's stack.
        subprocess.run(["chmod", "-R", "u+rwX", "--", folder], capture_output=True)
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that goes whatever a sandbox has left in it."""
    folder = Path(tempfile.mkdtemp(prefix="eat-"))
    try:
        yield folder
    finally:
        remove(folder)


def write_whole(path: Path, data: bytes) -> None:
    """A reader finds the old file or the new one, also after a crash."""
    draft = path.with_suffix(f".{os.getpid()}.new")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.rename(path)
