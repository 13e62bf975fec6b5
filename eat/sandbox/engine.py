"""The Docker engine on this machine, and its images."""

import asyncio
import io
import os
import subprocess
import tarfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from eat.errors import CannotGoOn
from eat.sandbox import buildkit
from eat.sandbox.base import Image
from eat.sandbox.output import Log

T = TypeVar("T")
EMPTY = "eat-empty:1"
TIMEOUT_SEC = 600


async def in_background(work: Callable[[], T]) -> T:
    """Unlike `to_thread`, it doesn't keep an interrupted process alive until a build or a pull is done."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:  # noqa: BLE001 (raised again in whoever waits)
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


class Engine:
    @cached_property
    def api(self) -> Any:
        import docker

        return docker.from_env(timeout=TIMEOUT_SEC, max_pool_size=128).api

    @contextmanager
    def asked(self) -> Iterator[Any]:
        """The engine's failure is the machine's, and never a candidate's."""
        from docker.errors import DockerException

        try:
            yield self.api
        except (DockerException, OSError) as error:
            raise CannotGoOn(f"Docker failed: {getattr(error, 'explanation', None) or error}") from None

    def describe(self, name: str) -> Image | None:
        from docker.errors import ImageNotFound

        with self.asked() as api, suppress(ImageNotFound):
            config = api.inspect_image(name)["Config"] or {}
            env = dict(pair.partition("=")[::2] for pair in config.get("Env") or ())
            return Image(env, config.get("WorkingDir") or "/", config.get("User") or "", config.get("Entrypoint") or [])
        return None

    def empty(self) -> str:
        """An image of nothing, to show this machine's own system in."""
        if self.describe(EMPTY) is None:
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w") as files:
                files.addfile(tarfile.TarInfo(".eat"))
            with self.asked() as api:
                api.import_image_from_data(archive.getvalue(), *EMPTY.split(":"))
        return EMPTY

    async def pull(self, name: str, tag: str, log: Log) -> bool:
        def pull() -> bool:
            from docker.errors import APIError

            with self.asked() as api:
                try:
                    messages = () if self.describe(name) else api.pull(name, stream=True, decode=True)
                except APIError as error:
                    messages = [{"errorDetail": {"message": error.explanation}}]
                if not _follow(messages, log):
                    return False
                return bool(api.tag(name, *tag.split(":")))

        return await in_background(pull)

    async def build(self, folder: Path, tag: str, log: Log) -> bool:
        """With BuildKit, as Harbor builds, wherever the user's Docker has it."""
        # The machine's own network also reaches a proxy or a mirror on its loopback.
        proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
        if await buildkit.is_installed():
            return await buildkit.build(folder, tag, proxies, log)
        if not buildkit.can_do_without(folder, log):
            return False

        def build() -> bool:
            with self.asked() as api:
                options = {"rm": True, "forcerm": True, "decode": True, "network_mode": "host", "buildargs": proxies}
                return _follow(api.build(str(folder), tag=tag, **options), log)

        return await in_background(build)

    async def extract(self, image: str, path: str, folder: Path) -> None:
        def extract() -> None:
            from docker.errors import NotFound

            with self.asked() as api, suppress(NotFound):
                container = api.create_container(image, entrypoint=["true"])
                try:
                    chunks, _ = api.get_archive(container, path.rstrip("/") + "/.")
                    command = ["tar", "--extract", "--no-same-owner", "--no-same-permissions", "--file=-"]
                    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE) as tar:
                        assert tar.stdin is not None
                        tar.stdin.writelines(chunks)
                finally:
                    api.remove_container(container, v=True)
                if tar.returncode:
                    raise CannotGoOn(f"{path} of the image can't be copied to {folder}. Is the disk full?")

        await in_background(extract)


def _follow(messages: Iterable[dict[str, Any]], log: Log) -> bool:
    for message in messages:
        if "errorDetail" in message:
            log.write(f"{message['errorDetail'].get('message')}\n".encode())
            return False
        if not message.get("progressDetail"):
            log.write((message.get("stream") or f"{message.get('status', '')}\n").encode())
    return True
