"""A Python agent's process: imports its class, gives it a terminal or a screen, and writes down how it ended."""

import inspect
import os
import shutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec

from eat.agents.base_agent import AgentResult, FailureMode
from eat.agents.python.job import CODE, JOB, NO_TMUX, OUTCOME, Job, Outcome
from eat.llms.model import ContextLengthExceededError, OutOfBudgetError, OutputLengthExceededError
from eat.steps.loop import Loop
from eat.terminal.tmux_session import TmuxSession
from eat.text import plain

MODES = {
    ContextLengthExceededError: FailureMode.CONTEXT_LENGTH_EXCEEDED,
    OutputLengthExceededError: FailureMode.OUTPUT_LENGTH_EXCEEDED,
    OutOfBudgetError: FailureMode.NONE,  # The run knows of it, and it is no fault of the agent's.
    TimeoutError: FailureMode.AGENT_TIMEOUT,
}


class NotInstalled(Exception):
    pass


def taken(function: Callable[..., Any], offered: dict[str, Any]) -> dict[str, Any]:
    """Those of the `offered` arguments that `function` takes."""
    parameters = inspect.signature(function).parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {name: value for name, value in offered.items() if takes_all or name in parameters}


def in_terminal(kind: type, job: Job, logs: Path) -> Outcome:
    if not shutil.which("tmux"):
        raise NotInstalled(f"{job.target} {NO_TMUX}")
    options = job.options
    offered: dict[str, Any] = {
        "model_name": job.model,
        "max_episodes": options.steps,
        "temperature": options.temperature,
        "model_kwargs": options.model_kwargs or None,
    }
    agent = kind(**taken(kind, {name: value for name, value in offered.items() if value is not None}) | options.args)
    further = {"logging_dir": logs, "portkey_metadata": job.labels, "portkey_trace_id": job.trace_id}
    session, result = TmuxSession(logs / "agent.cast"), AgentResult()
    session.start()
    try:
        returned = agent.perform_task(job.instruction, session, **taken(agent.perform_task, further))
        if not isinstance(returned, AgentResult):
            raise TypeError(f"perform_task() must return an AgentResult, and returned {returned!r}")
        result = returned
    finally:
        session.stop(result.timestamped_markers)
        print(session.capture_pane().strip())
    tokens = int(result.total_input_tokens), int(result.total_output_tokens)
    return Outcome(FailureMode(result.failure_mode), result.report, *tokens, float(result.total_cost))


def on_screen(kind: type, job: Job, logs: Path) -> Outcome:
    options = job.options
    usual = {"model": job.model, "temperature": options.temperature, "disable_thinking": options.disable_thinking}
    agent_args = {name: value for name, value in usual.items() if value is not None} | options.args
    named = {name: value for name, value in options.args.items() if name in inspect.signature(kind).parameters}
    arguments = taken(kind, {"agent_args": agent_args, "verbose": False, "debug": False}) | named
    agent = Loop(options, logs).run(lambda: kind(**arguments), job.screen_instruction, job.steps)
    return Outcome(report=str(getattr(agent, "report", "")))


def work(job: Job, logs: Path) -> Outcome:
    try:
        kind = resolve_name(job.target)
    except (ImportError, AttributeError) as error:
        raise NotInstalled(f"{job.target} can't be imported in the sandbox: {error}") from error
    if hasattr(kind, "perform_task"):
        return in_terminal(kind, job, logs)
    if hasattr(kind, "init") and hasattr(kind, "finish") and (hasattr(kind, "step") or hasattr(kind, "run_episode")):
        return on_screen(kind, job, logs)
    raise NotInstalled(f"{job.target} is no agent: it needs perform_task(), or else init(), step() and finish().")


def failed(error: BaseException) -> Outcome:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, NotInstalled):
        return Outcome(FailureMode.AGENT_INSTALLATION_FAILED, str(error))
    mode = next((mode for kind, mode in MODES.items() if isinstance(error, kind)), FailureMode.UNKNOWN_AGENT_ERROR)
    return Outcome(mode, f"{type(error).__name__}: {error}")


def main() -> None:
    folder, logs = map(Path, sys.argv[1:])
    sys.path.insert(0, str(folder / CODE))
    if tools := os.environ.get("EAT_TOOLS"):
        os.environ["PATH"] = f"{tools}:{os.environ['PATH']}"
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        outcome = work(msgspec.json.decode((folder / JOB).read_bytes(), type=Job), logs)
    except Exception as error:  # noqa: BLE001 (the user's class can raise anything)
        traceback.print_exc()
        outcome = failed(error)
    outcome.report = plain(str(outcome.report or ""))
    (logs / OUTCOME).write_bytes(msgspec.json.encode(outcome))


if __name__ == "__main__":
    main()
