"""Stand-ins for nvidia-smi and amd-smi, which print what the real ones do.

    gpus = install(tmp_path / "bin", 4)       # or vendor="amd"
    env = {"PATH": gpus.path(os.environ["PATH"])}
    gpus.use({1: [4242]})                     # process 4242 is on GPU 1 (NVIDIA only)
    gpus = install(tmp_path / "bin", 2, mig={1: ["3g.40gb", "1g.10gb"]})    # and then gpus.use({(1, 0): [4242]})
    gpus.fail("Driver/library version mismatch")

This file is also the program itself, so it imports only the standard library.
"""

import json
import os
import shlex
import sys
from pathlib import Path

NVIDIA_NAME = "NVIDIA H100 80GB HBM3"


class Gpus:
    def __init__(self, folder, count, vendor, mig):
        self.folder, self.vendor = folder, vendor
        self.instances = {
            index: [
                (profile, _uuid(vendor, 100 * (index + 1) + n).replace("GPU", "MIG")) for n, profile in enumerate(its)
            ]
            for index, its in mig.items()
        }
        self.ids = [_uuid(vendor, index) for index in range(count)]
        self.file = folder / f"{vendor}.json"
        self.use({})

    def path(self, rest):
        return f"{self.folder}{os.pathsep}{rest}"

    def use(self, pids):
        """Say which processes are on which GPU, as {index: [pid, ...]}. It also ends a failure."""
        places = {where: where if isinstance(where, tuple) else (where, None) for where in pids}
        self._write(processes=[(*places[where], pid) for where in pids for pid in pids[where]])

    def fail(self, message):
        self._write(failure=message)

    def _write(self, **state):
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps({"ids": self.ids, "instances": self.instances, **state}))
        draft.rename(self.file)


def install(folder, count, vendor="nvidia", mig=None):
    folder.mkdir(parents=True, exist_ok=True)
    gpus = Gpus(folder, count, vendor, mig or {})
    command = shlex.join([sys.executable, "-IS", __file__, vendor, str(gpus.file)])
    program = folder / f"{vendor}-smi"
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o755)
    return gpus


def _uuid(vendor, index):
    first = f"{0x1A2B3C4D * (index + 1) % (1 << 32):08x}"
    return f"GPU-{first}-5e6f-7a8b-9c0d-{index:012x}" if vendor == "nvidia" else f"{first}-0000-1000-80ee-{index:012x}"


def _nvidia_smi(state, arguments):
    if "failure" in state:
        print(state["failure"])
        return 18
    if not state["ids"]:
        print("No devices were found")
        return 6
    if arguments == ["-L"]:
        for index, uuid in enumerate(state["ids"]):
            print(f"GPU {index}: {NVIDIA_NAME} (UUID: {uuid})")
            for place, (profile, name) in enumerate(state["instances"].get(str(index), ())):
                print(f"  MIG {profile:<11} Device {place:2}: (UUID: {name})")
        return 0
    if arguments[:3] == ["-q", "-x", "-i"]:
        print(_nvidia_report(state, state["ids"].index(arguments[3])))
        return 0
    options = dict(argument.partition("=")[::2] for argument in arguments)
    if "--query-gpu" in options:
        fields = options["--query-gpu"]
        rows = [
            {"index": index, "uuid": uuid, "name": NVIDIA_NAME, "driver_version": "580.65.06"}
            | {"pci.bus_id": f"00000000:{0xE0 + index:X}:00.0"}
            | {"mig.mode.current": "Enabled" if str(index) in state["instances"] else "Disabled"}
            for index, uuid in enumerate(state["ids"])
        ]
    else:
        fields = options["--query-compute-apps"]
        rows = [
            {"gpu_uuid": state["ids"][index], "pid": pid, "process_name": "python", "used_memory": "520 MiB"}
            for index, _, pid in state["processes"]
        ]
    if "noheader" not in options["--format"]:
        print(fields.replace(",", ", "))
    for row in rows:
        print(", ".join(str(row[field]) for field in fields.split(",")))
    return 0


def _nvidia_report(state, index):
    """An instance's id is not its place in the list."""

    def ids(place):
        return f"<gpu_instance_id>{7 - place}</gpu_instance_id><compute_instance_id>0</compute_instance_id>"

    places = range(len(state["instances"][str(index)]))
    instances = "".join(f"<mig_device><index>{place}</index>{ids(place)}</mig_device>" for place in places)
    processes = "".join(
        f"<process_info>{ids(place)}<pid>{pid}</pid><type>C</type></process_info>"
        for gpu, place, pid in state["processes"]
        if gpu == index
    )
    return (
        '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">\n<nvidia_smi_log><gpu>'
        f"<mig_devices>{instances}</mig_devices><processes>{processes}</processes></gpu></nvidia_smi_log>"
    )


def _amd_smi(state, arguments):
    if "failure" in state:
        print(state["failure"], file=sys.stderr)
        return 255
    if arguments == ["list", "--json"]:
        rows = [
            {"gpu": n, "bdf": f"0000:{0xE0 + n:x}:00.0", "uuid": uuid, "kfd_id": 9000 + n, "node_id": 902 + n}
            for n, uuid in enumerate(state["ids"])
        ]
    else:
        assert arguments == ["static", "--asic", "--json"], arguments
        chip = {"market_name": "AMD Instinct MI350X", "target_graphics_version": "gfx950"}
        rows = [{"gpu": n, "asic": chip} for n in range(len(state["ids"]))]
    print(json.dumps(rows, indent=4))
    return 0


if __name__ == "__main__":
    program = {"nvidia": _nvidia_smi, "amd": _amd_smi}[sys.argv[1]]
    sys.exit(program(json.loads(Path(sys.argv[2]).read_text()), sys.argv[3:]))
