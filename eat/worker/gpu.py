"""`eat gpu`: one command in the worker's own view, on leased devices."""

from functools import partial

from eat.devices.model import Device
from eat.errors import BadInput
from eat.journal.state import Worker
from eat.judge.executor import Command, CommandEnd, NodeLost, until_done
from eat.judge.scorer import Scorer
from eat.sandbox.tunnel import PROXY_ENV
from eat.worker import client
from eat.worker.caller import Caller
from eat.workspace.workspace import Workspace

WORKER_ONLY = (client.VARIABLE, *PROXY_ENV)


async def run_on_devices(
    scorer: Scorer, worker: Worker, workspace: Workspace, caller: Caller, count: int, words: list[str]
) -> int:
    words = words[1:] if words[:1] == ["--"] else words
    if not words:
        raise BadInput("Name the command to run, such as: eat gpu -- python bench.py")
    env = {name: value for name, value in caller.env.items() if name not in WORKER_ONLY and "_VISIBLE_DEV" not in name}
    command = Command(workspace.folder.name, caller.cwd, words, env)
    listeners = partial(caller.send, client.STDOUT), partial(caller.send, client.STDERR)

    async def run(devices: list[Device]) -> CommandEnd:
        try:
            return await scorer.judge.executor.run_command(command, devices, *listeners, scorer.refusals_of(worker.id))
        except NodeLost:
            caller.warn("eat: the machine that ran this was lost, so it starts again on another.")
            raise

    ended = await until_done(partial(scorer.lease, worker.id, "command", count), run)
    if ended.remark:
        caller.warn(ended.remark)
    return ended.status
