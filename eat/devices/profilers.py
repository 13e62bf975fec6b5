"""Which profilers, and whether torch and Triton, work on a GPU inside a sandbox."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from eat.devices.model import Device, device_env, device_mounts
from eat.redact import Redactor
from eat.sandbox.base import Sandbox, Spec
from eat.sandbox.mounts import system_mounts
from eat.sandbox.output import Log, execute
from eat.sandbox.toolchains import toolchain_env, toolchain_folders
from eat.text import brief, tail

# Each asks for the device's counters, which is what fails without the permission.
PROBES = {
    "nvidia": ("ncu --query-metrics", "nsys status --environment"),
    "amd": ("rocprofv3 --list-avail", "rocprof --list-basic"),
}
# Triton's driver is compiled from C when it is first used.
KERNELS = (
    "import sys, torch; sys.tracebacklimit = 0; torch.ones(1, device='cuda').sum().item(); "
    "import triton; triton.runtime.driver.active.get_current_target()"
)
PROFILER_SEC, KERNELS_SEC = 20, 120


async def try_profilers(
    sandbox: Sandbox, devices: Sequence[Device], environ: Mapping[str, str]
) -> dict[str, str | None]:
    """For each profiler of the devices' vendor: why it doesn't work, or None if it does."""
    probes = map(str.split, PROBES.get(devices[0].kind, ()))
    return {argv[0]: await _try(sandbox, devices, environ, argv, PROFILER_SEC) for argv in probes}


async def try_kernels(sandbox: Sandbox, devices: Sequence[Device], environ: Mapping[str, str]) -> str | None:
    """Why torch or Triton can't use the devices, or None if they can."""
    return await _try(sandbox, devices, environ, [sys.executable, "-c", KERNELS], KERNELS_SEC)


async def _try(
    sandbox: Sandbox, devices: Sequence[Device], environ: Mapping[str, str], argv: list[str], limit_sec: float
) -> str | None:
    env = toolchain_env(environ)
    with tempfile.TemporaryDirectory() as scratch, Log(None, Redactor()) as log:
        spec = Spec(
            cwd="/tmp",
            mounts=[*system_mounts(toolchain_folders(env, []), [Path.home()]), *device_mounts(devices)],
            env=env | device_env(devices, isolated=sandbox.isolated),
            scratch=Path(scratch),
            memory_bytes=4 << 30,
        )
        status = (await execute(sandbox, spec, argv, log, timeout_sec=limit_sec)).status
    if not status and "ERR_NVGPUCTRPERM" not in log.recent:
        return None
    return "not on PATH" if status == 127 else brief(tail(log.recent, 3), 300) or f"exit status {status}"
