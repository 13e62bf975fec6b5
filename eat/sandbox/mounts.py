"""A sandbox's view of the file system, and its translation to bubblewrap's arguments."""

import os
import site
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from eat.paths import BUNDLED_TASKS, PACKAGE

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/sys", "/nix/store")
# /etc also holds credentials, so only what programs need to load and run is shown.
ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "os-release", "nsswitch.conf"),
    *("hosts", "passwd", "group", "ssl/certs", "pki/tls/certs", "pki/ca-trust", "fonts", "OpenCL", "java*", "R"),
)


class Mount(NamedTuple):
    """`source` on the host, seen at `target`.

    An `overlay` accepts writes and forgets them. `hide` covers the target with an empty file or folder. `scripts` is a
    task's folder whose scripts name the sandbox's paths; what is written to it is refused or forgotten.
    A `link` is made anew, and not followed.
    """

    source: str
    target: str
    mode: Literal["ro", "rw", "overlay", "device", "hide", "scripts", "link"] = "ro"

    @property
    def hides_folder(self) -> bool:
        return self.mode == "hide" and os.path.isdir(self.source)


def read_only(path: str | Path) -> Mount:
    return Mount(str(path), str(path))


def system_mounts(toolchains: Iterable[Path] = (), private: Iterable[Path] = ()) -> list[Mount]:
    """The operating system, EAT's own interpreter and `toolchains`, all read-only.

    Where those hold a `private` path or the bundled tasks, with their evals and solutions, it is covered.
    """
    etc = [path for pattern in ETC for path in Path("/etc").glob(pattern)]
    python: list[str | Path] = [sys.prefix, sys.base_prefix, *link_folders(Path(sys.executable)), PACKAGE]
    if site.ENABLE_USER_SITE:
        python.append(site.getusersitepackages())
    wanted = [read_only(path) for path in (*SYSTEM, *etc, *python, *toolchains) if os.path.exists(path)]
    mounts = outermost(wanted)
    hidden = covers([BUNDLED_TASKS, *private], mounts)
    again = outermost(m for m in wanted if any(Path(m.target).is_relative_to(cover.target) for cover in hidden))
    return [*mounts, *hidden, *again, *covers([BUNDLED_TASKS, *private], again)]


def link_folders(program: Path) -> list[Path]:
    """The folder of each step from a link to the program that it finally names."""
    folders = [program.parent]
    while program.is_symlink() and len(folders) < 10:
        program = Path(os.path.normpath(program.parent / program.readlink()))
        folders.append(program.parent)
    return folders


def outermost(mounts: Iterable[Mount]) -> list[Mount]:
    """Drop each read-only mount that another one already shows."""
    kept: list[Mount] = []
    for mount in sorted(set(mounts)):
        if not any(Path(mount.target).is_relative_to(other.target) for other in kept):
            kept.append(mount)
    return kept


def covers(private: Iterable[Path], mounts: Iterable[Mount]) -> list[Mount]:
    """Mounts that hide each private path wherever one of `mounts` would show it."""
    shown = [(Path(mount.source).resolve(), mount.target) for mount in mounts if mount.mode != "hide"]
    return [
        Mount(str(path), str(target / path.relative_to(source)), "hide")
        for path in map(Path.resolve, private)
        for source, target in shown
        if path != source and path.is_relative_to(source) and path.exists()
    ]


def mount_points(mounts: Sequence[Mount]) -> Iterator[tuple[Mount, Path]]:
    """Each mount that lies in a writable one, with its place on the host, where nothing is yet. Outer ones first."""
    ordered = sorted(mounts, key=lambda mount: mount.target.count("/"))
    for mount in ordered:
        around = [other for other in ordered if mount.target.startswith(other.target + "/")]
        if around and around[-1].mode == "rw":
            place = Path(around[-1].source + mount.target.removeprefix(around[-1].target))
            # A sandbox can have put a link where a folder on the way was.
            if not os.path.lexists(place) and place.resolve().is_relative_to(Path(around[-1].source).resolve()):
                place.parent.mkdir(parents=True, exist_ok=True)
                yield mount, place


def make_mount_points(mounts: Sequence[Mount]) -> None:
    """Docker would make them as root."""
    for mount, place in mount_points([mount for mount in mounts if mount.mode != "device"]):
        place.mkdir() if os.path.isdir(mount.source) else place.touch()


def bwrap_arguments(mounts: Iterable[Mount]) -> list[str]:
    """Parents come before their children; of two mounts on one target, the later wins."""
    arguments: list[str] = []
    for source, target, mode in sorted(mounts, key=lambda mount: mount.target.count("/")):
        if mode == "hide":
            arguments += ["--tmpfs", target] if os.path.isdir(source) else ["--dev-bind", "/dev/null", target]
        elif mode == "overlay":
            arguments += ["--overlay-src", source, "--tmp-overlay", target]
        elif mode == "link" or (source in SYSTEM and os.path.islink(source)):
            arguments += ["--symlink", os.readlink(source), target]
        else:
            arguments += [{"rw": "--bind", "device": "--dev-bind-try"}.get(mode, "--ro-bind"), source, target]
    return arguments
