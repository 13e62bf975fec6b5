"""A sandbox's mounts, devices and limits as a Docker container's."""

import os
from collections.abc import Sequence
from typing import Any

from eat.sandbox.base import MAX_PROCESSES, Spec
from eat.sandbox.mounts import Mount

DOCKERS_OWN = ("/sys", "/etc/hosts")
MAX_ENTRIES = 100


def host_config(spec: Spec, mounts: Sequence[Mount]) -> dict[str, Any]:
    """The arguments of the SDK's `create_host_config`."""
    by_target = {mount.target: mount for mount in mounts if mount.target not in DOCKERS_OWN}
    nodes = [m.source for m in mounts if m.mode == "device" and os.path.exists(m.source)]
    nodes = [node for node in nodes if not os.path.isdir(node) or os.listdir(node)]
    if ids := nvidia_ids(spec):
        nodes = []
    config = {
        "auto_remove": True,
        "network_mode": "host" if spec.online else "none",
        "mounts": [_docker_mount(mount) for mount in by_target.values() if mount.mode != "device"],
        "devices": nodes,
        "group_add": sorted({str(os.stat(node).st_gid) for node in nodes}),
        "device_requests": [{"Driver": "nvidia", "DeviceIDs": ids, "Capabilities": [["gpu"]]}] if ids else [],
        "shm_size": spec.memory_bytes,
        "pids_limit": 8 * MAX_PROCESSES,
        "log_config": {"type": "none"},
    }
    if spec.watched:
        # As under bubblewrap. With the machine's search domains, each name would be asked for in several forms.
        config |= {"dns": ["127.0.0.1"], "dns_search": ["."]}
    if spec.cpu_limit and spec.cpu_limit < len(spec.cpus or os.sched_getaffinity(0)):
        config["nano_cpus"] = round(max(spec.cpu_limit, 0.01) * 1e9)
    if spec.image:
        return config | {"cap_drop": ["MKNOD", "NET_RAW"], "security_opt": ["label=disable"]}
    # As under bubblewrap, an eval may nest a sandbox for its candidate. Root needs one capability for that.
    options = ["no-new-privileges", "seccomp=unconfined", "apparmor=unconfined", "label=disable"]
    return config | {"read_only": True, "cap_drop": ["ALL"], "cap_add": ["SETFCAP"], "security_opt": options}


def entries(mount: Mount) -> list[Mount]:
    """Harbor's tests may write beside themselves. What the task brought stays read-only."""
    names = os.listdir(mount.source) if mount.mode == "scripts" else []
    pieces = [Mount(f"{mount.source}/{name}", f"{mount.target}/{name}") for name in names]
    return pieces if 0 < len(pieces) <= MAX_ENTRIES else [mount]


def nvidia_ids(spec: Spec) -> list[str]:
    """An image has no driver, so NVIDIA's toolkit must add it with the devices."""
    leased = any(mount.mode == "device" and mount.source.startswith("/dev/nvidia") for mount in spec.mounts)
    return spec.env["CUDA_VISIBLE_DEVICES"].split(",") if leased and spec.image else []


def _docker_mount(mount: Mount) -> dict[str, Any]:
    if mount.hides_folder:
        return {"Type": "tmpfs", "Target": mount.target, "TmpfsOptions": {"SizeBytes": 1 << 16, "Mode": 0o555}}
    source = os.devnull if mount.mode == "hide" else os.path.realpath(mount.source)
    return {"Type": "bind", "Source": source, "Target": mount.target, "ReadOnly": mount.mode != "rw"}
