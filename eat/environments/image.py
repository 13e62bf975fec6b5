"""Making an environment from the task's Dockerfile or image."""

import json
import os
import shutil
from pathlib import Path

from eat.environments.built import lend, sort_workspace
from eat.environments.cache import SetUpFailed
from eat.environments.copies import copy_environment, copy_workspace
from eat.files import scratch_folder
from eat.redact import Redactor
from eat.sandbox.base import Images, Sandbox, Spec
from eat.sandbox.environment import Environment
from eat.sandbox.mounts import Mount
from eat.sandbox.output import Log, execute
from eat.sandbox.runtime import runtime_mounts
from eat.tasks.model import Recipe, Task
from eat.tasks.references import REFS
from eat.threads import to_end
from eat.workspace.surroundings import package_patterns

REPOSITORY = "eat-environment"
LIST = """shopt -s nullglob dotglob
show() { for path; do [ -d "$path" ] && echo "/:$path" || echo "/dev/null:$path"; done; }
show "$0"/*
[ $# = 0 ] || find / -xdev -maxdepth 8 -type d -name '*-packages' -prune 2>/dev/null | while read -r folder; do
    for pattern; do for path in "$folder"/$pattern; do [ ! -e "$path" ] || show "$path"; done; done
done"""


async def from_image(task: Task, package: Path, folder: Path, images: Images, log: Log) -> Environment:
    recipe, tag = task.recipe, f"{REPOSITORY}:{folder.name[-24:]}"
    assert recipe is not None
    environment = await _make_agents(recipe, package, tag, images, log)
    if recipe.has_verifier:
        environment.verifier = await _make(recipe.verifier_image, package / "tests", f"{tag}-verifier", images, log)
    if task.packaged and not task.stateful:
        (start := folder / "app").mkdir(exist_ok=True)
        await images.extract(tag, task.root, start)
        await to_end(copy_workspace, package, start)
        await to_end(sort_workspace, environment, start, task)
        # A worker shares a /tmp with its jobs, which would cover the image's.
        (tmp := folder / "tmp").mkdir()
        await images.extract(tag, "/tmp", tmp)
        left = [Mount(str(path), f"/tmp/{path.name}") for path in sorted(tmp.iterdir())]
        await to_end(lend, environment, left)
    return environment


def has_images(environment: Environment, images: Images | None) -> bool:
    """They can have been pruned; and machines that share a cache each have their own engine."""
    wanted = [each.image for each in (environment, environment.verifier) if each and each.image]
    return all(images and images.describe(name) for name in wanted)


async def restore_images(task: Task, package: Path, environment: Environment, images: Images, log: Log) -> None:
    assert task.recipe is not None
    await _make_agents(task.recipe, package, environment.image, images, log)
    if environment.verifier:
        await _make(task.recipe.verifier_image, package / "tests", environment.verifier.image, images, log)


async def look_inside(task: Task, environment: Environment, sandbox: Sandbox) -> list[Mount]:
    """A cover for each entry of the image's /refs, and for each forbidden package that it holds."""
    lines = bytearray()
    spec = Spec("/", runtime_mounts(), environment.env, Path(os.devnull), 1 << 30, image=environment.image)
    with Log(None, Redactor()) as log:
        argv = ["bash", "-c", LIST, REFS, *package_patterns(task)]
        if (await execute(sandbox, spec, argv, log, on_stdout=lines.extend)).status:
            raise SetUpFailed(f"The image must have bash, and it said: {log.recent.strip()}")
    return [
        Mount(source, path, "hide")
        for source, _, path in (line.partition(":") for line in os.fsdecode(bytes(lines)).splitlines())
    ]


async def _make_agents(recipe: Recipe, package: Path, tag: str, images: Images, log: Log) -> Environment:
    with scratch_folder() as scratch:
        if recipe.setup:
            await to_end(copy_environment, package, scratch / "environment")
        context = (scratch if recipe.setup else package) / "environment"
        return await _make(recipe.image, context, tag, images, log, recipe.upload_to)


async def _make(
    name: str, context: Path, tag: str, images: Images, log: Log, upload_to: str | None = None
) -> Environment:
    pulled = tag if upload_to is None else f"{tag}-base"
    if not await (images.pull(name, pulled, log) if name else images.build(context, tag, log)):
        raise SetUpFailed(f"Pulling {name} failed" if name else f"Building {context.name}/Dockerfile failed")
    if upload_to is not None:
        with scratch_folder() as scratch:
            await to_end(shutil.copytree, context, scratch / "files", symlinks=True)
            (scratch / "Dockerfile").write_text(f"FROM {pulled}\nCOPY {json.dumps(['files', upload_to or '.'])}\n")
            if not await images.build(scratch, tag, log):
                raise SetUpFailed(f"Copying {context.name}/ into {name} failed")
    image = images.describe(tag)
    assert image is not None
    env = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", **image.env}
    return Environment(image=tag, user=image.user, workdir=image.workdir, entrypoint=image.entrypoint, env=env)
