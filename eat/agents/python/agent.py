"""An agent that is a Python class, as the run sees it."""

import asyncio
import hashlib
import inspect
import shutil
import tempfile
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn, get_type_hints

import msgspec

from eat.agents.base import Assignment, Needs, Report
from eat.agents.base_agent import FailureMode
from eat.agents.command import run_command
from eat.agents.python.interpreter import python_command, with_packages
from eat.agents.python.job import CODE, FOLDER, JOB, LOGS, NO_TMUX, OUTCOME, Job, Outcome
from eat.agents.python.logs import append_timings, keep_logs
from eat.agents.python.sources import copy_sources, source_files
from eat.briefing.prompts import worker_system
from eat.errors import BadInput
from eat.files import remove
from eat.gateway.providers import ANTHROPIC, OPENAI, PROVIDERS, provider_of
from eat.journal.events import AgentFailed, Notice
from eat.llms.connect import SETTINGS, WARNING
from eat.llms.model import ModelSettings
from eat.options import Options
from eat.sandbox.mounts import Mount
from eat.steps.stage import terminal_screen
from eat.tasks.model import Task
from eat.team import Role
from eat.text import did_you_mean, some
from eat.threads import to_end
from eat.waiting import first_of

DEFAULT_STEPS, WATCH_SEC = 50, 0.5
IN_TERMINAL = "Your screen shows a terminal in the workspace."
NO_FAILURE = (FailureMode.NONE, FailureMode.UNSET)


@dataclass(frozen=True)
class PythonAgent:
    target: str
    """`module:Class`"""
    needs: Needs

    def problem(self, role: Role) -> str | None:
        try:
            source_files(self.target)
        except BadInput as error:
            return f"can't have its agent: {error}"
        return None

    async def work(self, assignment: Assignment) -> Report:
        state, spec = assignment.journal.state, assignment.spec
        if spec.image and state.task.config.clean_room:
            return Report(False, "A Python agent brings EAT's packages into the image, which a clean room forbids.")
        scratch = Path(tempfile.mkdtemp(prefix="python-", dir=spec.scratch))
        for name in ("job", "logs"):
            (scratch / name).mkdir()
        (scratch / "job" / JOB).write_bytes(msgspec.json.encode(job := self._job(assignment)))
        try:
            await to_end(self._copy_code, assignment, scratch / "job" / CODE)
        except (BadInput, OSError) as error:
            return self._report(assignment, Outcome(FailureMode.AGENT_INSTALLATION_FAILED, str(error)))
        mounts = [*spec.mounts, Mount(str(scratch / "job"), FOLDER), Mount(str(scratch / "logs"), LOGS, "rw")]
        spec = replace(spec, mounts=mounts, env={**spec.env, **_model(assignment), WARNING: f"{FOLDER}/warning"})
        kept, argv = assignment.folder / "logs", python_command(spec, "eat.agents.python.main", FOLDER, LOGS)
        async with AsyncExitStack() as stack:
            stack.callback(_keep, assignment, job, scratch / "logs", kept)
            if state.task.screen is None:
                screen = await stack.enter_async_context(terminal_screen(assignment))
                spec = replace(spec, services=[*spec.services, screen])
            inside = replace(assignment, spec=with_packages(spec))
            ended = await first_of(run_command(inside, argv, shows_activity=not job.model), _watch(assignment, scratch))
        outcome = Outcome(FailureMode.UNKNOWN_AGENT_ERROR, ended.text)
        with suppress(OSError, msgspec.DecodeError):
            outcome = msgspec.json.decode((kept / OUTCOME).read_bytes(), type=Outcome)
        return self._report(assignment, msgspec.structs.replace(outcome, report=outcome.report or ended.text))

    def _report(self, assignment: Assignment, outcome: Outcome) -> Report:
        if outcome.failure_mode in NO_FAILURE:
            return Report(True, outcome.report)
        mode = outcome.failure_mode if outcome.failure_mode in list(FailureMode) else FailureMode.UNKNOWN
        assignment.journal.append(AgentFailed(assignment.worker.id, str(mode)))
        return Report(False, f"{outcome.report}\n({mode})")

    def _job(self, assignment: Assignment) -> Job:
        state, role = assignment.journal.state, assignment.worker.role
        task, options, run_id = state.task, role.options or Options(), state.first.run_id
        instruction = f"{worker_system(state)}\n\n{assignment.prompt('')}".strip()
        on_screen = f"{instruction}\n\n{IN_TERMINAL}"
        if task.screen:
            on_screen = task.instruction if state.first.trial else f"{task.instruction}\n\n{role.prompt}".strip()
        steps = options.steps or (task.screen and task.screen.max_steps) or DEFAULT_STEPS
        labels = {"run_id": run_id, "task_id": task.name, "worker": assignment.worker.id, "agent": role.agent}
        trace_id = hashlib.sha256(str(assignment.folder).encode()).hexdigest()[:32]
        return Job(self.target, instruction, on_screen, role.model, options, steps, labels, trace_id)

    def _copy_code(self, assignment: Assignment, folder: Path) -> None:
        """The run keeps the code as its first worker found it, so that an edit meanwhile changes no later one."""
        kept = assignment.folder.parents[1] / "agent-code" / self.target.replace(":", "-")
        if not kept.exists():
            kept.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=kept.parent) as made:
                task = assignment.journal.state.task
                copy_sources(self.target, Path(made, CODE), lambda path: _is_private(task, path))
                with suppress(OSError):  # Another worker was first.
                    Path(made, CODE).rename(kept)
        shutil.copytree(kept, folder)


