"""Sorting a task's folder into what is snapshotted, what is hidden, what is mounted and what is left behind."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from eat.errors import BadInput
from eat.files import COMPILED, walk
from eat.paths import DATASET, REPORT
from eat.tasks.model import Carried, Task, anchored, is_secret, matcher
from eat.workspace.git import GitError, names, user_git
from eat.workspace.repository import CACHES, Repository
from eat.workspace.sources import COMPILED_FROM, GENERATED_FROM, HEADERS

REWARD_FILES = ("reward.json", "reward.txt")
MAX_CARRIED, CROWDED = 1000, 50
# Installing a package from git writes these, and importing it fails without them.
VERSION_FILES = ("_version.py", "version.py", "__version__.py")


@dataclass
class Survey:
    files: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    carried: Carried = field(default_factory=Carried)


def survey(task: Task, traces: Path, forced: Sequence[str] = ()) -> Survey:
    """`forced` are ignored paths that the user asked to have mounted."""
    source = Path(task.source)
    tracked, untracked, ignored = _list(source, use_own_git=not task.packaged)
    # These hold earlier runs' transcripts and solutions.
    untracked, ignored = (
        [p for p in paths if p.split("/")[0] not in (REPORT, DATASET)] for paths in (untracked, ignored)
    )
    # An environment that nobody told git to ignore is still no part of the program.
    marks = ("/pyvenv.cfg", "/conda-meta/history")
    environments = tuple({p.removesuffix(mark) + "/" for p in untracked for mark in marks if p.endswith(mark)})
    ignored = [*environments, *(path for path in ignored if not path.startswith(environments))]
    own = f"{traces.relative_to(source)}/" if traces.is_relative_to(source) else "/"
    scratch = matcher(anchored(task.config.scratch))
    found = Survey(carried=Carried(mounted=list(forced)))
    loose = [p for p in untracked if not (p.startswith((*environments, own)) or scratch.match_file(p) or _is_cache(p))]
    built = {path for path in loose if _is_built(source / path)}
    for path in [*tracked, *loose]:
        if is_secret(path) or path in forced:
            continue
        (found.hidden if task.is_hidden(path) else found.carried.left if path in built else found.files).append(path)
    for entry in ignored:
        path = entry.rstrip("/")
        if not (entry.startswith(own) or scratch.match_file(entry) or _is_cache(path) or path in forced):
            _sort_ignored(task, entry, found)
    _leave_products(task, found, forced)
    _mount_crowded_folders(task, found)
    for path in found.carried.mounted:
        _cover_inside(task, path, found.carried)
    if len(found.carried.mounted) + len(found.carried.judge_only) > MAX_CARRIED:
        raise BadInput(
            f"{source} has more than {MAX_CARRIED} separate ignored files and folders, and each must be mounted. "
            "Ignore their whole folder, or list it under `scratch` in eat/task.toml."
        )
    return found


def _sort_ignored(task: Task, entry: str, found: Survey) -> None:
    path = entry.rstrip("/")
    full = Path(task.source, path)
    is_folder = full.is_dir()
    if task.is_hidden(entry):
        found.carried.judge_only.append(path)
    elif is_folder and is_environment(full):
        found.carried.mounted.append(path)
    elif path.split("/")[0] == "eat" and not is_secret(path):
        # A user may keep the task's own files out of their history.
        inner = [name for name, _ in walk(Path(task.source), path)] if is_folder else [path]
        for name in inner:
            if not (is_secret(name) or _is_cache(name) or name.startswith("eat/log/")):
                (found.hidden if task.is_hidden(name) else found.files).append(name)
    elif is_secret(path) or (_is_run(full) if is_folder else not full.exists()):
        pass
    elif (task.is_editable(entry) and full.name not in VERSION_FILES) or _is_built(full):
        found.carried.left.append(path)
    else:
        found.carried.mounted.append(path)


def _leave_products(task: Task, found: Survey, forced: Sequence[str]) -> None:
    """What was made of editable sources is told by its name: fast.c beside fast.pyx, or a folder with main.o in it."""
    source, carried = Path(task.source), found.carried
    sources = [path for path in found.files if path.endswith(COMPILED_FROM + GENERATED_FROM) and task.is_editable(path)]
    stems = {os.path.splitext(path)[0] for path in sources if path.endswith(GENERATED_FROM)}
    ours = set(map(_stem, sources))

    def is_product(path: str) -> bool:
        if not (source / path).is_dir():
            return path.endswith(COMPILED_FROM + HEADERS) and os.path.splitext(path)[0] in stems
        names = [] if is_environment(source / path) else [name for name, _ in walk(source, path)]
        objects = {_stem(name) for name in names if name.endswith(".o")}
        # A library that was built in its own folder has its objects' sources there, and objects of other names.
        theirs = {_stem(name) for name in names if name.endswith(COMPILED_FROM)}
        return bool(objects & ours - theirs) and 2 * len(objects & theirs) <= len(objects)

    products = [path for path in carried.mounted if sources and path not in forced and is_product(path)]
    carried.mounted = [path for path in carried.mounted if path not in products]
    carried.left += products


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _mount_crowded_folders(task: Task, found: Survey) -> None:
    """One tracked README makes git list a folder of data file by file, and each would be a mount of its own."""
    carried = found.carried
    counts = Counter(path[: slash.start()] for path in carried.mounted for slash in re.finditer("/", path))
    special = [*filter(task.is_editable, found.files), *found.hidden, *carried.left, *carried.judge_only, "eat/"]
    special += task.config.scratch
    for folder in sorted((folder for folder in counts if counts[folder] > CROWDED), key=len, reverse=True):
        inside = folder + "/"
        others = [path for path in carried.mounted if not path.startswith(inside)]
        if len(carried.mounted) - len(others) > CROWDED and not any(path.startswith(inside) for path in special):
            carried.mounted = [*others, folder]
            found.files = [path for path in found.files if not path.startswith(inside)]


def _cover_inside(task: Task, path: str, carried: Carried) -> None:
    full = Path(task.source, path)
    if is_environment(full) and not any(glob.lstrip("/").startswith(path + "/") for glob in task.config.hidden):
        return
    for folder, folders, files in os.walk(full):
        prefix = os.path.relpath(folder, task.source)
        for name in [*folders, *files]:
            inner, is_folder = f"{prefix}/{name}", name in folders
            secret = name == ".git" or is_secret(name) or (is_folder and _is_run(Path(folder, name)))
            hidden = task.is_hidden(inner + "/" * is_folder)
            if (secret or hidden) and not os.path.islink(os.path.join(folder, name)):
                (carried.covered if secret else carried.covered_hidden).append(inner)
                if is_folder:
                    folders.remove(name)


def _list(folder: Path, *, use_own_git: bool) -> tuple[list[str], list[str], list[str]]:
    """Tracked, untracked and ignored paths, submodules included. An ignored folder is one entry, ending in `/`."""
    with tempfile.TemporaryDirectory() as empty:
        usable = use_own_git and _is_in_repository(folder)
        blank = Repository.create(Path(empty))

        def listed(*options: str) -> list[str]:
            arguments = ("ls-files", "-z", "--exclude-standard", *options)
            return names(user_git(folder, *arguments) if usable else blank.git(*arguments, tree=folder))

        ignored: list[str] = []
        lists = (list(dict.fromkeys(listed("--cached"))), listed("--others"), ignored)
        for path in sorted(listed("--others", "--ignored", "--directory")):
            if not (ignored and ignored[-1].endswith("/") and path.startswith(ignored[-1])):
                ignored.append(path)
    for paths in lists[:2]:
        for nested in [path for path in paths if os.path.isdir(p := f"{folder}/{path}") and not os.path.islink(p)]:
            paths.remove(nested)
            if (folder / nested / ".git").exists():
                for outer, inner in zip(lists, _list(folder / nested, use_own_git=True), strict=True):
                    outer.extend(f"{nested.rstrip('/')}/{path}" for path in inner)
    return lists


def _is_in_repository(folder: Path) -> bool:
    """Whether the folder is a git repository, or a part of one that git doesn't ignore."""
    if (folder / ".git").exists():
        return True
    try:
        return bool(user_git(folder, "ls-files", "--cached", "--others", "--exclude-standard", "--directory"))
    except GitError:
        return False


def is_environment(path: Path) -> bool:
    marked = (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()
    return marked or path.name == "node_modules" or path.suffix == ".egg-info"


def _is_run(path: Path) -> bool:
    return (path / "repo.git").exists() or any(path.glob("*/repo.git/HEAD"))


def _is_cache(path: str) -> bool:
    return path.endswith(".pyc") or any(part in CACHES for part in path.split("/"))


def _is_built(path: Path) -> bool:
    """Whether the file is an earlier build's or eval's result, which could stand in for the candidate's own."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return path.name in REWARD_FILES or file.read(8).startswith(COMPILED)
