"""A program on the user's PATH: how to start it, and what of the machine it must see."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from eat.sandbox.mounts import Mount, covers, link_folders, outermost, read_only
from eat.sandbox.toolchains import toolchain_env, toolchain_folders

IMAGES_OWN = {
    Path(root, name)
    for root in ("/", "/usr", "/usr/local")
    for name in ("", "bin", "sbin", "lib", "lib64", "libexec", "include", "bin/env", "bin/sh", "bin/bash")
}
"""A task's image has its own of these, which must stay."""


def find_program(names: str, environ: Mapping[str, str]) -> list[str]:
    """Its real path, after its interpreter's if it names one by `env`: a task's own PATH may lead to another.

    Empty if either is missing.
    """
    paths = (shutil.which(name, path=environ.get("PATH")) for name in names.split(" or "))
    if not (found := next(filter(None, paths), None)):
        return []
    real, words = os.path.realpath(found), _shebang(Path(found))
    if words[:1] != ["/usr/bin/env"] or not (words := [word for word in words[1:] if word != "-S"]):
        return [real]
    interpreter = shutil.which(words[0], path=environ.get("PATH"))
    return [os.path.abspath(interpreter), *words[1:], real] if interpreter else []


def program_mounts(argv: Sequence[str], shown: Sequence[Mount], private: Sequence[Path]) -> list[Mount]:
    """Read-only mounts for what `find_program` found, as far as `shown` lacks it.

    The first `private` path is the user's home. What lies in another, such as their repository, is left as it is shown.
    """
    files = [Path(word) for word in (*argv, *_shebang(Path(argv[-1]))[:1]) if os.path.isabs(word)]
    wanted = {path for file in files for path in _installation(file)} - IMAGES_OWN
    lacking = (path for path in wanted if not (_is_shown(path, shown) or any(map(path.is_relative_to, private[1:]))))
    mounts = outermost(map(read_only, lacking))
    return [*mounts, *covers(private, mounts)]


def _is_shown(path: Path, mounts: Sequence[Mount]) -> bool:
    around = (mount for mount in reversed(mounts) if path.is_relative_to(mount.target))
    innermost = max(around, key=lambda mount: len(mount.target), default=None)
    return innermost is not None and innermost.mode != "hide" and innermost.source == innermost.target


def _installation(file: Path) -> Iterator[Path]:
    """npm puts a package's dependencies beside it. pipx and uv link to a virtual environment's programs."""
    yield file
    yield from [folder for folder in file.parents if folder.name == "node_modules"][-1:]
    env = toolchain_env({"PATH": ":".join(map(str, link_folders(file)))})
    yield from toolchain_folders(env, [])


def _shebang(program: Path) -> list[str]:
    with program.open("rb") as file:
        line = file.readline(4096)
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
