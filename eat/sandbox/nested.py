"""Start a candidate's code from inside an eval, where it can't reach the eval, its seeds or its verdict."""

import json
import os
import socket
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from eat.sandbox.mounts import Mount, bwrap_arguments, covers, read_only, system_mounts
from eat.sandbox.scripts import script
from eat.sandbox.tap import INBOX
from eat.sandbox.toolchains import FOLDER_VARIABLES, toolchain_env, toolchain_folders

INHERITED = (
    *("PATH", "LANG", "PYTHONUSERBASE", "CC", "CXX", *FOLDER_VARIABLES),
    *("TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH", "HSA_OVERRIDE_GFX_VERSION"),
    *("TRITON_LIBCUDA_PATH", "TRITON_PTXAS_PATH"),
    *("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
)


def start_candidate(
    argv: Sequence[str],
    workspace: Path,
    *,
    private: Iterable[Path] = (),
    writable: Iterable[Path] = (),
    env: Mapping[str, str] | None = None,
    **popen: Any,
) -> "subprocess.Popen[bytes]":
    """Run `argv` in a nested sandbox with the system, the toolchains, the leased devices and a read-only `workspace`.

    It has no network, an empty home and /tmp, and none of the eval's variables. `private` paths stay hidden even
    where they lie in the workspace. Killing the returned process ends everything that it started; with a GPU it
    shares the eval's process ids, and its children end with the eval. Under `--sandbox host` there are no namespaces
    to be had, and the candidate is only a separate process. In a clean room, what it tries to reach is journaled.

        process = start_candidate([sys.executable, "solve.py"], Path("/app"), stdout=subprocess.PIPE)
    """
    variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
    if os.environ.get("EAT_SANDBOX") == "host":
        variables["HOME"] = os.environ.get("HOME", "/tmp")
        return subprocess.Popen(argv, cwd=workspace, env={**variables, **(env or {})}, **popen)
    private = list(private)
    own = [workspace, Path("/tests"), Path("/logs"), Path("/eat/home"), *private]
    tools = [tool for tool in toolchain_folders(toolchain_env(variables), []) if not any(map(tool.is_relative_to, own))]
    mounts = [*system_mounts(tools), read_only(workspace), *(Mount(str(path), str(path), "rw") for path in writable)]
    # CUDA doesn't start unless /proc agrees with its own process and thread ids.
    pids = [] if os.environ.get("EAT_GPUS") else ["--unshare-pid"]
    command = [
        *("bwrap", "--unshare-user", "--unshare-ipc", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try", *pids),
        *("--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
        *("--die-with-parent", "--new-session", "--tmpfs", "/tmp", "--dev-bind", "/dev", "/dev", "--tmpfs", "/dev/shm"),
        # A new /proc can't be mounted under a partly covered one. From its own user namespace the candidate
        # still can't read the memory, environment or files of the eval's processes, only their command lines.
        *("--bind", "/proc", "/proc"),
        *bwrap_arguments([*mounts, *covers(private, mounts)]),
        *("--chdir", str(workspace), "--", *argv),
    ]
    popen["env"] = {**variables, "HOME": "/tmp", **(env or {})}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as run:
        is_watched = run.connect_ex(INBOX) == 0
        return _start_tapped(command, run, **popen) if is_watched else subprocess.Popen(command, **popen)


def _start_tapped(
    command: Sequence[str], run: socket.socket, pass_fds: Iterable[int] = (), **popen: Any
) -> "subprocess.Popen[bytes]":
    """bubblewrap holds the candidate back until its network is tapped. If that fails, it still has no way out."""
    (named, naming), (held, holding) = os.pipe(), os.pipe()
    with open(named, "rb") as info, open(holding, "wb"):
        with open(naming, "wb"), open(held, "rb"):
            command = [command[0], "--info-fd", str(naming), "--block-fd", str(held), *command[1:]]
            process = subprocess.Popen(command, pass_fds=[*pass_fds, naming, held], **popen)
        if described := info.read():
            tap = [*script("tap"), "--nested", str(json.loads(described)["child-pid"])]
            if (ended := subprocess.run(tap, stdin=subprocess.DEVNULL, capture_output=True)).returncode:
                run.send(ended.stderr[-1000:])
    return process
