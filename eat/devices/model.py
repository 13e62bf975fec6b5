"""A device, and what a sandbox needs in order to use some and no others."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from eat.sandbox.mounts import Mount


class Instance(NamedTuple):
    """Where one of NVIDIA's MIG instances is."""

    gpu: str
    place: int


class Device(NamedTuple):
    id: str
    kind: Literal["cpu", "nvidia", "amd"]
    name: str
    number: int
    """The core's number, or the GPU's place among all of the machine's."""
    nodes: tuple[str, ...] = ()
    kfd_id: int = 0
    """What AMD's driver calls it in its list of processes."""
    host: str = ""
    """The cluster's node that has it. Empty on this machine."""
    instance: Instance | None = None


def device_mounts(devices: Sequence[Device]) -> list[Mount]:
    return [Mount(node, node, "device") for node in sorted({node for device in devices for node in device.nodes})]


def device_env(devices: Sequence[Device], *, isolated: bool) -> dict[str, str]:
    """EAT_GPUS holds ordinals that are valid in the process itself; EAT_DEVICES names the hardware."""
    gpus = [device for device in devices if device.kind != "cpu"]
    ordinals = [str(ordinal) for ordinal in range(len(gpus))]
    env = {"EAT_GPUS": " ".join(ordinals), "EAT_DEVICES": " ".join(device.id for device in devices)}
    if not gpus:
        return env | {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": ""}
    if gpus[0].kind == "nvidia":
        return env | {"CUDA_VISIBLE_DEVICES": ",".join(gpu.id for gpu in gpus)}
    env["HIP_VISIBLE_DEVICES"] = ",".join(ordinals)
    # In a sandbox ROCm counts only the render nodes that are there.
    return env if isolated else env | {"ROCR_VISIBLE_DEVICES": ",".join(str(gpu.number) for gpu in gpus)}
