"""A container for each command: of the task's own image, or showing this machine's system as bubblewrap does."""

import asyncio
import marshal
import os
import shutil
import socket
import sys
import tempfile
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from eat.errors import CannotGoOn
from eat.paths import PACKAGE
from eat.redact import Redactor
from eat.sandbox.base import HOME, Images, Spec
from eat.sandbox.bwrap import Bubblewrap
from eat.sandbox.container import entries, host_config, nvidia_ids
from eat.sandbox.door import NAME, open_door
from eat.sandbox.engine import Engine
from eat.sandbox.launch import framed, launch
from eat.sandbox.mounts import Mount, make_mount_points, system_mounts
from eat.sandbox.output import Log, execute
from eat.sandbox.runtime import PYTHON
from eat.sandbox.scripts import script
from eat.text import brief

DOOR = "/eat/door"
NVIDIA_HOOKS = ("nvidia-container-runtime-hook", "nvidia-cdi-hook")


class Docker:
    name = "docker"
    isolated = True

    def __init__(self) -> None:
        self._engine = Engine()
        self.images: Images | None = self._engine
        self.roots: set[int] = set()

    def problem(self, gpu_kind: str = "") -> str | None:
        """Only a trial shows that the engine sees this machine's files, as a remote one or a host's doesn't."""
        try:
            _try_engine(os.environ.get("DOCKER_HOST"))
        except CannotGoOn as error:
            return (
                f"Docker can't be used here ({brief(str(error), 300)}). It must run on this machine, and you must be "
                "in the group `docker`."
            )
        if gpu_kind == "nvidia" and not any(map(shutil.which, NVIDIA_HOOKS)):
            return (
                "Docker can't give a container a GPU here. Install NVIDIA's container toolkit, or use --sandbox bwrap."
            )
        return None

    @asynccontextmanager
    async def start(self, spec: Spec, argv: Sequence[str], *, interactive: bool = False) -> AsyncIterator[Process]:
        spec = spec if spec.image else Bubblewrap().furnished(spec, os.getuid())
        mounts = [mount._replace(mode="ro") if mount.mode == "overlay" else mount for mount in spec.mounts]
        mounts = [piece for mount in mounts for piece in (entries(mount) if spec.image else [mount])]
        make_mount_points(mounts)
        python = PYTHON if spec.image else sys.executable
        lent = [mount.target for mount in mounts if mount.mode == "rw"] if spec.image else []
        env = {**spec.env, **({"HOME": HOME} if HOME in lent else {})}
        env |= {"GIT_CONFIG_SYSTEM": str(PACKAGE / "sandbox/gitconfig")} if spec.image else {}
        config: dict[str, object] = {
            "init": script("init", python),
            "user": spec.image and (spec.user or "0"),
            "lent": lent,
            "home": HOME,
        }
        config["mounted"] = tuple(mount.target for mount in mounts)
        async with AsyncExitStack() as stack:
            door, listener = stack.enter_context(open_door())
            entry = [*script("enter", python), f"{DOOR}/{NAME}"]
            options = host_config(spec, [*mounts, Mount(door, DOOR)])
            user = "0" if spec.image else f"{os.getuid()}:{os.getgid()}"
            container, pid, output = await asyncio.to_thread(self._run, spec, options, entry, user)
            self.roots.add(pid)
            stack.callback(self.roots.discard, pid)
            stack.callback(output.close)
            relay = stack.enter_context(await self._accept(listener, container, output))
            await asyncio.get_running_loop().sock_sendall(relay, framed(marshal.dumps(config)))
            first = [*script("relay"), str(relay.fileno())]
            inside = replace(spec, env=env, mounts=mounts)
            run_tap = partial(self._run_tap, container)
            async with launch(first, inside, argv, interactive=interactive, lend=[relay], run_tap=run_tap) as process:
                yield process

    async def _run_tap(self, container: str, door: str, _member: socket.socket) -> str:
        """In a container of its own, so that nothing of the task's ever has these rights over the network."""
        mounts = [*system_mounts(), Mount(door, DOOR)]
        options = host_config(Spec("/", mounts, {}, Path(), 1 << 20), mounts)
        options |= {"network_mode": f"container:{container}", "cap_add": ["NET_ADMIN", "NET_RAW", "DAC_OVERRIDE"]}
        entry = [*script("tap"), f"{DOOR}/{NAME}"]

        def run() -> str:
            with closing(self._run(Spec("/", (), {}, Path(), 0), options, entry, "0")[2]) as output:
                return b"".join(output).decode(errors="replace")

        return await asyncio.to_thread(run)

    def _run(self, spec: Spec, options: dict[str, Any], entry: list[str], user: str) -> tuple[str, int, Any]:
        """Once it has started, a container removes itself: also if nobody is left to answer at its door."""
        from docker.errors import NotFound

        with self._engine.asked() as api:
            container = api.create_container(
                spec.image or self._engine.empty(),
                entrypoint=entry,
                working_dir=spec.cwd,
                user=user,
                hostname="eat" if options["network_mode"] in ("none", "host") else None,
                # GPU images ask for every GPU, and an engine whose default runtime is NVIDIA's would grant them.
                environment={"LD_LIBRARY_PATH": "" if spec.image else os.environ.get("LD_LIBRARY_PATH", "")}
                | ({} if nvidia_ids(spec) else {"NVIDIA_VISIBLE_DEVICES": "void"}),
                healthcheck={"test": ["NONE"]},
                labels={"eat": ""},
                use_config_proxy=False,
                host_config=api.create_host_config(**options),
            )["Id"]
            try:
                output = api.attach(container, stream=True)
                api.start(container)
            except OSError:
                with suppress(OSError):
                    api.remove_container(container, force=True, v=True)
                raise
            with suppress(NotFound):
                return container, api.inspect_container(container)["State"]["Pid"], output
            return container, 0, output

    async def _accept(self, listener: socket.socket, container: str, output: Any) -> socket.socket:
        accepting = asyncio.ensure_future(asyncio.get_running_loop().sock_accept(listener))
        try:
            while not (await asyncio.wait([accepting], timeout=1))[0]:
                with self._engine.asked() as api:
                    if not await asyncio.to_thread(api.containers, filters={"id": container}):
                        said = await asyncio.to_thread(b"".join, output)
                        raise CannotGoOn(f"The container did not start: {said.decode(errors='replace').strip()}")
            return accepting.result()[0]
        finally:
            accepting.cancel()


@cache
def _try_engine(_address: str | None) -> None:
    """A success is remembered for each engine. The thread is for callers that are in an event loop."""
    with tempfile.TemporaryDirectory() as scratch, Log(None, Redactor()) as log, ThreadPoolExecutor(1) as thread:
        spec = Spec("/", system_mounts(), {"PATH": os.defpath}, Path(scratch), 1 << 28)
        if thread.submit(asyncio.run, execute(Docker(), spec, ["true"], log)).result().status:
            raise CannotGoOn(log.recent)
