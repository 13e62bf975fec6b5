"""Telling the user what a run will do."""

from collections.abc import Iterator

from eat.cli.console import say
from eat.run.equipment import Equipment
from eat.run.preflight import Plan
from eat.sandbox.bwrap import Bubblewrap
from eat.settings import Settings
from eat.tasks.files import cache_root
from eat.tasks.gym import DATASET, catalogue
from eat.tasks.model import Task
from eat.tasks.references import REFS
from eat.text import dollars, duration, number, some


def describe_plan(plan: Plan) -> list[str]:
    task, equipment, settings = plan.task, plan.equipment, plan.equipment.settings
    limits, lines = settings.limits, []
    if task:
        editable = "its artifacts" if task.awaited else some(task.config.editable) or "nothing"
        lines.append(f"Task: {task.name}, to {task.config.direction} by editing {editable}")
        lines += _origin(task, equipment)
        lines += _reach(task, settings)
    if equipment.devices:
        names = (
            device.name if device.kind == "cpu" else f"{device.name} ({device.id})" for device in equipment.devices
        )
        lines.append(f"Devices: {', '.join(names)}, in sandbox {equipment.sandbox.name}")
    if settings.team:
        lines.append(f"Team: {some((role.name for role in settings.team.roles), 12)}, in every iteration")
    elif not settings.offline:
        supervisor = f"a {settings.supervisor} supervisor on {settings.supervising_model}"
        lines.append(f"Team: up to {settings.team_size} roles, on {settings.model} by default, chosen by {supervisor}")
    ends = [
        limits.budget_usd and dollars(limits.budget_usd),
        limits.iterations and f"{limits.iterations} iteration{'s' * (limits.iterations > 1)}",
        limits.time_sec and duration(limits.time_sec),
        limits.target is not None and f"a score of {number(limits.target)}",
    ]
    lines.append(f"Limits: {', '.join(str(end) for end in ends if end) or 'none'}")
    if first := plan.first:
        score = number(first.start.score) if first.start.score is not None else "incorrect, so any valid score beats it"
        lines.append(f"Start: {score} (the eval takes {duration(first.eval_sec)})")
    return lines


def _origin(task: Task, equipment: Equipment) -> Iterator[str]:
    if entry := catalogue().get(task.gym):
        yield f"Gym: {entry.description} Published result: {entry.result}"
        yield f"Score: {entry.reward}"
        yield f"Hardware: {entry.hardware}"
    if task.awaited:
        yield f"Download: {task.gym} from the data set {DATASET}, into {cache_root()}"
    elif task.revision:
        yield f"Source: {DATASET}, at revision {task.revision}"
    recipe, sandbox = task.recipe, equipment.sandbox
    if task.awaited or recipe:
        image = f"the image {recipe.image}" if recipe and recipe.image else "its Dockerfile"
        by_script = f"its setup.sh, without privileges, in sandbox {sandbox.name}" if not recipe or recipe.setup else ""
        how = (
            image if sandbox.images or (recipe and recipe.has_image and not by_script) else by_script or "its workspace"
        )
        yield f"Environment: {'ready,' if equipment.environment else 'to be made once,'} from {how}"
    if task.references or task.awaited:
        sources = sorted(each.path or each.name for each in task.references)
        yield f"References, at {REFS}: {some(sources, 12) or 'those of its refs.txt'}"


def _reach(task: Task, settings: Settings) -> Iterator[str]:
    def named(hosts: list[str]) -> str:
        return some(("the public web" if host == "*" else host.removesuffix(":*") for host in hosts), 12) or "no host"

    jobs, hosts = task.config.jobs, task.worker_hosts(settings.allow_hosts)
    if task.config.clean_room:
        yield "Network: none, and no web tools. This is a clean room."
    elif task.awaited:
        yield "Network: as its task.toml says"
    elif hosts or (task.package.verifier_hosts and not jobs.hosts):
        yield f"Network: workers reach {named(hosts)}, and evals {named(jobs.hosts or task.package.verifier_hosts)}"
    given = {"the variables": jobs.env, "the files": jobs.files, "a way to no hosts but": jobs.hosts}
    if any(given.values()):
        yield "Jobs get " + "; ".join(f"{what} {some(names, 12)}" for what, names in given.items() if names)


def end_dry_run(lines: list[str], problems: list[str]) -> int:
    say("\n".join(lines))
    for problem in dict.fromkeys(problems):
        say(f"Unmet: {problem}", "yellow")
    say("\n".join(working_command(problems)) if problems else "Ready: leave out --dry-run to start.")
    return 0


def working_command(problems: list[str]) -> list[str]:
    """A run that needs nothing that this machine lacks, unless one was suggested already."""
    command = "eat run circle_packing --offline" + (" --sandbox host" if Bubblewrap().problem() else "")
    return [] if any(problem.endswith(command) for problem in problems) else [f"This works on this machine: {command}"]
