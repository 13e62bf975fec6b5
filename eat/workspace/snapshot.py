"""The start of a run: a parentless commit of the user's tree, and the judge's copy of what is hidden."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eat.errors import BadInput
from eat.files import SYMLINK, File, read_inside
from eat.redact import Redactor
from eat.tasks.model import Snapshot, Task, anchored, matcher
from eat.tasks.scripts import unix_script
from eat.text import some
from eat.workspace.git import GitError, user_git
from eat.workspace.repository import Repository
from eat.workspace.stamps import SIZE, stamp
from eat.workspace.survey import Survey

MAX_BYTES = 2 << 30


def glob_problems(task: Task, found: Survey) -> list[str]:
    """Editable or hidden paths that are missing or match nothing, each with a way to put it right."""
    code = [path for path in found.files if not path.startswith(("eat/", "."))]
    folders = sorted({path.split("/")[0] + "/**" for path in code if "/" in path}, key=lambda glob: glob != "src/**")
    example = next(iter([*folders, *code]), "src/**")
    fix = f"Name the files that agents may change, such as: --edit '{example}'"
    problems = [] if task.config.editable else [f"No editable paths. {fix} (or `editable` in eat/task.toml)."]
    # A packaged task also names what agents may create. In a user's own settings that is more likely a slip.
    for glob in () if task.packaged and any(map(task.is_editable, found.files)) else task.config.editable:
        matches = list(matcher(anchored([glob])).match_files(found.files))
        if not any(map(task.is_editable, matches)):
            why = "only files that are never editable" if matches else "no file that git tracks or could track"
            problems.append(f"The editable path `{glob}` matches {why}. {fix}")
    carried = found.carried
    hidden = [*found.hidden, *(path + end for path in carried.judge_only + carried.covered_hidden for end in ("", "/"))]
    for glob in task.config.hidden:
        if not any(matcher([glob]).match_files(hidden)) and not any(glob.startswith(p + "/") for p in hidden):
            problems.append(
                f"The hidden path `{glob}` matches nothing, so it would hide nothing. Correct or remove it."
            )
    return problems


def take_snapshot(task: Task, found: Survey, repository: Path, judge: Path, redact: Redactor) -> Snapshot:
    source = Path(task.source)
    sizes = {path: marks[SIZE] for path, marks in stamp(source, found.files).items() if marks}
    if sum(sizes.values()) > MAX_BYTES:
        largest = some(sorted(sizes, key=sizes.__getitem__, reverse=True)[:3])
        raise BadInput(
            f"{source} holds more than {MAX_BYTES >> 30} GiB that git doesn't ignore; the largest files are {largest}. "
            "Add data to .gitignore, and it is mounted and not copied."
        )
    store = Repository.create(repository, [*found.carried.mounted, *found.carried.judge_only, *task.config.scratch])
    commit = store.commit(_contents(source, list(sizes), redact), f"Start of {task.name}")
    for branch in ("start", "champion"):
        store.point(branch, commit.id)
    for path in found.hidden:
        if (source / path).exists():
            (judge / "hidden" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / path, judge / "hidden" / path, follow_symlinks=False)
    origin = None
    if task.tests:
        shutil.copytree(task.tests, judge / "tests", ignore=shutil.ignore_patterns("__pycache__"))
    else:
        with suppress(GitError):
            origin = user_git(source, "rev-parse", "--verify", "HEAD").decode().strip()
    pack = next(repository.glob("objects/pack/*.pack")).stem
    return Snapshot(commit.id, commit.tree, pack, found.carried, origin)


def _contents(source: Path, paths: list[str], redact: Redactor) -> Iterator[tuple[str, File]]:
    for path in paths:
        try:
            file = read_inside(source, path, MAX_BYTES)
        except PermissionError:
            raise BadInput(f"{source / path} can't be read. Make it readable, or add it to .gitignore.") from None
        if file is None:
            continue
        is_script = path.startswith("eat/") and path.endswith(".sh") and file.mode != SYMLINK
        yield path, File(file.mode, redact(unix_script(file.data) if is_script else file.data))
