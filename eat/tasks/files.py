"""A task's files: which of them count, telling when they have changed, and where things made of them are kept."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from eat.documents import read_text
from eat.files import walk
from eat.tasks.model import matcher


def cache_root() -> Path:
    """Not EAT_CACHE, which tasks use for their own compile caches."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "eat")
    return Path(os.environ.get("EAT_ENVIRONMENTS") or default).expanduser().resolve()


def drop_ignored(copy: Path) -> None:
    """Remove from a copy of a task's tests what their .harborignore files name. The innermost rule counts."""
    paths = [Path(path) for path, _ in walk(copy)]
    rules = {p.parent: matcher(read_text(copy / p).splitlines()) for p in paths if p.name == ".harborignore"}
    for path in paths if rules else ():
        said = (rules[at].check_file(path.relative_to(at)).include for at in path.parents if at in rules)
        if path.name == ".harborignore" or next((ignored for ignored in said if ignored is not None), False):
            (copy / path).unlink()


def links_out(folder: Path) -> Iterator[str]:
    """Tests and solutions are copied with their links followed, which would hand a task any file of the user's."""
    places = [folder / part for part in ("tests", "solution")]
    for link in (each for place in places for each in (place, *place.rglob("*")) if each.is_symlink()):
        if not (os.path.exists(link) and link.resolve().is_relative_to(folder.resolve())):
            yield f"{link} is a link to nothing inside the task's folder. Put a copy in its place."


def digest_modes(folder: Path, paths: Iterable[str]) -> str:
    """Of which files can be executed. Empty if none can."""
    names = sorted(os.fsencode(path) for path in paths if (folder / path).lstat().st_mode & 0o100)
    return hashlib.sha256(b"\0".join(names)).hexdigest()[:24] if names else ""


def digest_files(folder: Path, paths: Iterable[str]) -> str:
    hashed = hashlib.sha256()
    for path in sorted(path for path in paths if "__pycache__" not in path):
        hashed.update(os.fsencode(path) + b"\0")
        if (folder / path).is_symlink():
            hashed.update(os.fsencode(os.readlink(folder / path)))
        elif (folder / path).is_file():
            with (folder / path).open("rb") as file:
                hashed.update(hashlib.file_digest(file, "sha256").digest())
    return hashed.hexdigest()
