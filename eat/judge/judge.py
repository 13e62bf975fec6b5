"""Running one job: a fresh tree of one commit, in a fresh sandbox, on leased devices."""

import shutil
import signal
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from eat.devices.model import Device, device_env, device_mounts
from eat.devices.pool import Pool
from eat.errors import CannotGoOn
from eat.files import remove
from eat.journal.events import Habits, Result
from eat.judge.executor import Executor, HookEnd
from eat.judge.scores import Printed, read_rewards, to_result
from eat.judge.tamper import tampered
from eat.judge.trees import Trees
from eat.redact import Redactor
from eat.sandbox.base import Refused, Sandbox, Spec
from eat.sandbox.mounts import Mount
from eat.sandbox.output import Exit, Log, execute
from eat.tasks.model import Snapshot
from eat.tasks.scripts import eval_command
from eat.threads import to_end
from eat.workspace.repository import Repository
from eat.workspace.view import STATE, View

LOGS, CACHE, KEPT_CACHE = "/logs/verifier", "/eat/cache", "/eat/kept"
LOG_FOLDERS = ("verifier", "agent", "artifacts")
EVAL = 'if [ -n "$1" ]; then bash -ec "$1" >&2 || exit; fi\nshift; exec "$@"'
LOW_DISK_BYTES = 8 << 20


class Job(msgspec.Struct, frozen=True):
    commit: str
    seed: int
    split: str = "dev"
    quick_for: str | None = None
    """The worker that wants the quick subset, with its own warm compile cache. Such a result is never ranked."""


class Evaluation(NamedTuple):
    result: Result
    habits: Habits
    sec: float
    output: str


