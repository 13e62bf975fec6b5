"""What nvidia-smi and NVIDIA's driver say: which GPUs and MIG instances there are, and which processes use them."""

import csv
import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from eat.devices.model import Device, Instance
from eat.devices.vendors import ToolFailed, ask

# Under WSL, /dev/dxg stands for all the others.
SHARED_NODES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-caps", "/dev/dxg")
DEV = Path("/dev")
DRIVER_GPUS = Path("/proc/driver/nvidia/gpus")
LISTED_GPU = re.compile(r"^GPU \d+: .*\(UUID: (\S+)\)\s*?$((?:\n\s*MIG .*)*)", re.MULTILINE)
LISTED_INSTANCE = re.compile(r"MIG (\S+)\s+Device\s+(\d+): \(UUID: (\S+)\)")
PART_OF_AN_INSTANCE = re.compile(r" MIG \d+c\.")


def gpus() -> list[list[Device]]:
    """For each GPU, in nvidia-smi's order: itself, or in MIG mode its instances, which are all that CUDA can use."""
    rows = _rows("--query-gpu=index,uuid,name,pci.bus_id,mig.mode.current", 5)
    # CUDA has this module loaded at its first use since boot, by a setuid program that can't work in a sandbox.
    if rows and not (DEV / "nvidia-uvm").exists():
        with suppress(ToolFailed):
            ask("nvidia-modprobe", "-u", "-c=0")
    # No query gives the instances.
    listed = dict(LISTED_GPU.findall(ask("nvidia-smi", "-L"))) if any(row[-1] == "Enabled" for row in rows) else {}
    found = []
    for index, uuid, name, bus_id, mig in rows:
        gpu = Device(uuid, "nvidia", name, int(index), (*SHARED_NODES, f"/dev/nvidia{_minor(bus_id) or index}"))
        instances = [
            gpu._replace(id=own_uuid, name=f"{name} MIG {profile}", instance=Instance(uuid, int(place)))
            for profile, place, own_uuid in LISTED_INSTANCE.findall(listed.get(uuid, ""))
        ]
        found.append(instances if mig == "Enabled" else [gpu])
    if found and not any(found):
        raise ToolFailed(
            "every GPU is in MIG mode, and `nvidia-smi -L` lists no instance. An administrator can make instances "
            "with `nvidia-smi mig -cgi PROFILE -C`, or end that mode with `nvidia-smi -mig 0`"
        )
    return found


def shares_memory(device: Device) -> bool:
    """A profile such as 1c.3g.20gb is one of several compute instances on the same cache and memory."""
    return bool(PART_OF_AN_INSTANCE.search(device.name))


def processes_on(device: Device) -> set[int]:
    if device.instance:
        return _processes_in(device.instance)
    rows = _rows("--query-compute-apps=gpu_uuid,pid", 2)
    return {int(pid) for uuid, pid in rows if uuid == device.id and pid.isdigit()}


def _processes_in(instance: Instance) -> set[int]:
    """Only the full report says in which of a GPU's instances a process is."""
    try:
        report = ElementTree.fromstring(ask("nvidia-smi", "-q", "-x", "-i", instance.gpu))
    except ElementTree.ParseError as error:
        raise ToolFailed(f"nvidia-smi -q -x printed no XML ({error})") from None
    ours = report.findtext(f"gpu/mig_devices/mig_device[index='{instance.place}']/gpu_instance_id")
    pids = report.findall(f"gpu/processes/process_info[gpu_instance_id='{ours}']/pid")
    return {int(pid.text) for pid in pids if pid.text and pid.text.isdigit()}


def _minor(bus_id: str) -> str | None:
    """It need not be the GPU's index. The file's UUID is no key: it is question marks until the GPU is set up."""
    path = DRIVER_GPUS / bus_id.lower().removeprefix("0000") / "information"  # The tool pads the domain to 8 digits.
    minor = re.search(r"^Device Minor:\s+(\d+)", path.read_text(), re.MULTILINE) if path.exists() else None
    return minor[1] if minor else None


def _rows(query: str, width: int) -> list[list[str]]:
    rows = csv.reader(ask("nvidia-smi", query, "--format=csv,noheader").splitlines(), skipinitialspace=True)
    return [row for row in rows if len(row) == width]
