"""No isolation, for machines that allow no namespaces. Trees are still private, and every process still ends."""

import os
import re
import shutil
from asyncio.subprocess import Process
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

from eat.files import remove, walk
from eat.sandbox.base import Images, Spec
from eat.sandbox.launch import launch
from eat.sandbox.mounts import mount_points
from eat.sandbox.scripts import script

# Where an absolute path can begin in a script: at the start of a word or of a quoted word, or as a default value.
PATH_START = rb"""(?:^|[\s=:(\[,<>]|:-)["']?"""


class Host:
    name = "host"
    isolated = False
    images: Images | None = None

    def __init__(self) -> None:
        self.roots: set[int] = set()

    def problem(self, gpu_kind: str = "") -> str | None:
        return None

    def start(
        self, spec: Spec, argv: Sequence[str], *, interactive: bool = False
    ) -> AbstractAsyncContextManager[Process]:
        """Mounts inside writable ones become links. Paths in variables, arguments and `scripts` are translated."""
        home, tmp = spec.own_folders
        mounts = [home, *(m for m in spec.mounts if m.mode != "hide" and m != tmp)]
        copies = {m: spec.scratch / "scripts" / m.target.strip("/") for m in mounts if m.mode == "scripts"}
        mounts = [mount._replace(source=str(copies.get(mount, mount.source))) for mount in mounts]
        places = {mount.target: mount.source for mount in sorted(mounts, key=lambda mount: -len(mount.target))}
        for mount, copy in copies.items():
            _copy_scripts(Path(mount.source), copy, places)

        def translate(text: str) -> str:
            for target, source in places.items():
                if text == target or text.startswith(target + "/"):
                    return source + text.removeprefix(target)
            return text

        # A supervisor's working folder is read-only to it, and still needs its links.
        writable = [mount._replace(mode="rw") if mount.target == spec.cwd else mount for mount in mounts]
        for mount, place in mount_points(writable):
            place.symlink_to(mount.source)
        env = {name: ":".join(map(translate, value.split(":"))) for name, value in spec.env.items()}
        env |= {"HOME": home.source, "TMPDIR": tmp.source, "EAT_SANDBOX": "host"}
        words, plain = [translate(word) for word in argv], replace(spec, env=env, mounts=())
        return launch(script("init"), plain, words, interactive=interactive, cwd=translate(spec.cwd))


def _copy_scripts(folder: Path, copy: Path, places: dict[str, str]) -> None:
    """A task's verifier names /app and /logs/verifier, which only a sandbox with mounts has."""
    remove(copy)
    shutil.copytree(folder, copy, symlinks=True)
    moved = {os.fsencode(target): os.fsencode(source) for target, source in places.items()}
    named = re.compile(rb"(%s)(%s)(?![\w.-])" % (PATH_START, b"|".join(map(re.escape, moved))), re.M)
    for path, entry in walk(copy):
        if path.endswith((".sh", ".py")) and not entry.is_symlink():
            text = (copy / path).read_bytes()
            if (changed := named.sub(lambda match: match[1] + moved[match[2]], text)) != text:
                (copy / path).write_bytes(changed)