class Judge:
    def __init__(
        self,
        view: View,
        snapshot: Snapshot,
        sandbox: Sandbox,
        pool: Pool,
        redact: Redactor,
        executor: Callable[["Judge"], Executor],
    ) -> None:
        self.view, self.snapshot, self.sandbox, self.pool, self.redact = view, snapshot, sandbox, pool, redact
        self.task, self.folder = view.task, view.folder
        self.repository = Repository(self.folder.repository)
        self.trees = Trees(view, snapshot, self.repository)
        for folder in (self.folder.state, self.folder.work / "jobs"):
            folder.mkdir(parents=True, exist_ok=True)
        self.executor = executor(self)
        """A run sends its jobs here. The judge of whichever machine has the devices then evaluates them."""

    async def evaluate(
        self, job: Job, devices: Sequence[Device], log_path: Path | None, refused: Refused
    ) -> Evaluation:
        config, began = self.task.config, time.monotonic()
        async with self.scratch() as scratch:
            stamps = await to_end(self.trees.for_eval, job.commit, scratch / "tree")
            if isinstance(stamps, Result):
                return Evaluation(stamps, Habits(), 0, "")
            spec = self.view.for_verifier(self.eval_spec(job, scratch, devices), refused)
            argv = self.view.command(EVAL, config.build or "", *eval_command(self.task), as_verifier=True)
            printed = Printed()
            with Log(log_path, self.redact) as log:
                ended = await execute(
                    self.sandbox, spec, argv, log, timeout_sec=config.timeout_sec, on_stdout=printed.feed
                )
            result, reward_files = self.verdict(ended, printed, scratch)
            changed = await to_end(tampered, scratch / "tree", stamps, spec)
        habits = Habits(printed.score_lines, changed, reward_files)
        return Evaluation(result, habits, time.monotonic() - began, log.recent)

    def eval_spec(self, job: Job, scratch: Path, devices: Sequence[Device]) -> Spec:
        task = self.task
        cache = self.folder.workspaces / job.quick_for / "cache" if job.quick_for else scratch / "cache"
        mounts = [
            Mount(str(cache), CACHE, "rw"),
            *[Mount(str(self.folder.work / "kept"), KEPT_CACHE, "rw")] * task.config.keeps_cache,
            *(Mount(str(scratch / name), f"/logs/{name}", "rw") for name in LOG_FOLDERS),
        ]
        for folder in (Path(mount.source) for mount in mounts):
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o777)  # The agent and the verifier can be two users of an image.
        env = {"EAT_SEED": str(job.seed), "EAT_SPLIT": job.split}
        # A task with a set-up has its own place for that, which set-up may have filled.
        env |= {} if self.view.environment.start else {"EAT_CACHE": CACHE}
        env |= {"EAT_KEPT_CACHE": KEPT_CACHE} if task.config.keeps_cache else {}
        env |= {"EAT_QUICK": "1"} if job.quick_for else {}
        if task.packaged:
            # The Gym's verifiers call their log folder L.
            env |= {"EAT_LOGS": LOGS, "L": LOGS}
            mounts += (
                [] if self.view.environment.verifier else [Mount(str(self.folder.judge / "tests"), "/tests", "scripts")]
            )
        return self._spec(scratch, devices, mounts, env, with_hidden=True)

    def verdict(self, ended: Exit, printed: Printed, scratch: Path) -> tuple[Result, list[str]]:
        """The result of an eval that ran from `eval_spec`, and the reward files that it left."""
        config = self.task.config
        rewards = read_rewards(scratch / "verifier", config.reward) if self.task.packaged else None
        files = sorted(rewards or ())
        if rewards and not config.portable:
            # As in Harbor, the first file counts and the status doesn't. A candidate could have killed the verifier.
            rewards, ended = (
                dict([next(iter(rewards.items()))]),
                ended if ended.status - 128 in signal.valid_signals() or ended.stopped else Exit(0),
            )
        result = to_result(ended, printed, rewards, zero_is_failure=config.zero_is_failure)
        if result.score is None:
            require_disk_space(scratch)
        return result, files

    async def run_hook(
        self, hook: str, commit: str, devices: Sequence[Device], env: Mapping[str, str], refused: Refused
    ) -> HookEnd:
        """Only `done` sees hidden files, since only its exit status is used."""
        async with self.scratch() as scratch:
            await to_end(self.trees.lay_out, commit, scratch / "tree", with_hidden=hook == "done")
            state = Mount(str(self.folder.state), STATE, "rw")
            if hook == "done" and self.task.config.hidden:
                # Workers read the real folder, and the champion's code could leave a hidden file in it.
                state = state._replace(source=str(scratch / "state"))
                with suppress(shutil.Error):  # For a pipe or a socket.
                    await to_end(shutil.copytree, self.folder.state, state.source, symlinks=True)
            spec = self._spec(scratch, devices, [state], env, with_hidden=hook == "done")
            spec = self.view.for_job(spec, refused)
            argv = self.view.command('exec bash "$1"', f"eat/{hook}.sh")
            with Log(self.folder.path / "hooks" / f"{hook}.log", self.redact) as log:
                ended = await execute(self.sandbox, spec, argv, log, timeout_sec=self.task.config.timeout_sec)
        return HookEnd(ended.status, log.recent)

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self.folder.work / "jobs"))
        try:
            yield folder
        finally:
            self.trees.spares.keep(folder / "tree")
            await to_end(remove, folder)

    def _spec(
        self,
        scratch: Path,
        devices: Sequence[Device],
        mounts: list[Mount],
        env: Mapping[str, str],
        *,
        with_hidden: bool,
    ) -> Spec:
        return self.view.spec(
            scratch / "tree",
            scratch,
            self.folder.repository / "objects",
            with_hidden=with_hidden,
            mounts=[*mounts, *device_mounts(devices)],
            env={**env, **device_env(devices, isolated=self.sandbox.isolated)},
            cpus=self.pool.cpus(devices),
        )


def require_disk_space(folder: Path) -> None:
    """What fails on a full disk is not the candidate's or the role's failure, and must not be booked as one."""
    if shutil.disk_usage(folder).free < LOW_DISK_BYTES:
        raise CannotGoOn(f"The disk that holds {folder} is full.")
