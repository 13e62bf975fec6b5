"""What every sandbox is asked for, and what it offers."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from eat.sandbox.mounts import Mount

if TYPE_CHECKING:
    from eat.sandbox.output import Log

HOME = "/eat/home"
MAX_PROCESSES = 1024
Refused = Callable[[str], None]


def unheard(address: str) -> None:
    """For a task's own start and solution, which are tried where there is no journal."""


class Service(NamedTuple):
    """A loopback port inside the sandbox, answered by the run's own process."""

    env: Mapping[str, str]
    """Variables that announce it; `{port}` is filled in."""
    serve: Callable[[socket.socket], Awaitable[asyncio.Server]]
    refused: Refused | None = None
    """Of a proxy: it is told of each address that the sandbox may not reach."""


@dataclass(frozen=True)
class Spec:
    cwd: str
    mounts: Sequence[Mount]
    env: Mapping[str, str]
    scratch: Path
    """A host folder for the sandbox's home and /tmp."""
    memory_bytes: int
    cpus: Sequence[int] = ()
    """The cores to run on; all of them if empty."""
    cpu_limit: float | None = None
    """How many cores' worth of time it may use. Only a container can be held to that."""
    services: Sequence[Service] = ()
    watched: bool = False
    """Its proxy's `refused` is also told of what goes past the proxy. Only for a sandbox that is `isolated`."""
    online: bool = False
    """Share the machine's network, as a task's set-up does."""
    image: str = ""
    """Stands in for this machine's system, with its own home and /tmp. Only for a sandbox that has `images`."""
    user: str = ""
    """Of the image; root if empty."""

    @property
    def own_folders(self) -> list[Mount]:
        """The home and /tmp, made if need be."""
        mounts = [Mount(str(self.scratch / name), target, "rw") for name, target in (("home", HOME), ("tmp", "/tmp"))]
        for mount in mounts:
            Path(mount.source).mkdir(parents=True, exist_ok=True)
        return mounts


class Image(NamedTuple):
    env: dict[str, str]
    workdir: str
    user: str
    entrypoint: list[str]


class Images(Protocol):
    """`pull` and `build` name the image `tag`. They return False for a failure that `log` explains."""

    def describe(self, name: str) -> Image | None: ...

    async def pull(self, name: str, tag: str, log: "Log") -> bool: ...

    async def build(self, folder: Path, tag: str, log: "Log") -> bool: ...

    async def extract(self, image: str, path: str, folder: Path) -> None:
        """Copy what the image holds under `path`, if anything, into `folder`."""


class Sandbox(Protocol):
    name: str
    isolated: bool
    """Whether processes see only their own mounts and devices."""
    images: Images | None
    roots: set[int]
    """Processes outside the run's own tree from which those of its sandboxes descend, as of now."""

    def problem(self, gpu_kind: str = "") -> str | None:
        """Why this sandbox can't be used here, with the fix. `gpu_kind` is of the GPUs that an image would need."""

    def start(
        self, spec: Spec, argv: Sequence[str], *, interactive: bool = False
    ) -> AbstractAsyncContextManager[asyncio.subprocess.Process]:
        """Run a command with piped output. Leaving the context ends it and everything that it started."""
