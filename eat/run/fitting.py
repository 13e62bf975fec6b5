"""Whether a task fits this machine: its GPUs, its sandbox, and what it allows the user to open."""

import os
from collections.abc import Sequence

from eat.devices.discover import visible_gpus
from eat.devices.model import Device
from eat.devices.vendors import ToolFailed
from eat.sandbox.backends import SANDBOXES
from eat.sandbox.base import Sandbox
from eat.settings import Settings
from eat.tasks.editable import outside
from eat.tasks.gym import catalogue
from eat.tasks.model import Task
from eat.text import some

AUTO = "auto"


def choose_sandbox(settings: Settings, task: Task | None, devices: Sequence[Device]) -> tuple[Sandbox, list[str]]:
    """Left to choose, Docker for a task with an image if it is usable, and else bubblewrap. With its problems."""
    recipe = task.recipe if task else None
    has_image = bool(task and task.awaited) or bool(recipe and recipe.has_image)
    gpu_kind = devices[0].kind if has_image and devices and not devices[0].host else ""
    name, no_docker = settings.sandbox, ""
    if name == AUTO and has_image:
        docker = SANDBOXES["docker"]()
        if not (no_docker := docker.problem(gpu_kind) or ""):
            return docker, []
    sandbox = SANDBOXES["bwrap" if name == AUTO else name]()
    problems = list(filter(None, [sandbox.problem(gpu_kind)]))
    if task and recipe and not (has_image and sandbox.images):
        if not recipe.setup and (recipe.has_image or recipe.has_verifier):
            what = f"the image {recipe.image}" if recipe.image else "its Dockerfile"
            fix = no_docker or ("Give it environment/Dockerfile." if sandbox.images else "Use --sandbox docker.")
            problems = [f"{task.name} runs only in {what}, which needs Docker. {fix}"]
        elif recipe.setup and sandbox.images:
            problems = [
                f"{task.name} has no Dockerfile, and its setup.sh doesn't run under Docker. Use --sandbox bwrap."
            ]
    return sandbox, problems


def devices_for_set_up() -> list[Device]:
    """Set-up uses none, but a later run's choice of sandbox depends on their vendor."""
    try:
        return visible_gpus(os.environ)
    except ToolFailed:
        return []


def hardware_problem(task: Task, devices: Sequence[Device], gpus_option: str | None) -> str | None:
    """`devices` are none if --gpus named none that exist."""
    gpus, models = [device for device in devices if device.kind != "cpu"], task.config.gpu_models
    unfit = sorted({gpu.name for gpu in gpus if models and not _is_one_of(gpu, models)})
    if not unfit and len(gpus) >= task.gpus:
        return None
    entry = catalogue().get(task.gym)
    if not (devices or entry):
        return None
    wanted = entry.hardware if entry else " or ".join(models) or "of any model"
    found = (
        f"--gpus names {some(unfit)}" if unfit else f"--gpus names {len(gpus)}" if gpus_option else "no --gpus is given"
    )
    text = f"{task.name} needs {task.gpus or 'its'} GPU{'s' * (task.gpus != 1)} for each eval ({wanted}), and {found}."
    if gpus_option and not devices:
        text = f"{task.name} needs {wanted}."
    if entry is None:
        return f"{text} Name them with --gpus."
    return f"{text} {portable_hint(task, gpus_option if gpus else None)}"


def portable_hint(task: Task, gpus_option: str | None = None) -> str:
    options = f" --gpus {','.join(gpus_option.split())}" if gpus_option else ""
    name = catalogue()[task.gym].portable
    return f"Our task for the same problem runs on any machine: eat run {name}{options} --budget 20"


def clean_room_problems(task: Task, settings: Settings) -> list[str]:
    given = {"--allow-host": settings.allow_hosts, "--mount": settings.mounts} if task.config.clean_room else {}
    return [
        f"{option}: {task.name} is a clean room, which has no network and shows only its `references`. Leave it out."
        for option, values in given.items()
        if values
    ]


def state_problem(task: Task) -> str:
    """Why `eat run` can't take a `stateful` task."""
    stray = outside(task.package.kept_artifacts, task.root)
    why = f"its artifacts {some(stray)} lie outside {task.root}" if stray else "it declares no `artifacts`"
    return (
        f"The result of {task.name} is its container's state ({why}), and a run improves files. Such a task is for "
        f"`eat benchmark`. If some files under {task.root} are all that counts, name them with --edit."
    )


def _is_one_of(gpu: Device, models: Sequence[str]) -> bool:
    """A GPU whose driver won't name it gets the benefit of the doubt from its own vendor's tasks."""
    name = gpu.name.lower()
    if name.startswith("amd gpu") and "gfx" not in name:
        return any(model.lower().startswith(("mi", "gfx", "amd")) for model in models)
    return any(model.strip().lower() in name for model in models)
