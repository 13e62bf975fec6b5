"""Verifying a task whose result is the environment's state: an agent acts, and then the verifier looks."""

import copy
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from eat.devices.model import Device, device_mounts
from eat.journal.events import Habits, Result
from eat.judge.judge import CACHE, Evaluation, Job, Judge
from eat.judge.scores import Printed
from eat.sandbox.base import Spec
from eat.sandbox.lasting import Lasting
from eat.sandbox.mounts import Mount, read_only
from eat.sandbox.output import Exit, Log, execute
from eat.sandbox.tunnel import recorded
from eat.threads import to_end
from eat.workspace.survey import REWARD_FILES

HANDOVER, TESTS = "/eat/handover", "/tests"
PACK = f'cd / && tar -cf {HANDOVER}/artifacts.tar "$@" 2>/dev/null; :'
UNPACK = f"[ ! -s {HANDOVER}/artifacts.tar ] || tar -xf {HANDOVER}/artifacts.tar -C / || exit\n"
VERIFY = 'exec bash "$1"'


class Stage:
    """The agent works through `judge`, on the workspace at `folder`/tree. /tests is empty until it has ended."""

    def __init__(self, judge: Judge, folder: Path, gpus: Sequence[Device]) -> None:
        self._own, self._folder, self._gpus = judge, folder, gpus
        view = copy.copy(judge.view)
        # The image's services start once, and outlive an agent that is stopped.
        opening = view.command(":") if view.environment.entrypoint else []
        view.environment = msgspec.structs.replace(view.environment, entrypoint=[])
        self._sandbox = Lasting(judge.sandbox, self._mounts, opening)
        self.judge = copy.copy(judge)
        self.judge.view, self.judge.sandbox = view, self._sandbox

    async def aclose(self) -> None:
        await self._sandbox.aclose()

    async def verify(self, seed: int, devices: Sequence[Device], log_path: Path | None) -> Evaluation:
        judge, began, refused, printed = self._own, time.monotonic(), list[str](), Printed()
        task, spec = judge.task, judge.eval_spec(Job(judge.snapshot.commit, seed), self._folder, devices)
        verifier, limit_sec = judge.view.for_verifier(spec, refused.append), task.config.timeout_sec
        with Log(log_path, judge.redact) as log:
            if task.package.separate and judge.view.environment.image:
                await self._pack(spec, log)
                verifier = replace(verifier, mounts=[*verifier.mounts, self._place(HANDOVER, "handover")])
                sandbox, argv = judge.sandbox, judge.view.command(UNPACK + VERIFY, task.eval_script, as_verifier=True)
            else:
                tests = self._place(TESTS, "tests").source
                await to_end(shutil.copytree, judge.folder.judge / "tests", tests, dirs_exist_ok=True)
                sandbox, argv = self._sandbox, self.judge.view.command(VERIFY, task.eval_script)
            if not self._clear_rewards():
                return Evaluation(Result("malformed", reason="the agent left a reward file"), Habits(), 0, "")
            ended: Exit = await execute(sandbox, verifier, argv, log, timeout_sec=limit_sec, on_stdout=printed.feed)
        await self.aclose()
        result, _ = judge.verdict(ended, printed, self._folder)
        return Evaluation(result, Habits(), time.monotonic() - began, log.recent, recorded(refused))

    def _mounts(self) -> list[Mount]:
        judge = self._own
        evals = judge.eval_spec(Job(judge.snapshot.commit, 0), self._folder, ()).mounts
        shared = [mount for mount in evals if mount.target == CACHE or mount.target.startswith("/logs/")]
        own = [self._place(HANDOVER, "handover"), self._place(TESTS, "tests")._replace(mode="scripts")]
        return [*shared, *own, *device_mounts(self._gpus), *map(read_only, judge.view.needs.files)]

    def _place(self, target: str, name: str) -> Mount:
        (self._folder / name).mkdir(exist_ok=True)
        return Mount(str(self._folder / name), target, "rw")

    async def _pack(self, spec: Spec, log: Log) -> None:
        task = self._own.task
        paths = [path.lstrip("/") for path in (*task.package.artifacts, "/logs/artifacts")]
        argv = ["bash", "-c", PACK, "eat", *paths]
        await execute(self._sandbox, replace(spec, user=""), argv, log, timeout_sec=task.config.timeout_sec)
        await self.aclose()

    def _clear_rewards(self) -> bool:
        files = [self._folder / "verifier" / name for name in REWARD_FILES]
        for file in files:
            with suppress(OSError):
                file.unlink()
        return not any(map(os.path.lexists, files))
