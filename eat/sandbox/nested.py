"""Start a candidate's code from inside an eval, where it can't reach the eval, its seeds or its verdict."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from eat.sandbox.mounts import Mount, bwrap_arguments, covers, read_only, system_mounts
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
    to be had, and the candidate is only a separate process.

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
    return subprocess.Popen(command, env={**variables, "HOME": "/tmp", **(env or {})}, **popen)
