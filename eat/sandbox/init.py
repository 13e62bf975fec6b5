"""The first process of a sandbox: opens its ports, starts its command, polices it and outlives all of it.

Run as a script with `python -I -S`, so it imports nothing of EAT and only what is built in: every eval pays for its
start. The one argument is a socket to the run. When that closes, for whatever reason, everything here ends.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import marshal
import os
import resource
import select
import sys
import time

POLL_SEC = 0.1
PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36


def read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in os.listdir("/proc"):
        if name.isdigit() and (fields := read(f"/proc/{name}/stat").rpartition(b")")[2].split()):
            children.setdefault(int(fields[1]), []).append(int(name))
    found = children.get(os.getpid(), [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def memory(pid: int, file: str, keys: tuple[bytes, ...]) -> int:
    return sum(
        int(line.split()[1]) * 1024 for line in read(f"/proc/{pid}/{file}").splitlines() if line.startswith(keys)
    )


def resident(pid: int) -> int:
    return memory(pid, "status", (b"RssAnon", b"RssShmem"))


def kill(pid: int) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.kill(pid, _signal.SIGKILL)
    except ProcessLookupError:
        pass


def police(memory_bytes: int, max_processes: int, overlays: list[str]) -> bool:
    """End the largest process if memory is over its cap. Returns False if the whole sandbox must end."""
    pids = descendants()
    written = max(((fs.f_blocks - fs.f_bfree) * fs.f_frsize for fs in map(os.statvfs, overlays)), default=0)
    room = memory_bytes - written
    if len(pids) > max_processes or room < 0:
        what = f"{memory_bytes >> 20} MB written to mounted folders" if room < 0 else f"{max_processes} processes"
        os.write(2, f"eat: stopped for having more than {what}\n".encode())
        return False
    # Resident sizes count pages that forks share once for each; the exact sum is slow, so it only confirms.
    if sum(map(resident, pids)) > room:
        shares = (memory(pid, "smaps_rollup", (b"Pss_Anon", b"Pss_Shmem")) or resident(pid) for pid in pids)
        if sum(shares) > room:
            kill(max(pids, key=resident))
            os.write(2, f"eat: killed a process for using more than {memory_bytes >> 20} MB of memory\n".encode())
    return True


def open_ports(run: _socket.socket, services: list[dict[str, str]]) -> dict[str, str]:
    """Listen on loopback and hand the sockets to the run, which then accepts on them with no relay between."""
    env: dict[str, str] = {}
    listeners = []
    for variables in services:
        listener = _socket.socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
        listeners.append(listener)
        env |= {name: value.replace("{port}", str(listener.getsockname()[1])) for name, value in variables.items()}
    descriptors = b"".join(listener.fileno().to_bytes(4, sys.byteorder) for listener in listeners)
    run.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)] if listeners else [])
    return env


def spawn(argv: list[str], env: dict[str, str], cpus: list[int], max_threads: int | None) -> int:
    if pid := os.fork():
        return pid
    try:
        if cpus:
            os.sched_setaffinity(0, cpus)
        if max_threads:
            hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
            resource.setrlimit(resource.RLIMIT_NPROC, (max_threads if hard < 0 else min(hard, max_threads),) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored, _signal.SIG_DFL)
        os.setsid()
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(2, f"{argv[0]}: {error.strerror}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def end_everything() -> None:
    """The kernel does this when a namespace's first process exits. Without one, orphans come here to be reaped."""
    while os.getpid() != 1 and (pids := descendants()):
        for pid in pids:
            kill(pid)
        reap(0)


def reap(command: int) -> int | None:
    """Collect every dead child. Returns the command's exit status if it was one of them."""
    status = None
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                code = os.waitstatus_to_exitcode(ended[1])
                status = code if code >= 0 else 128 - code
    except ChildProcessError:
        pass
    return status


def main() -> int:
    run = _socket.socket(fileno=int(sys.argv[1]))
    os.set_inheritable(run.fileno(), False)
    config = marshal.loads(run.recv(int.from_bytes(run.recv(4, _socket.MSG_WAITALL)), _socket.MSG_WAITALL))
    # If the machine runs out of memory, the kernel then picks a sandbox before the run.
    with open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    wake, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    for caught in (_signal.SIGCHLD, _signal.SIGINT, _signal.SIGTERM):
        _signal.signal(caught, lambda *_: None)
    env = {"HOME": os.environ.get("HOME", "/")} | config["env"] | open_ports(run, config["services"])
    if config["waits"] and not run.recv(1):
        return 137
    command = spawn(config["argv"], env, config["cpus"], config["max_threads"])
    poll = select.poll()
    for descriptor in (wake, run.fileno()):
        poll.register(descriptor, select.POLLIN)
    next_check = time.monotonic() + POLL_SEC
    while (status := reap(command)) is None:
        ready = dict(poll.poll(POLL_SEC * 1000))
        if wake in ready:
            os.read(wake, 4096)
        if run.fileno() in ready:
            return 137
        if time.monotonic() >= next_check:
            if not police(config["memory_bytes"], config["max_processes"], config["overlays"]):
                return 137
            next_check = time.monotonic() + POLL_SEC
    return status


if __name__ == "__main__":
    try:
        code = main()
    finally:
        end_everything()
    os._exit(code)
