"""Stop and continue a tree of processes, so that it runs only while the judge's clock does."""

import os
import signal
import time
from contextlib import suppress
from typing import NamedTuple

from eat.kernels.errors import EvalFault, Rejected

GONE = (FileNotFoundError, ProcessLookupError)
PATIENCE_SEC = 20


class Usage(NamedTuple):
    """Running totals that the operating system keeps."""

    cpu_sec: float
    queued_sec: float
    """How long the members, and the judge, were ready to run but had no core."""
    newest_pid: int
    processes: int


class Freezer:
    def __init__(self, root: int) -> None:
        self._members = {root}
        self._strangers: set[int] = set()
        self._parked: set[int] = set()
        self._newest_pid = 0
        self._cpu_when_frozen: dict[int, int] = {}

    def park_launchers(self) -> None:
        """Leave the sandbox's own processes stopped for good, so that waking them adds nothing to a call's time."""
        self.freeze()
        self._parked = self._members & {_parent(pid) for pid in self._members}

    def freeze(self) -> None:
        """Return once every thread of every descendant has stopped."""
        deadline = time.monotonic() + PATIENCE_SEC
        while True:
            awake = self._members - self._parked
            _send(awake, signal.SIGSTOP)
            os.sched_yield()
            # Only a census taken after all known members have stopped can be complete.
            if all(map(_stopped, awake)) and not self._found_new_members():
                break
            if time.monotonic() > deadline:
                raise Rejected("its processes would not stop when the call ended")
        self._cpu_when_frozen = self._cpu_ns()

    def thaw(self) -> None:
        _send(self._members - self._parked, signal.SIGCONT)

    def stirred(self) -> bool:
        """Whether anything ran since the freeze, as a timer that sends SIGCONT could arrange. If so, freeze again."""
        if self._cpu_ns() == self._cpu_when_frozen:
            return False
        _send(self._parked, signal.SIGSTOP)
        self.freeze()
        return True

    def usage(self) -> Usage:
        """Of a frozen tree."""
        queued_ns = _queued_ns("thread-self") + sum(map(_queued_ns, self._members - self._parked))
        cpu_ns = self._cpu_when_frozen
        return Usage(sum(cpu_ns.values()) / 1e9, queued_ns / 1e9, _newest_pid(), len(cpu_ns))

    def release(self) -> None:
        _send(self._members, signal.SIGCONT)

    def kill(self) -> None:
        # A process that still ran could start another after the census, as a sandbox does while it is set up.
        with suppress(Rejected):
            self.freeze()
        _send(self._members, signal.SIGKILL)

    def _cpu_ns(self) -> dict[int, int]:
        used = {}
        for pid in self._members:
            with suppress(OSError):
                used[pid] = time.clock_gettime_ns(~pid << 3 | 2)  # What clock_getcpuclockid(3) returns on Linux.
        return used

    def _found_new_members(self) -> bool:
        """Take a census of the descendants. True if it found new ones, or may have missed some."""
        # This is on the clock, so the usual case is one read: no process was started since the last census.
        newest = _newest_pid()
        if newest and newest == self._newest_pid:
            return False
        self._newest_pid = newest
        living = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self._members &= living
        self._strangers &= living
        parents = {pid: _parent(pid) for pid in living - self._members - self._strangers}
        before = len(self._members)
        while children := {pid for pid, parent in parents.items() if parent in self._members} - self._members:
            self._members |= children
        # A process that ended during the census may have left a child that the census missed.
        if None in parents.values():
            self._newest_pid = 0
            return True
        self._strangers |= parents.keys() - self._members
        return len(self._members) > before


def require_own_proc() -> None:
    if not os.path.exists("/proc/self") or os.readlink("/proc/self") != str(os.getpid()):
        raise EvalFault("Kernel evals need Linux, with a /proc that shows their own process namespace.")


def _read(path: str) -> bytes:
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, 4096)
    finally:
        os.close(fd)


def _newest_pid() -> int:
    """0 where the kernel doesn't say, as under gVisor."""
    return int(_read("/proc/loadavg").split()[-1])


def _queued_ns(pid: int | str) -> int:
    try:
        return int(_read(f"/proc/{pid}/schedstat").split()[1])
    except GONE:
        return 0


def _stat(path: str) -> list[bytes]:
    """The fields after the command's name, which the process chooses and may fill with brackets."""
    return _read(f"{path}/stat").rpartition(b")")[2].split(maxsplit=2)


def _parent(pid: int) -> int | None:
    try:
        return int(_stat(f"/proc/{pid}")[1])
    except GONE:
        return None
    except PermissionError:
        return 0


def _stopped(pid: int) -> bool:
    tasks = f"/proc/{pid}/task"
    try:
        return all(_stat(f"{tasks}/{thread}")[0] in b"TtZX" for thread in os.listdir(tasks))
    except GONE:
        return not os.path.exists(tasks)


def _send(pids: set[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
