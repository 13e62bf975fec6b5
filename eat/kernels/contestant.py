"""The judge's handle on a runner: it owns the clock, and lets the runner run only while it is being timed."""

import os
import pickle
import select
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from eat.kernels.arena import Arena, Layout
from eat.kernels.errors import EvalFault, Rejected
from eat.kernels.freezer import Freezer, Usage
from eat.kernels.runner import MESSAGE_BYTES, OK, SPIN_SEC, Orders

OUTPUT_BYTES = 3000
EXIT_SEC = 5


class Process(NamedTuple):
    pid: int
    channel: socket.socket
    arena: Arena
    output_fd: int
    wait: Callable[[], int]


class Call(NamedTuple):
    seconds: float
    staging_sec: float
    """How long the runner could see the inputs off the clock. Always 0 on a CPU."""
    arguments: dict[str, torch.Tensor]
    returns: dict[str, torch.Tensor]
    """Like `arguments`, views of the arena, valid until the next call."""


def charged(wall_sec: float, before: Usage, after: Usage) -> float:
    """A CPU call's time: the wall time less the wait for a busy core, and never less than the CPU time it used.

    The CPU time of a process is lost when it ends, so if any began or ended during the call, all the wall time counts.
    """
    if after.newest_pid and (after.newest_pid, after.processes) == (before.newest_pid, before.processes):
        wall_sec -= after.queued_sec - before.queued_sec
    return max(wall_sec, after.cpu_sec - before.cpu_sec)


class Contestant:
    def __init__(self, process: Process, orders: Orders, timeout_sec: float, *, trusted: bool) -> None:
        self.output = b""
        self._process, self._orders, self._timeout_sec, self._trusted = process, orders, timeout_sec, trusted
        self._freezer = Freezer(process.pid)
        self._watched = [process.channel.fileno(), process.output_fd]
        self._views: list[tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]] = []
        self._stirred = False
        self._status: int | None = None
        process.channel.setblocking(False)
        os.set_blocking(process.output_fd, False)

    def start(self) -> None:
        try:
            # The limit on a call may be far shorter than importing torch on a busy machine takes.
            self._ask("open", self._orders, timeout_sec=max(self._timeout_sec, 120))
        except Rejected as failure:
            output = self.output.decode(errors="replace")
            raise EvalFault(f"The runner failed before loading any candidate: {failure}\n{output}") from None
        # The baseline has none, and a child that its script started would make it look like one.
        if not self._trusted:
            self._freezer.park_launchers()
        self._ask_untimed("load")

    def bind(self, layout: Layout) -> None:
        self._views.append(self._process.arena.views(layout))
        self._ask_untimed("bind", layout)

    def call(self, index: int, inputs: Mapping[str, Any]) -> Call:
        arguments, returns = self._views[index]
        for name, view in arguments.items():
            view.copy_(inputs[name])
        self._stirred |= self._freezer.stirred()
        before = self._freezer.usage()
        thawed = time.perf_counter()
        self._freezer.thaw()
        if self._orders.device.staged:
            self._ask("stage", index)
            started = time.perf_counter()
            self._ask("call", index, spin_sec=SPIN_SEC)
            seconds = time.perf_counter() - started
            self._ask("collect", index)
            self._freezer.freeze()
            return Call(seconds, time.perf_counter() - thawed - seconds, arguments, returns)
        self._ask("call", index)
        self._freezer.freeze()
        seconds = time.perf_counter() - thawed
        return Call(charged(seconds, before, self._freezer.usage()), 0, arguments, returns)

    def ran_off_the_clock(self) -> bool:
        """Since this was last asked."""
        stirred, self._stirred = self._freezer.stirred() or self._stirred, False
        return stirred

    def audit(self) -> None:
        self._ask_untimed("audit")
        # Its orphans would no longer be found, and so not be stopped.
        if self._has_ended():
            raise Rejected("it ended the process that started it")

    def close(self) -> None:
        if self._status is None:
            self._freezer.kill()
            self._status = self._process.wait()
            self._read_output()
            self._process.channel.close()
            os.close(self._process.output_fd)
            os.close(self._process.arena.fd)

    def _ask_untimed(self, *request: Any) -> None:
        self._freezer.thaw()
        self._ask(*request)
        self._freezer.freeze()

    def _ask(self, *request: Any, spin_sec: float = 0, timeout_sec: float | None = None) -> None:
        try:
            self._process.channel.send(pickle.dumps(request))
            reply = self._receive(spin_sec, timeout_sec or self._timeout_sec)
        except (BrokenPipeError, ConnectionResetError, BlockingIOError):
            reply = b""
        if reply == OK:
            return
        self._read_output()
        reason = reply.decode(errors="replace") or self._obituary()
        if self._trusted:
            raise EvalFault(f"The baseline failed: {reason}\n{self.output.decode(errors='replace')}")
        raise Rejected(reason)

    def _receive(self, spin_sec: float, timeout_sec: float) -> bytes:
        channel, started = self._process.channel, time.monotonic()
        while (waited := time.monotonic() - started) < timeout_sec:
            ready, _, _ = select.select(self._watched, [], [], 0 if waited < spin_sec else timeout_sec - waited)
            if channel.fileno() in ready:
                return channel.recv(MESSAGE_BYTES)
            if ready:
                self._read_output()
            else:
                os.sched_yield()
        return f"it gave no answer within {timeout_sec:g} s".encode()

    def _read_output(self) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self._process.output_fd, MESSAGE_BYTES)
            self.output = (self.output + chunk)[-OUTPUT_BYTES:]
            if not chunk:
                self._watched = self._watched[:1]

    def _obituary(self) -> str:
        # The sandbox's launchers must run to pass the exit status on.
        self._freezer.release()
        deadline = time.monotonic() + EXIT_SEC
        while not self._has_ended() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.close()
        return f"its process ended with status {self._status}"

    def _has_ended(self) -> bool:
        return os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
