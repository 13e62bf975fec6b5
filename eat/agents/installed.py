"""Other makers' command-line agents, each a row of installed.toml."""

import asyncio
import os
import tomllib
from dataclasses import replace
from pathlib import Path

import msgspec

from eat.agents.base import Assignment, Needs, Report
from eat.agents.command import run_command
from eat.agents.programs import find_program
from eat.briefing.prompts import worker_system
from eat.gateway.health import is_transient
from eat.gateway.providers import PROVIDERS, needs_responses, provider_of
from eat.gateway.transcript import FILE_NAME, read_transcript, turns
from eat.sandbox.mounts import Mount
from eat.team import Role

RULES, PROMPT = "/eat/rules.md", "/eat/prompt.md"
SERVICE = "EAT_URL=${{{0.url_variable}}}; export EAT_KEY=${{{0.key_variable}}}\n"
OUTAGE = "It was ended by an outage of the model service, and left no hand-over."


class Installed(msgspec.Struct, forbid_unknown_fields=True):
    program: str
    install: str
    script: str
    providers: list[str] = []
    env: dict[str, str] = {}
    model: str = ""
    own_key: str = ""
    hosts: tuple[str, ...] = ()

    @property
    def needs(self) -> Needs:
        by_name = {provider.name: provider for provider in PROVIDERS}
        providers = tuple(by_name[name] for name in self.providers)
        return Needs(
            providers,
            program=self.program,
            install=self.install,
            own_key=self.own_key,
            hosts=self.hosts,
            model=self.model,
        )

    def problem(self, role: Role) -> str | None:
        return None if role.prompt.strip() else "needs a `prompt`"

    async def work(self, assignment: Assignment) -> Report:
        """Exit statuses don't tell: some programs exit 0 when the service fails. The gateway's last answer does."""
        worker, state, account = assignment.worker, assignment.journal.state, assignment.account
        if self.own_key and state.task.config.clean_room:
            return Report(False, f"{worker.role.agent} can't work in a clean room: no transcript of it can be audited.")
        ended = await self._run(assignment, "")
        if self.own_key:
            return ended
        assert assignment.access
        while account.last_status and is_transient(account.last_status):
            await assignment.access.health.of(provider_of(worker.role.model)).wait()
            ended = await self._run(assignment, OUTAGE)
        if not (ended.ok and account.last_status == 200):
            return Report(False, ended.text)
        return Report(True, await asyncio.to_thread(_last_words, assignment.folder / FILE_NAME) or ended.text)

    async def _run(self, assignment: Assignment, passed_on: str) -> Report:
        state, folder, model = assignment.journal.state, assignment.folder, assignment.worker.role.model or ""
        if not (program := find_program(self.program, os.environ)):
            return Report(False, f"`{self.program}` is no longer on PATH.")
        (folder / "system.md").write_text(worker_system(state) + "\n\n")
        (folder / "prompt.md").write_text(assignment.prompt(passed_on) + "\n")
        provider, script = provider_of(model), self.script
        if assignment.access and self.providers:
            model, script = assignment.access.prices.of(model).model, SERVICE.format(provider) + script
        env = {"EAT_RULES": RULES, "EAT_PROMPT": PROMPT, "EAT_PROVIDER": provider.name, "EAT_MODEL": model}
        env |= {"EAT_WEB": "1" * state.task.reads_web(state.settings.allow_hosts), "DO_NOT_TRACK": "1", "NO_COLOR": "1"}
        env["EAT_RESPONSES"] = "1" * needs_responses(model)
        files = [Mount(str(folder / "system.md"), RULES), Mount(str(folder / "prompt.md"), PROMPT)]
        spec = assignment.spec
        spec = replace(spec, env={**self.env, **spec.env, **env}, mounts=[*spec.mounts, *files])
        assignment.account.last_status = None
        argv = ["bash", "-ec", script, self.program, *program]
        return await run_command(replace(assignment, spec=spec), argv, shows_activity=bool(self.own_key))


def _last_words(transcript: Path) -> str:
    said = turns(read_transcript(transcript)) if transcript.exists() else []
    return next((turn.text for turn in reversed(said) if turn.message.role == "assistant" and turn.text), "")


def installed_agents() -> dict[str, Installed]:
    return msgspec.convert(tomllib.loads(Path(__file__).with_suffix(".toml").read_text()), dict[str, Installed])
