"""The default sandbox: Linux namespaces through bubblewrap."""

import asyncio
import getpass
import os
import shutil
import socket
import subprocess
import sys
from asyncio.subprocess import Process
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import cache
from pathlib import Path

from eat.sandbox.base import HOME, MAX_PROCESSES, Images, Spec
from eat.sandbox.door import NAME
from eat.sandbox.launch import launch
from eat.sandbox.mounts import Mount, bwrap_arguments
from eat.sandbox.scripts import script

# Not uid 0 inside: an eval could then not nest a sandbox for its candidate.
UID = 1000
NAMESPACES = (
    *("--unshare-all", "--unshare-user", "--uid", str(UID), "--gid", str(UID), "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "eat"),
)
WITHOUT = "Or add --sandbox docker if you have Docker, or --sandbox host to run with no isolation."
APPARMOR_PROFILE = r"abi <abi/4.0>,\nprofile bwrap {program} flags=(unconfined) {{\n  userns,\n}}\n"


class Bubblewrap:
    name = "bwrap"
    isolated = True
    images: Images | None = None

    def __init__(self) -> None:
        # `make setup` puts a copy beside the interpreter for a user who can't install packages.
        self.program = shutil.which("bwrap") or shutil.which("bwrap", path=os.path.dirname(sys.executable))
        self.roots: set[int] = set()

    def problem(self, gpu_kind: str = "") -> str | None:
        if self.program is None:
            install = "dnf install -y" if shutil.which("dnf") else "apt-get install -y"
            sudo = "sudo " if os.geteuid() else ""
            return f"No sandbox: bubblewrap is not installed. Install it: {sudo}{install} bubblewrap\n{WITHOUT}"
        failure = _attempt(self.program, "--proc", "/proc", "--dev", "/dev")
        if failure is None:
            return None
        return f"No sandbox: bubblewrap is blocked ({failure}).\n{diagnose(self.program, Path('/'))}\n{WITHOUT}"

    def start(
        self, spec: Spec, argv: Sequence[str], *, interactive: bool = False
    ) -> AbstractAsyncContextManager[Process]:
        assert self.program is not None
        spec, mounts = self.furnished(spec, UID), []
        for mount in spec.mounts:
            unsupported = mount.mode == "overlay" and not _can_overlay(self.program, mount.source)
            mounts.append(mount._replace(mode="ro") if unsupported else mount)
        root = [mount for mount in mounts if mount.target == "/"]
        first = [
            *(self.program, *NAMESPACES, *(("--share-net",) if spec.online else ())),
            *(*bwrap_arguments(root), "--proc", "/proc", "--dev", "/dev"),
            *(("--size", str(spec.memory_bytes)) if _has_size(self.program) else ()),
            *("--tmpfs", "/dev/shm", *bwrap_arguments(mount for mount in mounts if mount not in root)),
            # These are in memory, where nothing would cap what is written to them.
            *(word for target in _in_memory(mounts) for word in ("--remount-ro", target)),
            *("--chdir", spec.cwd, "--", *script("init")),
        ]
        # Outside a user namespace the limit on threads would count all of the user's.
        spec, max_threads = replace(spec, mounts=mounts), 8 * MAX_PROCESSES
        return launch(first, spec, argv, interactive=interactive, max_threads=max_threads, run_tap=_run_tap)

    def furnished(self, spec: Spec, uid: int) -> Spec:
        """With a home, /tmp, an account for `uid` (ssh won't start without one) and bubblewrap for nesting."""
        own, accounts = spec.own_folders, spec.scratch / "passwd"
        if not accounts.exists():
            accounts.write_text(f"{_user_name()}:x:{uid}:{uid}::{HOME}:/bin/bash\n")
        own += [Mount(os.path.realpath(self.program), "/eat/sbin/bwrap")] if self.program else []
        env = {**spec.env, "HOME": HOME, "TMPDIR": "/tmp", "PATH": spec.env["PATH"] + ":/eat/sbin"}
        return replace(spec, env=env, mounts=[*own, *spec.mounts, Mount(str(accounts), "/etc/passwd")])


def diagnose(program: str, root: Path) -> str:
    """The likely reason why namespaces are refused on the machine whose file system is at `root`, and the fix."""

    def setting(name: str) -> str | None:
        path = root / "proc/sys" / name.replace(".", "/")
        return path.read_text().strip() if path.exists() else None

    if os.path.ismount(root / "proc/driver/nvidia"):
        return (
            "NVIDIA's container runtime covers part of /proc, so no new one can be mounted. Start the container with "
            "--privileged, and in it run: umount -R /proc/driver/nvidia"
        )
    if (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
        return (
            "This is a container that forbids new namespaces. Start it with: --security-opt seccomp=unconfined "
            "--security-opt apparmor=unconfined --security-opt systempaths=unconfined"
        )
    if setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        profile = APPARMOR_PROFILE.format(program=os.path.realpath(program))
        return (
            "AppArmor restricts user namespaces, as Ubuntu does by default. Allow them for bubblewrap alone: "
            f"printf '{profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
        )
    for name, value in (("kernel.unprivileged_userns_clone", 1), ("user.max_user_namespaces", 16384)):
        if setting(name) == "0":
            return f"User namespaces are turned off. Turn them on: sudo sysctl -w {name}={value}"
    return "A container, chroot or security policy forbids user namespaces. Ask its owner to allow them."


async def _run_tap(door: str, member: socket.socket) -> str:
    command = [*script("tap"), f"{door}/{NAME}", str(member.fileno())]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, pass_fds=[member.fileno()])
    return done.stderr.decode(errors="replace")


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "eat"


def _in_memory(mounts: Sequence[Mount]) -> list[str]:
    shown = {mount.target: mount for mount in mounts}
    covered = [target for target, mount in shown.items() if mount.hides_folder]
    return [*covered, "/dev", *(() if "/" in shown else ("/",))]


def _attempt(program: str, *arguments: str) -> str | None:
    command = [program, *NAMESPACES, "--ro-bind", "/", "/", *arguments, "/bin/sh", "-c", ":"]
    result = subprocess.run(command, capture_output=True, text=True, env={})
    return (result.stderr.strip() or f"exit status {result.returncode}") if result.returncode else None


@cache
def _has_size(program: str) -> bool:
    return _attempt(program, "--size", "4096", "--tmpfs", "/tmp") is None


@cache
def _can_overlay(program: str, source: str) -> bool:
    """Overlays need a recent bubblewrap and kernel, and fail over some file systems and over submounts."""
    return os.path.isdir(source) and _attempt(program, "--overlay-src", source, "--tmp-overlay", "/tmp") is None
