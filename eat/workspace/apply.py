"""Putting a champion on a new branch of the user's repository, without touching their checkout."""

import os
import shlex
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from eat.errors import BadInput
from eat.tasks.model import Snapshot, Task
from eat.text import some
from eat.workspace.git import IDENTITY, GitError, listing, names, user_git
from eat.workspace.repository import Repository


def apply_commit(task: Task, snapshot: Snapshot, repository: Repository, commit: str, branch: str, message: str) -> str:
    """Commit onto the user's original commit the editable files as `commit` has them. Returns the new commit.

    Editable files that were uncommitted when the run began are part of what was scored, so they come along.
    """
    assert snapshot.origin is not None
    source = Path(task.source)
    if not source.is_dir():
        raise BadInput(f"{source} is gone. The champion is branch `champion` of {repository.path}.")
    top, prefix, git_dir = (
        os.fsdecode(user_git(source, "rev-parse", option)).removesuffix("\n")
        for option in ("--show-toplevel", "--show-prefix", "--absolute-git-dir")
    )
    patch = "Apply it as a patch: " + " | ".join(
        shlex.join(["git", "-C", *command])
        for command in (
            [str(repository.path), "diff", "--binary", snapshot.commit[:12], commit[:12]],
            [top, "apply", f"--directory={prefix}"],
        )
    )
    changed, entries = repository.differences(snapshot.commit, commit), repository.entries(commit)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "tree")
        (root / prefix).mkdir(parents=True)
        # Through the user's own git, so that their line endings and filters apply as on any commit of theirs.
        env = {"GIT_DIR": git_dir, "GIT_WORK_TREE": str(root), "GIT_INDEX_FILE": f"{scratch}/index"}
        try:
            user_git(root, "read-tree", snapshot.origin, env=env)
        except GitError:
            raise BadInput(f"{top} no longer has commit {snapshot.origin[:8]}, where the run began. {patch}") from None
        rows = [row.split("\t", 1) for row in names(user_git(root, "ls-files", "-z", "--stage", env=env))]
        submodules = tuple(path + "/" for about, path in rows if about.startswith("160000"))
        if inside := [path for path in changed if (prefix + path).startswith(submodules)]:
            raise BadInput(
                f"The champion changes {some(inside)}, inside a submodule, which a branch of {top} can't hold. {patch}"
            )
        theirs = [p.removeprefix(prefix) for _, p in rows if p.startswith(prefix) and p + "/" not in submodules]
        unseen = _unseen(source, repository, commit).difference(changed)
        editable = [p for p in dict.fromkeys([*theirs, *entries]) if task.is_editable(p) and p not in unseen]
        paths = listing(prefix + p for p in editable if not (prefix + p).startswith(submodules))
        own_index = Path(scratch, "own-index")
        repository.git("read-tree", commit, index=own_index)
        write = partial(repository.git, "checkout-index", "-f", "-z", "--stdin", tree=root / prefix, index=own_index)
        write(stdin=listing(p for p in entries if p.rpartition("/")[2] == ".gitattributes"))
        # A filter can be a script in the tree, which may need any other file there.
        filters = names(user_git(root, "check-attr", "-z", "--stdin", "filter", stdin=paths, env=env))[2::3]
        write(stdin=listing(entries if set(filters) - {"unspecified"} else filter(entries.__contains__, editable)))
        user_git(root, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=paths, env=env)
        tree = user_git(root, "write-tree", env=env).decode().strip()
    return _commit_on_branch(Path(top), tree, snapshot.origin, branch, message)


def _unseen(source: Path, repository: Repository, commit: str) -> set[str]:
    """Files that the run doesn't hold as the user has them: outside a sparse checkout, or with a key blanked out."""
    paths = {row[2:] for row in names(user_git(source, "ls-files", "-z", "-t")) if row[0] == "S"}
    with suppress(GitError):  # Finding nothing is a failure to git.
        paths.update(row.partition(":")[2] for row in names(repository.git("grep", "-zlF", "[redacted]", commit)))
    return paths


def _commit_on_branch(top: Path, tree: str, parent: str, branch: str, message: str) -> str:
    # git can't have both a branch `eat` and branches under `eat/`.
    for name in (branch, branch.partition("/")[0]):
        with suppress(GitError):
            ref = f"refs/heads/{name}"
            existing, its_tree = user_git(top, "rev-parse", ref, f"{ref}^{{tree}}", "--").decode().split()[:2]
            if (name, its_tree) == (branch, tree):
                return existing
            raise BadInput(
                f"{top} has a branch {name} in the way, with other contents. "
                f"Move it aside and apply again: git branch -m {name} {name}-old"
            )
    identity = {}
    try:
        user_git(top, "var", "GIT_COMMITTER_IDENT")
    except GitError:
        identity = {f"GIT_{who}_{key.upper()}": IDENTITY[key] for who in ("AUTHOR", "COMMITTER") for key in IDENTITY}
    commit = user_git(top, "commit-tree", tree, "-p", parent, stdin=message.encode(), env=identity).decode().strip()
    user_git(top, "update-ref", f"refs/heads/{branch}", commit, "")
    return commit
