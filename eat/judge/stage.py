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
from eat.sandbox.base import Refused
from eat.sandbox.lasting import Lasting
from eat.sandbox.mounts import Mount, read_only
from eat.sandbox.output import Log, execute
from eat.tasks.handover import HANDOVER, pack, unpack
from eat.tasks.scripts import eval_command
from eat.threads import to_end
from eat.workspace.survey import REWARD_FILES

TESTS = "/tests"


class Stage:
    """The agent works through `judge`, on the workspace at `folder`/tree. /tests is empty until it has ended."""

    def __init__(self, judge: Judge, folder: Path, gpus: Sequence[Device]) -> None:
        self._own, self._folder, self._gpus = judge, folder, gpus
        view = copy.copy(judge.view)
        # The image's services start and are checked once, and outlive an agent that is stopped.
        needs_opening = view.environment.image and (view.environment.entrypoint or view.task.package.healthcheck)
        opening = view.command(":") if needs_opening else []
        if opening:
            view.task = msgspec.structs.replace(
                view.task, package=msgspec.structs.replace(view.task.package, healthcheck="")
            )
        view.environment = msgspec.structs.replace(view.environment, entrypoint=[])
        self._sandbox = Lasting(judge.sandbox, self._mounts, opening)
        self.judge = copy.copy(judge)
        self.judge.view, self.judge.sandbox = view, self._sandbox

    async def aclose(self) -> None:
        await self._sandbox.aclose()

    async def verify(self, seed: int, devices: Sequence[Device], log_path: Path | None, refused: Refused) -> Evaluation:
        judge, began, printed = self._own, time.monotonic(), Printed()
        task, spec = judge.task, judge.eval_spec(Job(judge.snapshot.commit, seed), self._folder, devices)
        verifier, limit_sec = judge.view.for_verifier(spec, refused), task.config.timeout_sec
        with Log(log_path, judge.redact) as log:
            if task.package.separate and judge.view.environment.image:
                await execute(self._sandbox, replace(spec, user=""), pack(task.package), log, timeout_sec=limit_sec)
                await self.aclose()
                self._sandbox = Lasting(judge.sandbox, lambda: [self._place(HANDOVER, "handover")])
                as_root = replace(verifier, user="")
                await execute(self._sandbox, as_root, unpack(task.package), log, timeout_sec=limit_sec)
                view = judge.view
            else:
                tests = self._place(TESTS, "tests").source
                await to_end(shutil.copytree, judge.folder.judge / "tests", tests, dirs_exist_ok=True)
                view = self.judge.view
            argv = view.command('exec "$@"', *eval_command(task), as_verifier=True)
            if not self._clear_rewards():
                return Evaluation(Result("malformed", reason="the agent left a reward file"), Habits(), 0, "")
            ended = await execute(self._sandbox, verifier, argv, log, timeout_sec=limit_sec, on_stdout=printed.feed)
        await self.aclose()
        result, _ = judge.verdict(ended, printed, self._folder)
        return Evaluation(result, Habits(), time.monotonic() - began, log.recent)

    def _mounts(self) -> list[Mount]:
        judge = self._own
        evals = judge.eval_spec(Job(judge.snapshot.commit, 0), self._folder, ()).mounts
        shared = [mount for mount in evals if mount.target == CACHE or mount.target.startswith("/logs/")]
        own = [self._place(HANDOVER, "handover"), self._place(TESTS, "tests")._replace(mode="scripts")]
        return [*shared, *own, *device_mounts(self._gpus), *map(read_only, judge.view.needs.files)]

    def _place(self, target: str, name: str) -> Mount:
        (self._folder / name).mkdir(exist_ok=True)
        return Mount(str(self._folder / name), target, "rw")

    def _clear_rewards(self) -> bool:
        files = [self._folder / "verifier" / name for name in REWARD_FILES]
        for file in files:
            with suppress(OSError):
                file.unlink()
        return not any(map(os.path.lexists, files))
