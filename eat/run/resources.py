"""The cores and the disk space that a packaged task asks for, and where the machine falls short of them."""

import math
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from eat.devices.model import Device
from eat.sandbox.base import Sandbox
from eat.tasks.model import Task


def devices_per_eval(task: Task, devices: Sequence[Device]) -> int:
    """For Harbor `cpus` is a ceiling, so a machine with fewer cores gives what it has."""
    cores = Counter(device.host for device in devices if device.kind == "cpu")
    return max(min(math.ceil(task.package.cpus or 1), max(cores.values())) if cores else task.gpus, 1)


def shortfalls(task: Task, devices: Sequence[Device], sandbox: Sandbox, folder: Path) -> Iterator[str]:
    """`folder` is the run's, and may not exist yet."""
    cpus, storage_mb = task.package.cpus, task.package.storage_mb
    if cpus and devices:
        has = devices_per_eval(task, devices) if devices[0].kind == "cpu" else None
        if has and has < cpus:
            yield f"The task's `cpus` is {cpus:g}, and an eval gets {has} here: half of the cores are the agents'."
        elif has != cpus and not sandbox.images:
            yield f"The task's `cpus` is {cpus:g}, and only --sandbox docker can hold an eval to that."
    free_mb = shutil.disk_usage(next(filter(Path.exists, (folder, *folder.parents)))).free >> 20
    if storage_mb and free_mb < storage_mb:
        yield f"The task's `storage_mb` is {storage_mb:,}, and the disk of {folder.parent} has {free_mb:,} MB free."
