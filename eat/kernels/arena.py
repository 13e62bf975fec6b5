"""Memory shared between the judge and one runner, and the places of a workload's tensors in it."""

import fcntl
import math
import mmap
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

# Aligned for any vector load, and not a whole page, so that tensors don't all fall on the same cache sets.
ALIGNMENT = 256


class Slot(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: torch.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Layout(NamedTuple):
    """All that a runner is told about a workload. An argument is a Slot, or a plain value such as a scale."""

    arguments: dict[str, Any]
    returns: dict[str, Slot]
    size: int


def cloned(argument: Any) -> Any:
    return argument.clone() if isinstance(argument, torch.Tensor) else argument


def lay_out(arguments: Mapping[str, Any], returns: Mapping[str, torch.Tensor]) -> Layout:
    end = 0

    def place(tensor: torch.Tensor) -> Slot:
        nonlocal end
        slot = Slot(end, tuple(tensor.shape), tensor.dtype)
        end += (slot.size // ALIGNMENT + 1) * ALIGNMENT
        return slot

    placed = {name: place(value) if isinstance(value, torch.Tensor) else value for name, value in arguments.items()}
    return Layout(placed, {name: place(tensor) for name, tensor in returns.items()}, end)


class Arena:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self._bytes = torch.empty(0, dtype=torch.uint8)

    @classmethod
    def create(cls) -> "Arena":
        fd = os.memfd_create("arena", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        # A runner that shrank the file would crash the judge with SIGBUS.
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
        return cls(fd)

    def views(self, layout: Layout) -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
        """The tensor arguments and the returned tensors. Every workload reuses the same memory."""
        if layout.size > len(self._bytes):
            if layout.size > os.fstat(self.fd).st_size:
                os.ftruncate(self.fd, layout.size)
            self._bytes = torch.frombuffer(mmap.mmap(self.fd, layout.size), dtype=torch.uint8)
        return self._view(layout.arguments), self._view(layout.returns)

    def _view(self, slots: Mapping[str, Any]) -> dict[str, torch.Tensor]:
        return {
            name: self._bytes[slot.offset : slot.offset + slot.size].view(slot.dtype).view(slot.shape)
            for name, slot in slots.items()
            if isinstance(slot, Slot)
        }
