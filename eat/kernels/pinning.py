"""Keep a process, and all that it starts, on some cores."""

import ctypes
import errno
import os
import platform
import struct
from pathlib import Path

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
LOAD, JUMP_IF_EQUAL, JUMP_IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
ALLOW, REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
X32_CALLS = 0x40000000
# The kernel's name for the architecture, and the number of sched_setaffinity on it.
ARCHITECTURES = {"x86_64": (0xC000003E, 203), "aarch64": (0xC00000B7, 122)}
CPUS = Path("/sys/devices/system/cpu")


def keep_to_one_memory_node() -> None:
    """That of the last core, so that every eval on this machine gets the same."""
    nodes = {core: [path.name for path in CPUS.glob(f"cpu{core}/node[0-9]*")] for core in os.sched_getaffinity(0)}
    os.sched_setaffinity(0, {core for core, node in nodes.items() if node == nodes[max(nodes)]})


def pin_for_good(core: int) -> None:
    """Any process may widen its own affinity, so a seccomp filter, which can't be removed, refuses that call."""
    os.sched_setaffinity(0, {core})
    if platform.machine() not in ARCHITECTURES:
        return
    architecture, set_affinity = ARCHITECTURES[platform.machine()]
    program = [
        (LOAD, 0, 0, 4),
        (JUMP_IF_EQUAL, 0, 4, architecture),
        (LOAD, 0, 0, 0),
        (JUMP_IF_AT_LEAST, 2, 0, X32_CALLS),
        (JUMP_IF_EQUAL, 1, 0, set_affinity),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, REFUSE),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    prctl(PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
    # Where seccomp is unavailable this fails, and only the charge for CPU time remains.
    prctl(PR_SET_SECCOMP, word(SECCOMP_MODE_FILTER), struct.pack("HP", len(program), ctypes.addressof(code)))
