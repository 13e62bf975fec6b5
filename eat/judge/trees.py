"""A job's tree: one commit, the hidden files, and what the task's environment adds."""

import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from eat.files import walk
from eat.journal.events import Result
from eat.judge.tamper import inspect_tree
from eat.tasks.model import Snapshot
from eat.workspace.repository import Entry, Repository
from eat.workspace.sources import newness
from eat.workspace.spares import Spares
from eat.workspace.stamps import Stamps, stamp
from eat.workspace.tree import check_out
from eat.workspace.view import View


class Trees:
    def __init__(self, view: View, snapshot: Snapshot, repository: Repository) -> None:
        self._view, self._snapshot, self._repository = view, snapshot, repository
        self.spares = Spares(repository, view.folder.work / "spares")
        self._is_editable = cache(view.task.is_editable)

    def for_eval(self, commit: str, tree: Path) -> Stamps | Result:
        """The stamps of the files that the eval must leave alone, or why the commit must not be run."""
        changes = self._repository.differences(self._snapshot.commit, commit)
        stamps = self.spares.check_out(
            commit, tree, lambda path: newness(path, editable=self._is_editable(path), changed=path in changes)
        )
        files = {path: each for path, each in stamps.items() if path[-1] != "/"}
        hidden = self._complete(changes, tree, with_hidden=True)
        return hidden if isinstance(hidden, Result) else files | hidden

    def lay_out(self, commit: str, tree: Path, *, with_hidden: bool) -> None:
        """Never from a spare: the age of its folders could tell of hidden files to one who may not see them."""
        check_out(self._repository, commit, tree, [])
        self._complete(self._repository.differences(self._snapshot.commit, commit), tree, with_hidden=with_hidden)

    def _complete(self, changes: Mapping[str, Entry | None], tree: Path, *, with_hidden: bool) -> Stamps | Result:
        """Add what no commit holds, and stamp the hidden files. Outside the editable paths it holds the start's."""
        store = self._view.folder.judge / "hidden"
        if refusal := inspect_tree(self._view.task, self._snapshot, tree, changes):
            return refusal
        hidden = [path for path, _ in walk(store)] if with_hidden else []
        for path in hidden:
            if any(changes.get(str(folder)) for folder in Path(path).parents):
                return Result("incorrect", reason="a file stands where the task keeps hidden files")
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(store / path, tree / path, follow_symlinks=False)
        stamps = stamp(tree, hidden)
        self._view.furnish(tree, with_hidden=with_hidden)
        return stamps
