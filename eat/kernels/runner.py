"""The process that calls a kernel when the judge says so. It times nothing, and holds no reference, seed or verdict.

The candidate and the baseline each get one. The judge sends pickled requests; a reply is OK, or an error's text.
"""

import gc
import importlib.util
import os
import pickle
import select
import socket
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import torch

from eat.kernels.arena import Arena, Layout, cloned
from eat.kernels.devices import Device
from eat.kernels.errors import EvalFault, Rejected
from eat.kernels.guards import Guards
from eat.kernels.results import checked

OK = b"ok"
MESSAGE_BYTES = 1 << 16
SPIN_SEC = 0.005
"""How long either side polls for a timed message, as waking from sleep takes longer than a small GPU kernel does."""


class Orders(NamedTuple):
    """The part of a Problem that a candidate may know."""

    device: Device
    entry: str
    in_place: Sequence[str]
    prepare_from: Sequence[str]
    forbidden: Sequence[str]
    graph: bool


class Binding:
    """One workload's buffers, which stay at their addresses while their values change."""

    def __init__(self, layout: Layout, arena: Arena, device: Device) -> None:
        self.shared, self.returns = arena.views(layout)
        self.local = self.shared
        if device.staged:
            self.local = {name: torch.empty_like(view, device=device.where) for name, view in self.shared.items()}
        self.arguments = {**layout.arguments, **self.local}
        self.call: Callable[[], Any] | None = None
        self.captured = False


class Runner:
    """Each public method is a request."""

    def __init__(self, arena: Arena, kernel: Callable[..., Any] | None) -> None:
        self._arena = arena
        self._kernel = kernel
        self._prepare: Callable[..., Any] | None = None
        self._bindings: list[Binding] = []
        self._pending: Any = None

    def open(self, orders: Orders) -> None:
        self._orders, self._device = orders, orders.device
        self._device.open()
        self._synchronize, self._flush_cache = self._device.synchronizer(), self._device.flusher()
        self._guards = Guards(orders.forbidden)
        torch.set_grad_enabled(False)

    def load(self) -> None:
        if self._kernel is None:
            self._kernel, self._prepare = _import_candidate(self._orders.entry)
        self._guards.check()

    def bind(self, layout: Layout) -> None:
        self._bindings.append(Binding(layout, self._arena, self._device))

    def stage(self, index: int) -> None:
        binding = self._bindings[index]
        _copy(binding.shared, binding.local)
        # The first call is eager, so that compilation and autotuning stay out of the graph.
        if self._orders.graph and binding.call and not binding.captured:
            binding.call, binding.captured = self._device.capture(binding.call), True
        self._flush_cache()
        self._synchronize()

    def call(self, index: int) -> None:
        binding = self._bindings[index]
        binding.call = binding.call or self._first_call(binding)
        result = binding.call()
        self._synchronize()
        if self._device.staged:
            self._pending = result
        else:
            _copy(checked(result, binding.returns, self._device.where), binding.returns)

    def collect(self, index: int) -> None:
        binding = self._bindings[index]
        returned = checked(self._pending, binding.returns, self._device.where)
        # Copies on the device are quick, and leave a straggling thread no time to finish during the slow way back.
        returned = {name: tensor.clone() for name, tensor in returned.items()}
        written = {name: binding.local[name].clone() for name in self._orders.in_place}
        self._pending = None
        _copy(returned, binding.returns)
        _copy({**binding.local, **written}, binding.shared)

    def audit(self) -> None:
        self._guards.check()

    def _first_call(self, binding: Binding) -> Callable[[], Any]:
        assert self._kernel
        call = partial(self._kernel, *binding.arguments.values())
        if self._prepare and self._orders.prepare_from:
            # Copies, because the next workload overwrites the arena and `meta` may keep what it is given.
            fixed = [cloned(binding.arguments[name]) for name in self._orders.prepare_from]
            return partial(call, meta=self._prepare(*fixed))
        return call


def _copy(sources: dict[str, torch.Tensor], targets: dict[str, torch.Tensor]) -> None:
    for name, source in sources.items():
        targets[name].copy_(source)


def _import_candidate(entry: str) -> tuple[Callable[..., Any], Callable[..., Any] | None]:
    file, _, function = entry.rpartition(":")
    path = Path(file).resolve()
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not (path.is_file() and spec and spec.loader):
        raise Rejected(f"the workspace has no Python file {file}")
    sys.path.insert(0, str(path.parent))
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(kernel := getattr(module, function, None)):
        raise Rejected(f"{file} has no function {function}")
    return kernel, getattr(module, "prepare", None)


def serve(channel: socket.socket, arena: Arena, kernel: Callable[..., Any] | None = None) -> NoReturn:
    """Answer requests until the judge hangs up. Without a `kernel`, import the candidate."""
    runner = Runner(arena, kernel)
    try:
        while request := channel.recv(MESSAGE_BYTES):
            method, *arguments = pickle.loads(request)
            getattr(runner, method)(*arguments)
            channel.send(OK)
            if method == "stage":
                _poll(channel)
    except (Rejected, EvalFault) as rejection:
        channel.send(str(rejection).encode(errors="replace")[:MESSAGE_BYTES])
    except BaseException as error:  # noqa: BLE001  (Whatever the kernel raises is its verdict.)
        traceback.print_exception(error, limit=-4)
        sys.stderr.flush()
        channel.send(f"it raised {type(error).__name__}: {error}".encode(errors="replace")[:MESSAGE_BYTES])
    finally:
        os._exit(0)


def _poll(channel: socket.socket) -> None:
    deadline = time.monotonic() + SPIN_SEC
    while not select.select([channel], [], [], 0)[0] and time.monotonic() < deadline:
        os.sched_yield()


def serve_candidate(channel_fd: int, arena_fd: int) -> NoReturn:
    gc.freeze()
    gc.enable()
    # Only now, so that nothing in the workspace can stand in for torch or for this module.
    sys.path.insert(0, os.getcwd())
    serve(socket.socket(fileno=channel_fd), Arena(arena_fd))
