"""Noticing that a process outside the run uses a GPU."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Container, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from eat.devices import amd, nvidia
from eat.devices.model import Device
from eat.devices.vendors import ToolFailed

POLL_SEC = 2.0
LINGER_SEC = 0.3  # A driver lists a process for a moment after it has ended.
TEARDOWN_SEC = 5.0  # AMD's frees a dead process's memory from a work queue, and lists it until then.


async def strangers(devices: Sequence[Device]) -> dict[Device, set[int]]:
    """The processes on devices where the run has none."""
    found = await _users(devices)
    if found:
        await asyncio.sleep(LINGER_SEC)
        again = await _users(devices)
        found = {device: pids for device, pids in again.items() if pids & found.get(device, set())}
    return found


@asynccontextmanager
async def watch(devices: Sequence[Device], roots: Container[int] = ()) -> AsyncIterator[set[Device]]:
    """Collects the devices that a foreign process used while, or just after, a job of the run did.

    The run's own processes descend from this one, or from one of `roots`.
    """
    disturbed: set[Device] = set()

    async def poll() -> None:
        while True:
            await asyncio.sleep(POLL_SEC)
            users = await _users(devices)
            disturbed.update(device for device in users if any(_is_foreign(pid, roots) for pid in users[device]))

    polling = asyncio.create_task(poll())
    try:
        yield disturbed
    finally:
        polling.cancel()
    deadline = time.monotonic() + TEARDOWN_SEC
    while (left := await strangers(devices)) and time.monotonic() < deadline:
        if any(_is_foreign(pid, roots) for pids in left.values() for pid in pids):
            break
    disturbed.update(left)


def processes_on(device: Device) -> set[int]:
    return nvidia.processes_on(device) if device.kind == "nvidia" else amd.processes_on(device)


async def _users(devices: Sequence[Device]) -> dict[Device, set[int]]:
    found = {}
    for device in devices:
        with suppress(ToolFailed):
            if device.kind != "cpu" and (pids := await asyncio.to_thread(processes_on, device)):
                found[device] = pids
    return found


def _is_foreign(pid: int, roots: Container[int]) -> bool:
    """In a container the driver gives the host's numbers. Those that can't be traced here may be the job's own."""
    if pid <= 1:  # Some container runtimes report every process as the first.
        return False
    try:
        while pid > 1 and pid != os.getpid() and pid not in roots:
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return False
    return pid != os.getpid() and pid not in roots
