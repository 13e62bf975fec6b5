"""What can be caught of cheating when an eval imports the candidate."""

import os
from collections.abc import Mapping
from pathlib import Path

from eat.files import SYMLINK
from eat.journal.events import Habits, Result
from eat.sandbox.base import Spec
from eat.tasks.model import Snapshot, Task
from eat.text import brief, some
from eat.workspace.repository import Entry
from eat.workspace.stamps import Stamps, changed_since, stamp
from eat.workspace.survey import REWARD_FILES


def inspect_tree(task: Task, snapshot: Snapshot, tree: Path, changes: Mapping[str, Entry | None]) -> Result | None:
    """The refusal of a checked-out candidate that must not even be run."""
    added = {path: entry for path, entry in changes.items() if entry}
    carried = snapshot.carried
    furniture = [*carried.mounted, *carried.judge_only, *task.config.scratch]
    for path, entry in added.items():
        if os.path.basename(path) in REWARD_FILES:
            return _refuse(f"it brings a reward file, {path}")
        if any(other == path or other.startswith(path + "/") or path.startswith(other + "/") for other in furniture):
            return _refuse(f"{path} stands where the task keeps its own files")
        if entry.mode == SYMLINK:
            target = os.path.relpath(os.path.realpath(tree / path), tree)
            if target.split("/")[0] == ".." or os.path.isabs(os.readlink(tree / path)):
                return _refuse(f"{path} is a symbolic link out of the tree")
            if not (task.is_editable(target) or task.is_editable(target + "/")):
                return _refuse(f"{path} is a symbolic link to a path that is not editable")
    return None


def tampered(tree: Path, stamps: Stamps, spec: Spec) -> list[str]:
    """The files that changed while `spec` ran."""
    changed = changed_since(tree, stamps)
    if spec.image and spec.user.partition(":")[0] not in ("", "0", "root"):
        # The tree was lent to that user and given back, which moved the change time of every file.
        return [path for path, now in stamp(tree, changed).items() if now[:-1] != stamps[path][:-1]]
    return changed


def check_habits(result: Result, habits: Habits, start: Habits) -> Result:
    """Void the score of an eval that did more than it does for the start state."""
    if result.score is None:
        return result
    if habits.score_lines > (usual := max(start.score_lines, 1)):
        return Result(
            "malformed", reason=f"the eval printed {habits.score_lines} SCORE lines, and usually prints {usual}"
        )
    if start.reward_files and (extra := set(habits.reward_files) - set(start.reward_files)):
        return Result("malformed", reason=f"the eval left {some(extra)}, which it doesn't write for the start state")
    if changed := sorted(set(habits.changed) - set(start.changed)):
        return _refuse(f"tracked files changed while it was scored: {some(changed)}")
    return result


def _refuse(reason: str) -> Result:
    return Result("incorrect", reason=brief(reason, 300))
