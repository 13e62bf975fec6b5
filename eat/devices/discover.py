"""From `--gpus` and the environment's masks to devices."""

import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path

from eat.devices import amd, nvidia
from eat.devices.model import Device
from eat.devices.vendors import ToolFailed
from eat.errors import BadInput

MAX_CPU_DEVICES = 8
VECTOR_FLAGS = ("avx2", "avx512f", "avx512_bf16", "amx_bf16", "asimd", "sve")
EVERY = "all"


def parse_gpus(text: str) -> list[int]:
    """`0-3`, `0,2` or `0 1`."""
    indexes: list[int] = []
    for part in re.sub(r"\s*[-\u2013]\s*", "-", text).replace(",", " ").split() or [""]:
        match = re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise BadInput(f"--gpus {text}: give GPU numbers, such as --gpus 0-3 or --gpus 0,2.")
        indexes += range(int(match[1]), int(match[2] or match[1]) + 1)
    return list(dict.fromkeys(indexes))


def visible_gpus(environ: Mapping[str, str]) -> list[Device]:
    failure = None
    try:
        if gpus := nvidia.gpus():
            return _masked(gpus, environ.get("CUDA_VISIBLE_DEVICES"))
    except ToolFailed as error:
        failure = error
    allowed = amd.gpus()
    if failure and not allowed:
        raise failure
    # HIP's mask, or CUDA's in its place, indexes what ROCm's leaves.
    for name in ("ROCR", "HIP" if "HIP_VISIBLE_DEVICES" in environ else "CUDA"):
        allowed = _masked([[gpu] for gpu in allowed], environ.get(f"{name}_VISIBLE_DEVICES"))
    return allowed


def _masked(gpus: list[list[Device]], mask: str | None) -> list[Device]:
    """`gpus` has the devices of each. As in the runtimes, the first entry that names no single thing ends the list."""
    if mask is None:
        return [device for gpu in gpus for device in gpu]
    named = {device.id: [device] for gpu in gpus for device in gpu}
    named |= {gpu[0].instance.gpu: gpu for gpu in gpus if gpu and gpu[0].instance}
    allowed: list[Device] = []
    for entry in (entry.strip() for entry in mask.split(",")):
        if entry.isdecimal():
            matches = gpus[int(entry) : int(entry) + 1]
        else:
            matches = [devices for name, devices in named.items() if entry and name.startswith(entry)]
        if len(matches) != 1 or set(matches[0]) & set(allowed):
            break
        allowed += matches[0]
    return allowed


def cpu_devices() -> list[Device]:
    """Up to half of the cores, from the top. The rest are the agents'."""
    cores = sorted(os.sched_getaffinity(0))
    count = max(1, min(len(cores) // 2, MAX_CPU_DEVICES))
    return [Device(f"cpu-{core}", "cpu", f"CPU core {core}", core) for core in cores[-count:]]


def processor() -> str:
    """This machine's CPU, with the vector instructions that decide how to write a kernel for it."""
    facts = dict(re.findall(r"^(model name|flags|Features)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = (facts.get("flags") or facts.get("Features", "")).split()
    return ", ".join([facts.get("model name", platform.machine()), *(flag for flag in VECTOR_FLAGS if flag in flags)])


def select_devices(gpus: str | None, environ: Mapping[str, str]) -> list[Device]:
    if gpus is None:
        return cpu_devices()
    wanted = None if gpus == EVERY else parse_gpus(gpus)
    on_cpu = "Leave out --gpus to run on the CPU."
    try:
        visible = visible_gpus(environ)
    except ToolFailed as error:
        raise BadInput(f"--gpus {gpus}: {error}. {on_cpu}") from None
    masks = " ".join(f"{name}={value}" for name, value in environ.items() if name.endswith("_VISIBLE_DEVICES"))
    under = f" under {masks}" if masks else ""
    if not visible:
        raise BadInput(f"--gpus {gpus}: this machine has no GPU that nvidia-smi or amd-smi lists{under}. {on_cpu}")
    if wanted and max(wanted) >= len(visible):
        there = ",".join(map(str, range(len(visible))))
        raise BadInput(f"--gpus {gpus}: this machine has only GPU {there}{under}. Try --gpus {there}.")
    chosen = [visible[index] for index in wanted] if wanted else visible
    if shared := next(filter(nvidia.shares_memory, chosen), None):
        raise BadInput(
            f"--gpus {gpus}: {shared.name} shares its cache and memory with other compute instances, so its timings "
            "depend on their work. Name whole MIG instances or GPUs; `eat doctor` lists them."
        )
    return chosen
