"""`eat doctor`."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

from eat.claude.program import bundled_program
from eat.cli.console import print_json, say
from eat.cli.plan import working_command
from eat.devices.discover import cpu_devices, visible_gpus
from eat.devices.profilers import try_kernels, try_profilers
from eat.devices.vendors import ToolFailed
from eat.errors import BadInput
from eat.gateway.payment import GUARANTEES, NO_KEY, find_payment
from eat.journal.folder import traces_root
from eat.paths import BUNDLED_TASKS
from eat.sandbox.bwrap import Bubblewrap
from eat.tasks.find import bundled_names, find_task, missing_modules

STYLES = {"ok": "green", "note": "yellow", "fail": "red"}
ENOUGH_DISK_BYTES = 1 << 30
KERNELS_NEED = "(A kernel task needs torch's build for this GPU and its driver, a C compiler and Python's headers.)"


class Finding(NamedTuple):
    check: str
    level: str
    """`fail` if no run can work, and `note` if only some can't."""
    text: str


def doctor(as_json: bool) -> int:
    findings = list(_examine())
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for check, level, text in findings:
            say(f"{level:4}  {check}: {text}", STYLES[level])
        say("\n".join(working_command([])))
    return int(any(finding.level == "fail" for finding in findings))


def _examine() -> Iterator[Finding]:
    git, sandbox = shutil.which("git"), Bubblewrap()
    yield Finding("git", "ok" if git else "fail", git or "not installed. Install it: sudo apt-get install -y git")
    blocked = sandbox.problem()
    yield Finding("sandbox", "fail" if blocked else "ok", blocked or f"bubblewrap works ({sandbox.program})")
    place = next(path for path in (traces_root(), *traces_root().parents) if path.exists())
    free = shutil.disk_usage(place).free
    if os.access(place, os.W_OK):
        yield Finding(
            "traces", "ok" if free > ENOUGH_DISK_BYTES else "note", f"{traces_root()}, {free / 1e9:.1f} GB free"
        )
    else:
        yield Finding("traces", "fail", f"{place} can't be written. Work in another folder, or set EAT_TRACES.")
    try:
        bundled_program()
        payment = find_payment(os.environ)
        yield (
            Finding("model", "ok", f"{payment.kind}. {GUARANTEES[payment.kind]}")
            if payment
            else Finding("model", "note", NO_KEY)
        )
    except BadInput as error:
        yield Finding("model", "note", str(error))
    gpus = []
    try:
        gpus = visible_gpus(os.environ)
        listed = "; ".join(f"{index}: {gpu.name} ({gpu.id})" for index, gpu in enumerate(gpus))
        yield Finding(
            "gpus", "ok" if gpus else "note", listed or f"none. Evals will share {len(cpu_devices())} CPU cores."
        )
    except ToolFailed as error:
        yield Finding("gpus", "note", str(error))
    if gpus and not blocked:
        for name, problem in asyncio.run(try_profilers(sandbox, gpus[:1], os.environ)).items():
            yield Finding(name, "note" if problem else "ok", problem or "works in the sandbox, and workers are told so")
        if find_spec("torch"):
            problem = asyncio.run(try_kernels(sandbox, gpus[:1], os.environ))
            works = "it and Triton can use GPU 0 in the sandbox"
            yield Finding("torch", "note" if problem else "ok", f"{problem} {KERNELS_NEED}" if problem else works)
    for name in bundled_names():
        missing = missing_modules(find_task(str(BUNDLED_TASKS / name)), gpu=bool(gpus))
        yield Finding(name, "note" if missing else "ok", missing.removeprefix(f"{name} ") if missing else "ready")
