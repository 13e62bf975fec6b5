"""What amd-smi and AMD's driver say: which GPUs there are, and which processes use them."""

import errno
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from eat.devices.model import Device
from eat.devices.vendors import ToolFailed, ask
from eat.text import brief

KFD = Path("/sys/class/kfd/kfd")
DEV = Path("/dev")


def gpus() -> list[Device]:
    """Those that ROCm counts, in its order, which is the kernel's and need not be amd-smi's."""
    rows, chips = _rows("list"), {}
    with suppress(ToolFailed):
        chips = {row["gpu"]: row.get("asic") for row in _rows("static", "--asic")} if rows else {}
    devices: list[Device] = []
    for row in sorted(rows, key=lambda row: (_integer(row.get("node_id")), row["gpu"])):
        path = KFD / f"topology/nodes/{row.get('node_id')}/properties"
        try:
            facts = dict(line.split() for line in path.read_text().splitlines()) if path.exists() else {}
        except PermissionError:  # Slurm or a container runtime keeps the GPU from this process.
            continue
        render = [f"renderD{facts['drm_render_minor']}"] if "drm_render_minor" in facts else []
        render = render or [node.name for node in Path(f"/sys/bus/pci/devices/{row.get('bdf')}/drm").glob("renderD*")]
        unlocated = not render and row.get("node_id") == "N/A"
        if unlocated or not all(_can_open(DEV / "dri" / name) and _can_open(DEV / "kfd") for name in render):
            continue
        # ROCm's name comes first because all users see it: some versions of amd-smi give others only `N/A`.
        unique = int(facts.get("unique_id", 0))
        names = (unique and f"GPU-{unique:016x}", row.get("uuid"), row.get("bdf"), f"kfd-{row.get('kfd_id')}")
        name = next(str(name) for name in names if name and name != "N/A")
        partition = _integer(row.get("partition_id"))  # The partitions of one GPU can share its name.
        taken = any(device.id == name for device in devices)
        devices.append(
            Device(
                id=f"{name}-{partition or row['gpu']}" if partition or taken else name,
                kind="amd",
                name=_name(chips.get(row["gpu"]), int(facts.get("gfx_target_version", 0))),
                number=len(devices),
                nodes=("/dev/kfd", *(f"/dev/dri/{node}" for node in render)),
                kfd_id=_integer(row.get("kfd_id")),
            )
        )
    return devices


def _can_open(node: Path) -> bool:
    """ROCm passes over a GPU whose node is missing or kept from it by a cgroup, and gives up at any other refusal."""
    try:
        os.close(os.open(node, os.O_RDWR))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EPERM):
            return False
        join = f". Join its group, and log in again: sudo usermod -aG $(stat -c %G {node}) $USER"
        raise ToolFailed(f"{node} can't be opened ({error.strerror}){join * (error.errno == errno.EACCES)}") from None
    return True


def _name(chip: object, version: int) -> str:
    """Such as `AMD Instinct MI350X (gfx950)`. A version is the kernel's, such as 90500."""
    about = chip if isinstance(chip, dict) else {}
    model, target = str(about.get("market_name", "N/A")), str(about.get("target_graphics_version"))
    target = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}" if version else target
    known = model != "N/A" and not model.startswith("0x")  # It gives the PCI id of a model that it doesn't know.
    return (model if known else "AMD GPU") + (f" ({target})" if target.startswith("gfx") else "")


def processes_on(device: Device) -> set[int]:
    """The driver lists a process under every GPU that it could open. It uses those where it holds memory."""
    pids = set()
    with suppress(OSError):
        for process in (KFD / "proc").iterdir():
            with suppress(OSError, ValueError):
                if int((process / f"vram_{device.kfd_id}").read_text()):
                    pids.add(int(process.name))
    return pids


def _integer(value: object) -> int:
    return int(value) if isinstance(value, int | float) else 0


def _rows(command: str, *options: str) -> list[dict[str, Any]]:
    text = ask("amd-smi", command, *options, "--json") or "[]"
    # Its warnings, as about a user who is not in the group `video`, share standard output with the JSON.
    start = re.search(r"^(\{|\[\s*[]{])", text, re.MULTILINE)
    try:
        answer, _ = json.JSONDecoder().raw_decode(text, start.start() if start else 0)
    except ValueError:
        raise ToolFailed(f"amd-smi {command} printed no JSON: {brief(text, 300).rstrip('.')}") from None
    rows = answer.get("gpu_data") if isinstance(answer, dict) else answer
    return [row for row in rows if isinstance(row, dict) and "gpu" in row] if isinstance(rows, list) else []
