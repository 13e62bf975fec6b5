"""From Harbor's task.toml to how the task's commands run."""

import math
import posixpath
import re
import shlex
from pathlib import Path

from eat.documents import locate
from eat.errors import BadInput
from eat.tasks.manifest import Artifact, Environment, Healthcheck, Manifest, Variables
from eat.tasks.model import Package

MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}


def read_package(manifest: Manifest, verifier_hosts: list[str], path: Path) -> Package:
    agents, verifier = manifest.environment, manifest.verifier
    verifiers = verifier.environment or agents
    artifacts = [item if isinstance(item, Artifact) else Artifact(item) for item in manifest.artifacts]
    storage = (_megabytes(each.storage_mb, each.storage, "storage", path) or 0 for each in (agents, verifiers))
    return Package(
        artifacts=[_source(item, path) for item in artifacts],
        excluded={_source(item, path): item.exclude for item in artifacts if item.exclude},
        separate=verifier.separate,
        workdir=agents.workdir or "",
        own_environment=verifier.environment is not None,
        verifier_workdir=verifiers.workdir or "",
        env=_texts(agents.env),
        verifier_env=_texts((verifiers.env if verifier.environment else {}) | verifier.env),
        solution_env={"DEBIAN_FRONTEND": "noninteractive"} | _texts(manifest.solution.env),
        agent_user=str(manifest.agent.user),
        verifier_user=str(verifier.user),
        verifier_hosts=verifier_hosts,
        agent_timeout_sec=manifest.agent.timeout_sec,
        memory_mb=_memory_mb(verifiers, path),
        agent_memory_mb=_memory_mb(agents, path),
        cpus=verifiers.cpus,
        agent_cpus=agents.cpus,
        storage_mb=max(storage) or None,
        healthcheck=_wait_until_healthy(agents.healthcheck),
    )


def _source(artifact: Artifact, path: Path) -> str:
    """Docker reads a relative path from the container's root."""
    source = artifact.source.strip()
    if ".." in source.split("/") or not source.strip("/."):
        raise BadInput(f"{locate(path, 'artifacts')}: `{source}` can't be an artifact. Give a path such as /app/src.")
    return posixpath.normpath("/" + source.lstrip("/"))


def _texts(variables: Variables) -> dict[str, str]:
    return {name: str(value) for name, value in variables.items()}


def _memory_mb(environment: Environment, path: Path) -> int | None:
    return _megabytes(environment.memory_mb, environment.memory, "memory", path)


def _megabytes(number: int | None, size: str | None, key: str, path: Path) -> int | None:
    if number or not size:
        return number
    if not (match := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?([KMG])I?B?", size.strip().upper())):
        raise BadInput(f"{locate(path, key)}: `{key}` must be a size such as 2G. Or give `{key}_mb`.")
    return math.ceil(float(match[1]) * MEGABYTES[match[2]])


def _wait_until_healthy(check: Healthcheck | None) -> str:
    """Failures in the start period don't count. bash's clock has whole seconds, so that is rounded up."""
    if check is None:
        return ""
    grace_sec = math.ceil(check.start_period_sec) + bool(check.start_period_sec)
    return (
        f"_eat_grace=$((SECONDS + {grace_sec})) _eat_failures=0\n"
        "while _eat_early=$((SECONDS < _eat_grace))\n"
        f"! timeout {check.timeout_sec:g} bash -c {shlex.quote(check.command)} </dev/null >/dev/null 2>&1; do\n"
        f"if ((_eat_early)); then sleep {check.start_interval_sec:g}; continue; fi\n"
        f'((++_eat_failures < {check.retries})) || {{ echo "eat: the task\'s healthcheck fails" >&2; exit 1; }}\n'
        f"sleep {check.interval_sec:g}\ndone\n"
    )
