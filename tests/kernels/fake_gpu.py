"""A stand-in for torch.cuda: launches only queue their work, which is done when the device is synchronised."""

from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace

import torch

from eat.kernels.devices import Gpu

streams = defaultdict(list)
state = SimpleNamespace(recording=None, cold=False)


def launch(work, stream="default"):
    (streams[stream] if state.recording is None else state.recording).append(work)


def synchronize():
    for queue in streams.values():
        while queue:
            queue.pop(0)()


class Graph(list):
    def replay(self):
        streams["default"].extend(self)


@contextmanager
def capture(graph):
    state.recording = graph
    yield
    state.recording = None


def launch_softmax(x, w, stream="default", before=lambda: None):
    out = torch.zeros_like(x)
    launch(lambda: (before(), out.copy_((x @ w).softmax(-1))), stream)
    return out


class FakeGpu(Gpu):
    where = torch.device("cpu")
    survives_fork = True
    least_flush_bytes = 1 << 20  # Like the real one, too large to travel in a message.
    native = SimpleNamespace(_cuda_setDevice=lambda ordinal: None, _cuda_synchronize=synchronize)
    api = SimpleNamespace(
        device_count=lambda: 1,
        set_device=lambda ordinal: torch.set_num_threads(1),
        get_device_properties=lambda ordinal: SimpleNamespace(name="Fake", L2_cache_size=600_000),
        manual_seed=lambda seed: None,
        CUDAGraph=Graph,
        graph=capture,
    )

    def flusher(self):
        real = super().flusher()
        filler = real()

        def flush():
            filler.fill_(1)
            real()
            state.cold = len(filler) >= 1_200_000 and not filler.max()

        return flush
