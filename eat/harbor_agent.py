"""An EAT team as an agent of Harbor.

    harbor run -p TASK -a eat.harbor_agent:Team -m anthropic/claude-sonnet-5-6 --ak budget=20

The run takes place beside Harbor, in EAT's own sandboxes, and its champion is then put in Harbor's container. Harbor's
interpreter loads this module, so it imports nothing that needs EAT's dependencies.
"""

import asyncio
import json
import os
import shlex
import shutil
import tempfile
import tomllib
from pathlib import Path

from harbor.agents.base import BaseAgent
from harbor.agents.options import AgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

from eat import __version__
from eat.errors import BadInput, CannotGoOn
from eat.files import SYMLINK
from eat.text import tail
from eat.workspace.repository import Repository

RUN_ID = "eat"
BAD_INPUT = 2
HOW_TO_GIVE = "Under Harbor, give the budget as --ak budget=20, and other options as --ak 'options=--iterations 3'."
WORKING_SHARE = 0.8
"""Of Harbor's limit on the agent's time. The rest is for judging what the workers leave."""


class Options(AgentOptions):  # type: ignore[misc]
    budget: float | None = None
    """Dollars for each trial."""
    options: str = ""
    """More options of `eat run`, such as `--iterations 3 --gpus 0`."""
    eat: str = "eat"
    """The program, where it isn't on PATH."""


class Team(BaseAgent):  # type: ignore[misc]
    options_model = Options

    @staticmethod
    def name() -> str:
        return "eat"

    def version(self) -> str:
        return __version__

    async def setup(self, environment: BaseEnvironment) -> None:
        if not shutil.which(self.options.eat):
            raise BadInput(f"There is no program `{self.options.eat}`. Name it: --ak eat=/path/to/.venv/bin/eat")
        if self.mcp_servers or self.skills_dir or self.load_trajectory or self.options.disable_web_search:
            raise BadInput("An EAT team takes no MCP servers, skills, trajectory or `disable_web_search` from Harbor.")

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        task = Path(environment.environment_dir).resolve().parent
        if instruction.strip() not in (task / "instruction.md").read_text():
            raise BadInput(f"An EAT team reads {task / 'instruction.md'} alone. Put the extra instructions there.")
        # Not in logs_dir, which the container can read: a run holds the task's hidden files.
        folder, output = self.logs_dir.resolve().parent / RUN_ID, self.logs_dir / "eat.txt"
        env = {**os.environ, **self._extra_env, "EAT_TRACES": str(folder.parent)}
        with output.open("wb") as file:
            process = await asyncio.create_subprocess_exec(
                *self._command(task), env=env, stdin=asyncio.subprocess.DEVNULL, stdout=file, stderr=file
            )
        try:
            await process.wait()
        finally:
            # When Harbor's time is up, what has been paid for is still delivered.
            if process.returncode is None:
                process.terminate()
                await process.wait()
            if (folder / "events.jsonl").exists():
                await self._deliver(folder, environment, context)
        if process.returncode:
            said = tail(output.read_text(errors="replace"), 20)
            raise CannotGoOn(said + f"\n{HOW_TO_GIVE}" * (process.returncode == BAD_INPUT))

    def _command(self, task: Path) -> list[str]:
        limit_sec = tomllib.loads((task / "task.toml").read_text("utf-8-sig")).get("agent", {}).get("timeout_sec")
        given = {
            "--run-id": RUN_ID,
            "--budget": self.options.budget,
            "--model": self.model_name and self.model_name.removeprefix("anthropic/"),
            "--time": limit_sec and f"{limit_sec * WORKING_SHARE:.1f}s",
        }
        options = [f"{name}={value}" for name, value in given.items() if value is not None]
        return [self.options.eat, "run", str(task), *options, *shlex.split(self.options.options)]

    async def _deliver(self, folder: Path, environment: BaseEnvironment, context: AgentContext) -> None:
        command = self.options.eat, "status", str(folder), "--json"
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        status = json.loads((await process.communicate())[0])
        totals = [json.loads(path.read_bytes())["final_metrics"] for path in folder.glob("trajectories/*.json")]
        context.n_input_tokens, context.n_cache_tokens, context.n_output_tokens = (
            sum(total.get(f"total_{kind}_tokens", 0) for total in totals) for kind in ("prompt", "cached", "completion")
        )
        context.cost_usd = status["spent_usd"]
        context.metadata = {
            key: status[key] for key in ("stop_reason", "iterations", "start_score", "champion", "gain")
        }
        with (folder / "events.jsonl").open("rb") as journal:
            root = json.loads(journal.readline())["task"]["root"]
        await _put(Repository(Path(status["repository"])), status["champion"]["commit"], root, environment)


async def _put(repository: Repository, commit: str, root: str, environment: BaseEnvironment) -> None:
    """Make the container's workspace differ from the start as `commit` does."""
    files = repository.read(repository.differences("start", commit))
    if not files:
        return
    with tempfile.TemporaryDirectory() as scratch:
        tree, listing, inside = Path(scratch, "tree"), Path(scratch, "listing"), "/tmp/eat-changes"
        tree.mkdir()
        for name, file in files.items():
            if file:
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                if file.mode == SYMLINK:
                    (tree / name).symlink_to(os.fsdecode(file.data))
                else:
                    (tree / name).write_bytes(file.data)
                    (tree / name).chmod(int(file.mode[-3:], 8))
        listing.write_bytes(b"\0".join(map(os.fsencode, files)))
        await environment.upload_file(listing, inside)
        # An image need not have the folder of artifacts that are still to be written.
        clear = f"mkdir -p {shlex.quote(root)} && cd {shlex.quote(root)} && xargs -0 rm -rf -- < {inside}"
        removed = await environment.exec(f"{clear} && rm {inside}", user="root")
        if removed.return_code:
            raise CannotGoOn(f"The champion can't be put in {root}: {removed.stderr or removed.stdout}")
        owner = (await environment.exec("echo $(id -u):$(id -g)")).stdout.split()[-1]
        await environment.upload_dir(tree, root)
        # An upload is root's, and a verifier that runs as the agent's user may have to write beside it.
        listing.write_bytes(b"\0".join(os.fsencode(path.relative_to(tree)) for path in tree.rglob("*")))
        await environment.upload_file(listing, inside)
        await environment.exec(f"xargs -0r chown -h {owner} -- < {inside}; rm {inside}", cwd=root, user="root")
