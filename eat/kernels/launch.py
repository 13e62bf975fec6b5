"""Start the two runners: the candidate's in a sandbox, and the baseline's as a copy of the eval."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from eat.kernels.arena import Arena
from eat.kernels.contestant import Process
from eat.kernels.errors import EvalFault
from eat.kernels.runner import serve
from eat.sandbox.nested import start_candidate

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME")
# The collector would only scan torch's modules again and again while they load.
BOOT = "import gc; gc.disable(); from eat.kernels.runner import serve_candidate; serve_candidate({}, {})"
AS_BASELINE = "EAT_BASELINE_FDS"
libc = ctypes.CDLL(None)
Started = tuple[int, Callable[[], int]]
"""A process, and a function that waits for its exit status."""


class Ends(NamedTuple):
    """The descriptors that a runner gets."""

    channel: int
    arena: int
    output: int

    @property
    def for_popen(self) -> dict[str, Any]:
        return {"pass_fds": self[:2], "stdin": subprocess.DEVNULL, "stdout": self.output, "stderr": self.output}


def cache_variables(folder: Path) -> dict[str, str]:
    for name in CACHES:
        (folder / name.lower()).mkdir(parents=True, exist_ok=True)
    return {"EAT_CACHE": str(folder), **{name: str(folder / name.lower()) for name in CACHES}}


def launch_candidate(workspace: Path, private: list[Path], cache: Path) -> Process:
    def start(ends: Ends) -> Started:
        process = start_candidate(
            [sys.executable, "-PBu", "-c", BOOT.format(ends.channel, ends.arena)],
            workspace,
            private=private,
            writable=[cache],
            env={**cache_variables(cache), "OMP_NUM_THREADS": "1"},
            # Orphans then stay in its tree also where it has no namespace of processes to itself.
            preexec_fn=partial(libc.prctl, PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)),
            **ends.for_popen,
        )
        return process.pid, process.wait

    try:
        return _launch(start)
    except FileNotFoundError as error:
        raise EvalFault(f"The candidate's sandbox can't start: {error}. Run `eat doctor`.") from None


def fork_runner(run: Callable[[int, int], NoReturn]) -> Process:
    """It need not import torch again."""

    def start(ends: Ends) -> Started:
        sys.stdout.flush()
        if (pid := os.fork()) == 0:
            os.dup2(ends.output, 1)
            os.dup2(ends.output, 2)
            run(ends.channel, ends.arena)
        return pid, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    return _launch(start)


def rerun_eval() -> Process:
    """Its `main` finds AS_BASELINE set."""

    def start(ends: Ends) -> Started:
        # The script may have changed its working folder since it was named.
        script = getattr(sys.modules["__main__"], "__file__", sys.argv[0])
        argv = [sys.executable, *(script if word == sys.argv[0] else word for word in sys.orig_argv[1:])]
        env = {**os.environ, AS_BASELINE: f"{ends.channel} {ends.arena}"}
        process = subprocess.Popen(argv, env=env, **ends.for_popen)
        return process.pid, process.wait

    return _launch(start)


def serve_baseline(kernel: Callable[..., Any], channel_fd: int, arena_fd: int) -> NoReturn:
    # A frozen process would never notice that the judge had hung up.
    libc.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    serve(socket.socket(fileno=channel_fd), Arena(arena_fd), kernel)


def _launch(start: Callable[[Ends], Started]) -> Process:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    arena = Arena.create()
    output, output_end = os.pipe()
    try:
        pid, wait = start(Ends(theirs.fileno(), arena.fd, output_end))
    finally:
        theirs.close()
        os.close(output_end)
    return Process(pid, ours, arena, output, wait)
