"""Building an image with BuildKit. Only the `docker` program speaks its protocol, and the SDK doesn't."""

import asyncio
import os
import re
import shutil
import signal
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from eat.redact import Redactor
from eat.sandbox.output import Log, copy_lines

# The classic builder refuses some of these, and silently misreads a here-document.
HERE_DOCUMENT = r"(?:RUN|COPY|ADD)\s(?:[^\n'\"#(]*\s)?<<-?['\"]?[A-Za-z_]"
NEWER = rf"(?:COPY|ADD)(?:\s+--\S+)*\s+--(?:link|parents|exclude|checksum)|{HERE_DOCUMENT}"
OLDER = r"RUN\s+--\w+|(?:COPY|ADD)(?:\s+--\S+)*\s+--chmod"
# What BuildKit says before Docker 23, unless a `# syntax` line fetches a newer parser.
TOO_OLD = re.compile(r"dockerfile parse error.*unknown (?:flag|instruction)", re.IGNORECASE)


async def is_installed() -> bool:
    """From version 23 on, `docker` needs the plugin buildx for it."""
    with Log(None, Redactor()) as log:
        return bool(shutil.which("docker")) and await _docker(["build", "--help"], log) and "--progress" in log.recent


async def build(folder: Path, tag: str, passed: Iterable[str], log: Log) -> bool:
    """`passed` are variables. They go by name, since a proxy's address can hold a password."""
    options = ["--progress=plain", "--network=host", f"--tag={tag}", *(f"--build-arg={name}" for name in passed)]
    built = await _docker(["build", *options, str(folder)], log)
    if not built and TOO_OLD.search(log.recent) and (line := _first_use(folder, NEWER)):
        advice = "Upgrade Docker, or begin the Dockerfile with: # syntax=docker/dockerfile:1"
        log.write(f"eat: `{line}` needs Docker 23 or newer. {advice}\n".encode())
    return built


def can_do_without(folder: Path, log: Log) -> bool:
    if line := _first_use(folder, f"{OLDER}|{NEWER}"):
        advice = (
            "Install the `docker` program and its plugin buildx (the package docker-buildx or docker-buildx-plugin)"
        )
        log.write(f"eat: `{line}` needs BuildKit, which this Docker lacks. {advice}.\n".encode())
    return not line


def _first_use(folder: Path, features: str) -> str | None:
    text = re.sub(r"\\[ \t]*\n", " ", (folder / "Dockerfile").read_text("utf-8-sig", errors="replace"))
    match = re.search(rf"^[ \t]*((?:{features}).*)", text, re.IGNORECASE | re.MULTILINE)
    return match[1][:80].strip() if match else None


async def _docker(arguments: list[str], log: Log) -> bool:
    # A builder that the user has selected may keep its images out of the engine.
    env = {**os.environ, "DOCKER_BUILDKIT": "1", "BUILDX_BUILDER": ""}
    process = await asyncio.create_subprocess_exec(
        "docker", *arguments, env=env, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
    )
    try:
        await copy_lines(process.stdout, log.write)
        return await process.wait() == 0
    finally:
        with suppress(ProcessLookupError):
            process.send_signal(signal.SIGTERM)
