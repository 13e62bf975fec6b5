"""A task of a step environment in gym-anything's layout: ENV/env.json and ENV/tasks/ID/task.json."""

import re
import shutil
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from eat.documents import convert, read_table
from eat.errors import BadInput
from eat.paths import PACKAGE
from eat.tasks.config import Seconds, TaskConfig
from eat.tasks.model import Package, Recipe, Task
from eat.tasks.screen import Screen, Share
from eat.text import did_you_mean

VERDICT, SOLUTION = "verdict.json", "solution"
SHELL = PACKAGE / "steps/package"
"""The packaged task that every step task is to the judge."""
PROGRAMS = {"Xvfb": "xvfb", "xdotool": "xdotool"}
"""Each with its Debian package."""
OWN_MACHINE = re.compile(r"systemd|gnome|windows|android|macos|qemu|avd|avf|modal|use_computer", re.I)
Pixels = Annotated[int, Meta(ge=64, le=7680)]


class _Mount(Struct):
    source: str
    target: Annotated[str, Meta(pattern="^/[^/]")]
    mode: Literal["ro", "rw"] = "ro"


class _Observation(Struct):
    resolution: tuple[Pixels, Pixels] | None = None


class _Environment(Struct):
    base: str | None = None
    image: str | None = None
    dockerfile: str | None = None
    runner: str | None = None
    os_type: str | None = None
    security: dict[str, Any] = {}
    mounts: list[_Mount] = []
    observation: list[_Observation] = []
    hooks: dict[str, Any] = {}
    programs: dict[str, str] = {}
    settle_sec: Annotated[float, Meta(ge=0, le=60)] = 2


class _Init(Struct):
    timeout_sec: Seconds | None = None
    max_steps: Annotated[int, Meta(ge=1)] | None = None
    reward_type: Literal["sparse", "partial", "rubric", "continuous", "dense"] = "sparse"


class _Hooks(Struct):
    pre_task: str | None = None
    post_task: str | None = None
    pre_task_timeout: Seconds = 600


class _Success(Struct):
    mode: str = "program"
    spec: dict[str, Any] | str = {}


class _Task(Struct):
    description: Annotated[str, Meta(pattern=r"\S")]
    success: _Success
    init: _Init = field(default_factory=_Init)
    hooks: _Hooks = field(default_factory=_Hooks)


def load_step_task(folder: Path, task_id: str) -> Task:
    folder = folder.resolve()
    environment = convert(read_table(folder / "env.json"), _Environment, folder / "env.json")
    _require_fit(environment, folder)
    known = sorted(path.parent.name for path in folder.glob("tasks/*/task.json"))
    if task_id not in known:
        raise BadInput(f"{folder.name} has no task `{task_id}`. {did_you_mean(task_id, known)}")
    path = folder / "tasks" / task_id / "task.json"
    table = read_table(path)
    given = convert(table, _Task, path)
    hooks = {name: environment.hooks.get(name) for name in ("pre_start", "post_start", "reset", "launch")}
    hooks |= {"pre_task": given.hooks.pre_task, "post_task": given.hooks.post_task}
    screen = Screen(
        folder=str(folder),
        task_id=task_id,
        resolution=next((seen.resolution for seen in environment.observation if seen.resolution), Screen().resolution),
        shares=[Share(str(_source(mount, folder)), mount.target, mount.mode == "rw") for mount in environment.mounts],
        hooks={name: str(command).strip() for name, command in hooks.items() if command},
        hook_timeout_sec=given.hooks.pre_task_timeout,
        settle_sec=environment.settle_sec,
        verifier=_verifier(given.success, path),
        info={**table, "task_id": task_id},
        reward_type=given.init.reward_type,
        max_steps=given.init.max_steps,
        timeout_sec=given.init.timeout_sec,
    )
    limit_sec = screen.timeout_sec and screen.timeout_sec + screen.hook_timeout_sec
    return Task(
        name=task_id,
        instruction=given.description.strip(),
        config=TaskConfig(editable=[VERDICT], portable=True),
        source=str(SHELL / "environment/workspace"),
        root="/app",
        eval_script="/tests/test.sh",
        tests=str(SHELL / "tests"),
        recipe=Recipe(str(SHELL), image=environment.image) if environment.image else None,
        solution=next((str(script.parent) for script in path.parent.glob(f"{SOLUTION}/solve.sh")), None),
        package=Package(agent_timeout_sec=limit_sec),
        screen=screen,
    )


def secret_paths(screen: Screen) -> list[Path]:
    """What the screen must not show, since an application can open files: every task's answers."""
    folder = Path(screen.folder)
    own = folder / "tasks" / screen.task_id
    names = ("task.json", "README.md", SOLUTION, "__pycache__", screen.verifier.partition("::")[0])
    others = [path.parent for path in folder.glob("tasks/*/task.json") if path.parent != own]
    return [*(own / name for name in names), *others]


def _require_fit(environment: _Environment, folder: Path) -> None:
    asked = {"base": environment.base, "runner": environment.runner, "os_type": environment.os_type}
    reasons = [f"its {key} is `{value}`" for key, value in asked.items() if OWN_MACHINE.search(value or "")]
    reasons += [f"it sets security.{key}" for key in ("use_systemd", "privileged") if environment.security.get(key)]
    if reasons:
        raise BadInput(
            f"{folder.name} needs a virtual machine: {' and '.join(reasons)}. EAT runs a Linux application on Xvfb in "
            "a sandbox, which has no kernel or init system of its own. Run this environment with gym-anything."
        )
    if environment.image:
        return
    if environment.dockerfile:
        raise BadInput(f"{folder.name} has a `dockerfile`. Build it, and give its name as `image` in env.json.")
    missing = {name: package for name, package in (PROGRAMS | environment.programs).items() if not shutil.which(name)}
    if missing:
        raise BadInput(
            f"{folder.name} needs {', '.join(missing)}. On Debian or Ubuntu: "
            f"sudo apt-get install -y --no-install-recommends {' '.join(dict.fromkeys(missing.values()))}"
        )


def _source(mount: _Mount, folder: Path) -> Path:
    """gym-anything writes it from the root of its own repository."""
    within = mount.source.strip().replace("\\", "/")
    if not (folder / within).exists():
        within = f"/{within}/".rpartition(f"/{folder.name}/")[2]
    if not ((path := (folder / within).resolve()).is_relative_to(folder) and path.is_dir()):
        raise BadInput(f"{folder / 'env.json'}: the mount `{mount.source}` is no folder inside {folder}. Put it there.")
    return path


def _verifier(success: _Success, path: Path) -> str:
    if success.mode != "program":
        raise BadInput(f'{path}: EAT runs only programmatic verifiers, not `{success.mode}`. Use "mode": "program".')
    named = str(success.spec.get("program", "") if isinstance(success.spec, dict) else success.spec).strip()
    if not re.fullmatch(r"[\w.-]+\.py::\w+", named) or not path.with_name(named.partition("::")[0]).is_file():
        raise BadInput(f"{path}: success.spec.program must be FILE.py::FUNCTION, with the file beside it: `{named}`.")
    return named
