"""A private checkout of one commit, with fresh times, for a worker or a job."""

import os
import shutil
from pathlib import Path

from eat.tasks.model import Snapshot
from eat.workspace.git import IDENTITY
from eat.workspace.repository import Repository, write_git_folder

SHARED_OBJECTS = ".git/objects/shared"
"""Where a sandbox mounts the objects that the checkout borrows."""
CONFIG = f"""\
[core]
\tcheckStat = minimal
[user]
\tname = {IDENTITY["name"]}
\temail = {IDENTITY["email"]}
[gc]
\tauto = 0
"""


def check_out(repository: Repository, commit: str, tree: Path, excluded: list[str], branch: str = "main") -> None:
    """Fill `tree` and make it a clone on `branch`. The harness never runs git in that clone."""
    write_clone(commit, tree, excluded, branch)
    repository.git("read-tree", "--reset", "-u", commit, tree=tree, index=tree / ".git/index")


def write_clone(commit: str, tree: Path, excluded: list[str], branch: str = "main") -> None:
    """All of a checkout but its files and its index."""
    own = tree / ".git"
    write_git_folder(own, f"ref: refs/heads/{branch}", CONFIG, excluded)
    (own / "objects/info/alternates").write_text("shared\n")
    head = own / "refs/heads" / branch
    head.parent.mkdir(exist_ok=True)
    head.write_text(commit + "\n")


def share_snapshot(repository: Repository, snapshot: Snapshot, folder: Path) -> None:
    """Make `folder` an object store that holds the start and no candidate."""
    (folder / "pack").mkdir(parents=True, exist_ok=True)
    for file in repository.path.glob(f"objects/pack/{snapshot.pack}.*"):
        if not (target := folder / "pack" / file.name).exists():
            try:
                os.link(file, target)
            except OSError:
                shutil.copy(file, target)


def add_history(repository: Repository, snapshot: Snapshot, commit: str, tree: Path) -> None:
    """Give a clone that borrows only the start the commits from there to `commit`."""
    if commit != snapshot.commit:
        revisions = f"{commit}\n^{snapshot.commit}\n".encode()
        repository.git("pack-objects", "--revs", "-q", tree / ".git/objects/pack/pack", stdin=revisions)