class BuiltIn(PythonAgent):
    def problem(self, role: Role) -> str | None:
        kind = resolve_name(self.target)
        if hasattr(kind, "perform_task") and not shutil.which("tmux"):
            return NO_TMUX
        hints = get_type_hints(kind.__init__, include_extras=True)
        known = [name for name in inspect.signature(kind).parameters if name != "kwargs"]
        for name, value in (role.options or Options()).args.items():
            if name not in known:
                advice = did_you_mean(name, known)[:-1] if known else "It takes none"
                return f"has the argument `{name}`, which {role.agent} lacks. {advice}"
            try:
                msgspec.convert(value, hints[name])
            except msgspec.ValidationError as error:
                return f"can't have {name}={value}: {error}"
        return None

    def _copy_code(self, assignment: Assignment, folder: Path) -> None:
        """It is in EAT's own package."""


def own_class(role: Role) -> PythonAgent:
    """It may need no model at all, and so gets one only if its role names one."""
    return PythonAgent(role.agent, Needs(PROVIDERS if role.model else ()))


def built_in_agents() -> dict[str, PythonAgent]:
    targets = {
        "naive": "naive:NaiveAgent",
        "terminus-2": "terminus_2:Terminus2",
        "mcp-terminus": "mcp_terminus:MCPTerminus",
        "claudeagent": "claude_agent:ClaudeAgent",
    }
    return {name: BuiltIn(f"eat.agents.{target}", Needs((ANTHROPIC, OPENAI))) for name, target in targets.items()}


def _model(assignment: Assignment) -> dict[str, str]:
    role, options = assignment.worker.role, assignment.worker.role.options or Options()
    if not (role.model and assignment.access):
        return {}
    tariff = assignment.access.prices.of(role.model)
    known = provider_of(role.model).name, tariff.model, tariff.context_window
    settings = ModelSettings(*known, options.temperature, options.disable_thinking, options.model_kwargs)
    return {SETTINGS: msgspec.json.encode(settings).decode()}


async def _watch(assignment: Assignment, scratch: Path) -> NoReturn:
    """Passes on the warning that a limit is near. A terminal that prints is no silent agent."""
    recorded = 0
    while True:
        await asyncio.sleep(WATCH_SEC)
        if text := assignment.warning():
            (scratch / "job/warning").write_text(text)
        with suppress(OSError):
            if (size := (scratch / "logs/agent.cast").lstat().st_size) != recorded:
                recorded, assignment.account.last_active = size, time.monotonic()


def _keep(assignment: Assignment, job: Job, written: Path, kept: Path) -> None:
    journal = assignment.journal
    remove(kept)
    if left_out := keep_logs(written, kept, journal.redact):
        journal.append(Notice(f"These logs of {assignment.worker.id} are too large to keep: {some(left_out)}."))
    if job.options.timing_jsonl:
        try:
            append_timings(kept, Path(job.options.timing_jsonl), job.labels)
        except OSError as error:
            journal.append(Notice(f"--timing-jsonl can't be written ({error}). The records are in {kept}."))


def _is_private(task: Task, path: Path) -> bool:
    """The class can lie in the task's own repository, beside what only the judge may see."""
    if path.is_relative_to(task.source) and task.is_hidden(str(path.relative_to(task.source))):
        return True
    folders = (task.tests, task.solution, task.screen and task.screen.folder + "/tasks")
    return any(path.is_relative_to(folder) for folder in folders if folder)
