"""Scoring a task whose result is the environment's state, outside any run."""

from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

from eat.devices.model import Device
from eat.judge.judge import Evaluation, Judge
from eat.judge.stage import Stage
from eat.sandbox.base import unheard
from eat.sandbox.mounts import Mount
from eat.sandbox.output import Log, execute
from eat.threads import to_end

ACT_SEC = 3600


async def run_trial(
    judge: Judge, devices: Sequence[Device], seed: int, argv: Sequence[str] = (), mounts: Sequence[Mount] = ()
) -> Evaluation:
    """The command `argv`, if any, takes the agent's place."""
    async with judge.scratch() as scratch, aclosing(Stage(judge, scratch, devices)) as stage:
        await to_end(judge.trees.lay_out, judge.snapshot.commit, scratch / "tree", with_hidden=True)
        if argv:
            await act(stage.judge, scratch, argv, mounts, judge.task.package.agent_timeout_sec or ACT_SEC)
        return await stage.verify(seed, devices, None, unheard)


async def act(
    judge: Judge, scratch: Path, argv: Sequence[str], mounts: Sequence[Mount], limit_sec: float
) -> tuple[int, str]:
    """Run a command as the task's solution runs, on the workspace at `scratch`/tree. Returns its status and output."""
    view, objects = judge.view, judge.folder.repository / "objects"
    spec = view.spec(scratch / "tree", scratch, objects, mounts=mounts, env=view.needs.solution_env)
    spec = view.for_job(spec, unheard, judge.task.worker_hosts(()))
    with Log(None, judge.redact) as log:
        ended = await execute(judge.sandbox, spec, view.command('exec "$@"', *argv), log, timeout_sec=limit_sec)
    return ended.status, log.recent
