"""What differs between timing on a CPU core and on a GPU."""

import ctypes
import os
from collections.abc import Callable
from typing import Any, Protocol

import torch

from eat.devices.discover import processor
from eat.kernels.errors import EvalFault
from eat.kernels.pinning import keep_to_one_memory_node, pin_for_good
from eat.kernels.problem import Work

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class Device(Protocol):
    """It is sent to the runners, so it holds only what names the device."""

    staged: bool
    """Whether tensors are copied to the device before the clock starts, and back after it stops."""
    survives_fork: bool
    peak: Work
    """A second's work, above that of any such device: the floor must never refuse an honest kernel."""

    @property
    def where(self) -> torch.device: ...

    def choose_cores(self) -> None:
        """For the judge, and so for the runners that it then starts."""

    def open(self) -> None:
        """Set the device up in this process."""

    def describe(self) -> str: ...

    def seed(self, seed: int) -> None: ...

    def synchronizer(self) -> Callable[[], None]:
        """A function that waits for every stream, bound before any candidate could replace it."""

    def flusher(self) -> Callable[[], object]:
        """A function that overwrites the device's cache."""

    def capture(self, call: Callable[[], Any]) -> Callable[[], Any]:
        """A function that replays `call` on the same buffers."""


class Cpu:
    staged = False
    survives_fork = True
    peak = Work(bytes_moved=1e12, flops=1e13)
    where = torch.device("cpu")

    def __init__(self) -> None:
        self.core = max(os.sched_getaffinity(0))

    def choose_cores(self) -> None:
        """Each process pins itself once it has imported torch."""

    def open(self) -> None:
        pin_for_good(self.core)
        torch.set_num_threads(1)
        # Whether glibc gives freed tensors back, and then faults them in again, otherwise depends on chance.
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(M_TRIM_THRESHOLD, 1 << 30)
            mallopt(M_MMAP_THRESHOLD, 32 << 20)

    def describe(self) -> str:
        return f"CPU, one core of {processor()}"

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)

    def synchronizer(self) -> Callable[[], None]:
        return lambda: None

    def flusher(self) -> Callable[[], object]:
        """Both sides find their inputs just written, as after the previous layer of a model."""
        return lambda: None

    def capture(self, call: Callable[[], Any]) -> Callable[[], Any]:
        return call


class Gpu:
    """NVIDIA or AMD: torch shows both as `cuda`."""

    staged = True
    # Even `torch.cuda.is_available()` starts the driver, and many a kernel's file calls that when it is imported.
    survives_fork = False
    peak = Work(bytes_moved=3e13, flops=5e16)
    api: Any = torch.cuda
    native: Any = torch._C
    # AMD's 256 MB Infinity Cache sits behind the L2 and is not reported.
    least_flush_bytes = 512 << 20

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal

    @property
    def where(self) -> torch.device:
        return torch.device("cuda", self.ordinal)

    def choose_cores(self) -> None:
        """Copies and launches cost more from one socket than from another, and the two sides' are compared."""
        keep_to_one_memory_node()

    def open(self) -> None:
        if self.ordinal >= (count := self.api.device_count()):
            raise EvalFault(
                f"EAT_GPUS names GPU {self.ordinal}, but torch {torch.__version__} sees {count}. "
                "Install torch's CUDA or ROCm build, or run without --gpus."
            )
        try:
            self.api.set_device(self.ordinal)
            self.synchronizer()()
        except RuntimeError as error:
            raise EvalFault(
                f"GPU {self.ordinal} can't be used: {error}\nIf it is busy: an eval has three processes on it, so its "
                "compute mode must be Default. See that with: nvidia-smi --query-gpu=compute_mode --format=csv"
            ) from None

    def describe(self) -> str:
        return f"GPU, {self.api.get_device_properties(self.ordinal).name}"

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        self.api.manual_seed(seed)

    def synchronizer(self) -> Callable[[], None]:
        # torch.cuda.synchronize looks these up at each call, so a patch that then removed itself would get past it.
        select, wait, ordinal = self.native._cuda_setDevice, self.native._cuda_synchronize, self.ordinal

        def synchronize() -> None:
            select(ordinal)
            wait()

        return synchronize

    def flusher(self) -> Callable[[], object]:
        size = max(2 * self.api.get_device_properties(self.ordinal).L2_cache_size, self.least_flush_bytes)
        return torch.empty(size, dtype=torch.uint8, device=self.where).zero_

    def capture(self, call: Callable[[], Any]) -> Callable[[], Any]:
        graph = self.api.CUDAGraph()
        with self.api.graph(graph):
            result = call()

        def replay() -> Any:
            graph.replay()
            return result

        return replay
