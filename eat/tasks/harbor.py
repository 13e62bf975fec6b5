"""A folder in Harbor's format as a task. An EAT Gym task is one, with a workspace, references and team rules."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eat.documents import convert, locate, read_instruction, read_table, read_text, tidy_keys
from eat.errors import Problems
from eat.files import walk
from eat.tasks.config import TaskConfig
from eat.tasks.dockerfile import read_dockerfile
from eat.tasks.editable import choose_root, editable_globs, protected_globs
from eat.tasks.files import links_out
from eat.tasks.gym import catalogue
from eat.tasks.manifest import Manifest, composed_offline, not_supported, unknown_keys
from eat.tasks.model import HOOKS, Recipe, Task
from eat.tasks.package import read_package
from eat.tasks.recipe import read_recipe
from eat.tasks.references import distinct, read_listed, read_pinned
from eat.tasks.scripts import unix_script

RULES_HEADING = "# The task's rules for teams"
CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+\s*", re.IGNORECASE)
"""Lines that mark a benchmark's text for the makers of training data. Harbor keeps them from agents."""
NO_WEB = re.compile(rb"^[^#\n]*\bCLAUDE_EXTRA_DISALLOWED:?=[^#\n]*Web(?:Search|Fetch)", re.MULTILINE)
"""How an env.sh keeps the original EAT's agents off the web."""


def load_harbor(folder: Path, installed: Path | None = None, settings: dict[str, Any] | None = None) -> Task:
    """`installed` is a repository that `eat tasks fetch` made of it, and `settings` what that one's task.toml adds."""
    path, workspace = folder / "task.toml", folder / "environment/workspace"
    manifest = convert(table := read_table(path), Manifest, path)
    names = (str(manifest.task.get("name")).removeprefix("eat-gym/"), folder.name)
    gym = next((name for name in names if name in catalogue()), "")
    entry = catalogue().get(gym)
    own = (entry.eat if entry else {}) | tidy_keys(tidy_keys(manifest.metadata, path).get("eat", {}), path)
    own |= settings or {}
    stated = convert(own, TaskConfig, installed / "eat/task.toml" if installed and settings else path)
    recipe = None if stated.portable else read_recipe(folder, manifest)
    unknown = {f"{locate(path, key)}: {text}": misspelt for key, text, misspelt in unknown_keys(table, manifest)}
    # A user can't mend a task of the Gym, and for Harbor such a key means nothing.
    slips = [text for text, misspelt in unknown.items() if misspelt and not gym]
    Problems([*_lacks(folder, manifest, recipe), *links_out(folder), *slips]).refuse()
    agent_hosts, verifier_hosts = _hosts(folder, manifest, stated)
    package = read_package(manifest, verifier_hosts, path)
    kept = package.kept_artifacts
    root = choose_root(kept, [package.workdir, read_dockerfile(folder / "environment/Dockerfile", {})[1]])
    editable, protected = editable_globs(kept, root), [name for name, _ in walk(folder / "tests/protected")]
    environments = [*filter(None, (manifest.verifier.environment, manifest.environment))]
    defaults = {
        "timeout_sec": manifest.verifier.timeout_sec,
        "editable": editable,
        "allowed_hosts": agent_hosts,
        "gpu_models": next((each.gpu_types for each in environments if each.gpu_types), []),
        # Then the verifier holds nothing that agents can't read and run themselves.
        "show_log": bool(protected) and all((workspace / name).exists() for name in protected),
    }
    config = convert(defaults | own, TaskConfig, path)
    config.protected += protected_globs(protected, workspace, editable)
    config.protected += [glob for globs in package.excluded.values() for glob in map(_pattern, globs)]
    refs = folder / "environment/refs.txt"
    pinned = read_pinned(read_text(refs), refs) if refs.is_file() else []
    scripts = {script.name for place in (workspace, folder) for script in place.glob("eat/*.sh")}
    return Task(
        name=gym or folder.name,
        instruction=read_instruction(installed / "eat/task.md") if installed else instruction(folder),
        config=config,
        source=str(installed or workspace),
        root=root,
        eval_script="/tests/test.sh",
        tests=str(folder / "tests"),
        solution=str(folder / "solution") if (folder / "solution/solve.sh").is_file() else None,
        env_script="eat/env.sh" if "env.sh" in scripts else None,
        hooks=[hook for hook in HOOKS if f"{hook}.sh" in scripts],
        gpus=max(each.gpus for each in (*environments, entry) if each),
        references=distinct([*pinned, *read_listed(config.references, installed or folder, names_allowed=False)]),
        forbidden=read_listed(config.forbidden, installed or folder, names_allowed=True),
        recipe=recipe,
        package=package,
        gym=gym,
        installed=installed is not None,
        remarks=[*unknown],
    )


def instruction(folder: Path) -> str:
    """With the team rules and CLAUDE.md, from either of the Gym's layouts, each once."""
    workspace, text = folder / "environment/workspace", CANARY.sub("", read_instruction(folder / "instruction.md"))
    files = [*sorted(path for path in folder.glob("eat/*") if path.suffix in (".md", ".txt", ""))]
    files += [workspace / "eat/task.md", folder / "CLAUDE.md", workspace / "CLAUDE.md"]
    rules = dict.fromkeys(read_text(path).strip() for path in files if path.is_file() and path.name[0] != ".")
    new = [rule for rule in rules if rule not in text]
    return "\n\n".join([text.rstrip(), RULES_HEADING, *new]) + "\n" if new else text


def _lacks(folder: Path, manifest: Manifest, recipe: Recipe | None) -> Iterator[str]:
    needed = ["instruction.md", *([] if recipe and recipe.has_verifier else ["tests/test.sh"])]
    needed += [] if recipe and recipe.has_image else ["environment/workspace"]
    yield from (f"{folder / name} is missing." for name in needed if not (folder / name).exists())
    unsupported = [f"{folder / 'task.toml'}: {name}" for name in manifest.unsupported()]
    yield from map(not_supported, (*unsupported, *folder.glob("trajectory.json")))


def _pattern(exclude: str) -> str:
    """tar matches a pattern at any depth, also one with a slash."""
    return "**/" + exclude.strip().removeprefix("./").strip("/")


def _hosts(folder: Path, manifest: Manifest, stated: TaskConfig) -> tuple[list[str], list[str]]:
    """What the agent and the verifier may reach."""
    environment, verifier = manifest.environment, manifest.verifier
    offline = not stated.portable and composed_offline(folder / "environment")
    tests_offline = not stated.portable and verifier.separate and composed_offline(folder / "tests")
    if stated.clean_room:
        return [], []
    usual = [] if offline else environment.baseline()
    verifiers = verifier.hosts(verifier.environment.baseline() if verifier.environment else usual)
    scripts = (path for path in (folder / "environment/workspace/eat/env.sh", folder / "eat/env.sh") if path.is_file())
    denied = environment.network_mode is None and any(NO_WEB.search(unix_script(p.read_bytes())) for p in scripts)
    agents = manifest.agent.hosts([host for host in usual if not (denied and host == "*")])
    return agents, [] if stated.portable or tests_offline else verifiers
