"""The variables, files and hosts that a task asks of this machine."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from eat.documents import read_text
from eat.errors import Problems
from eat.redact import names_a_secret
from eat.tasks.dockerfile import VARIABLE, expand
from eat.tasks.model import Task

ALWAYS_PASSED = ("EAT_GYM_RECORDED_BASELINE",)
MODEL_KEYS = re.compile(r"(ANTHROPIC|CLAUDE_CODE|OPENAI|GEMINI)_\w*(KEY|TOKEN)")
BRACED = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
HOST = re.compile(r"(?:\w+://)?(?:[^@/]+@)?((?:\*\.)?[\w.-]+|\[[0-9a-fA-F:.]+\])(?::([0-9]{1,5}))?/?")


@dataclass
class Needs:
    env: dict[str, str] = field(default_factory=dict)
    """For every job."""
    files: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    everyones_env: dict[str, str] = field(default_factory=dict)
    verifier_env: dict[str, str] = field(default_factory=dict)
    solution_env: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)


def find_needs(task: Task, passed: Sequence[str], environ: Mapping[str, str]) -> Needs:
    """`passed` are the variables that the user named with --env."""
    jobs, needs = task.config.jobs, Needs()
    named = [match[1] or match[2] for entry in (*jobs.files, *jobs.hosts) for match in VARIABLE.finditer(entry)]
    for name in dict.fromkeys([*jobs.env, *named, *ALWAYS_PASSED]):
        if MODEL_KEYS.fullmatch(name) and name not in passed:
            needs.problems.append(
                f"The jobs of {task.name} ask for {name}, with which they could spend outside the budget."
            )
        elif value := environ.get(name, "").strip():
            needs.env[name] = value
        elif name not in ALWAYS_PASSED:
            needs.problems.append(f"The jobs of {task.name} need the variable {name}. Export it first.")
    if not needs.problems:
        for entry in jobs.files:
            _add_file(needs, entry)
        for entry in jobs.hosts:
            with needs.problems.gather():
                _add_hosts(needs, entry)
    needs.secrets += [value for name, value in needs.env.items() if names_a_secret(name) and value not in needs.files]
    given, package = {name: environ[name] for name in passed if name in environ}, task.package
    tables = (package.env, package.verifier_env, package.solution_env)
    # Harbor would hand a task any variable that it names. Here the user must have named it too.
    wholes = (BRACED.fullmatch(text) for table in tables for text in table.values())
    asked = {match[1] for match in wholes if match and match[2] is None}
    for name in sorted(asked - {*passed, *jobs.env, *named, *ALWAYS_PASSED}):
        needs.problems.append(f"task.toml asks for your variable {name}. To pass it, add --env {name}.")
    for_jobs, needs.verifier_env, needs.solution_env = (_fill(table, given | needs.env) for table in tables)
    needs.everyones_env = _fill(package.env, given)
    # Only the agent's image has `everyones_env`, and a verifier's own may not be given it.
    needs.env = dict(for_jobs.items() - (needs.everyones_env if package.own_environment else {}).items()) | needs.env
    return needs


def _fill(table: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    """For Harbor, only a whole value is a template. Inside a text, a variable that was not passed stays as written."""

    def value(match: re.Match[str]) -> str:
        return values.get(match[1], (match[2] or "") if match[0] == match.string else match[0])

    return {name: BRACED.sub(value, text) for name, text in table.items()}


def _add_file(needs: Needs, entry: str) -> None:
    """A variable may hold a key itself instead of its path."""
    text = expand(entry, needs.env)
    if not text.startswith("-----BEGIN"):
        path = _add_path(needs, entry)
        if not os.path.exists(path):
            return needs.problems.append(f"The task's jobs need the file {entry}, and there is none at {path}.")
        small = os.path.isfile(path) and os.path.getsize(path) < 1 << 16 and os.access(path, os.R_OK)
        text = Path(path).read_text(errors="replace") if small else ""
    if "PRIVATE KEY" in text or names_a_secret(entry):
        needs.secrets += [line.strip() for line in text.splitlines() if not line.startswith("-----")]


def _add_hosts(needs: Needs, entry: str) -> None:
    """Hosts with commas or spaces between, as `host`, `user@host` or `host:port`; or a file of them."""
    text = expand(entry, needs.env)
    if "/" in text and os.path.isfile(os.path.expanduser(text)):
        text = re.sub(r"#.*", "", read_text(Path(_add_path(needs, entry))))
    for word in re.findall(r"[^\s,;]+", text):
        if match := HOST.fullmatch(word):
            needs.hosts.append(f"{match[1].lower()}:{match[2] or '*'}")
        else:
            needs.problems.append(f"{entry}: `{word[:100]}` is no host. Write host, user@host or host:port.")


def _add_path(needs: Needs, entry: str) -> str:
    """A sandbox has another home and working folder, so the variable that names the file gets its whole path."""
    path = os.path.abspath(os.path.expanduser(expand(entry, needs.env)))
    if match := VARIABLE.fullmatch(entry):
        needs.env[match[1] or match[2]] = path
    needs.files.append(path)
    return path
