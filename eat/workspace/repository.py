"""The run's own git repository. No sandbox can write it, so it is the only one that the harness runs git in."""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from eat.files import SYMLINK, File
from eat.workspace.git import IDENTITY, NO_CONFIG, GitError, git, names

CONFIG = """\
[core]
\tbare = true
\tprotectNTFS = false
\tquotePath = false
\tfsync = objects,reference
[gc]
\tauto = 0
[checkout]
\tworkers = 0
"""
# A tree is stored and checked out byte for byte, whatever its own .gitattributes say.
ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n"
CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")


class Commit(NamedTuple):
    id: str
    tree: str


class Entry(NamedTuple):
    mode: str
    blob: str


def write_git_folder(folder: Path, head: str, config: str, excluded: Iterable[str]) -> None:
    for name in ("objects/pack", "objects/info", "refs/heads", "info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_text(head + "\n")
    (folder / "config").write_text(config)
    (folder / "info/attributes").write_text(ATTRIBUTES)
    literal = ("/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in excluded)
    (folder / "info/exclude").write_bytes(os.fsencode("\n".join([*CACHES, "*.pyc", *literal, ""])))


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def create(cls, path: Path, excluded: Iterable[str] = ()) -> Self:
        write_git_folder(path, "ref: refs/heads/champion", CONFIG, excluded)
        return cls(path)

    def git(
        self,
        *arguments: str | Path,
        stdin: bytes | Iterable[bytes] = b"",
        tree: Path | None = None,
        index: Path | None = None,
        timeout_sec: float | None = None,
    ) -> bytes:
        env = {**NO_CONFIG, "GIT_DIR": str(self.path)}
        env |= {name: str(path) for name, path in (("GIT_WORK_TREE", tree), ("GIT_INDEX_FILE", index)) if path}
        return git(*arguments, cwd=tree or self.path, env=env, stdin=stdin, timeout_sec=timeout_sec)

    def commit(
        self,
        files: Iterable[tuple[str, File | None]],
        message: str,
        *,
        base: str | None = None,
        parents: Iterable[str] = (),
    ) -> Commit:
        """Store the tree `base` with `files` put in, in one process. No branch moves."""
        stream = _import_stream(files, message, base, list(parents))
        # The snapshot is always a pack of its own, which workspaces then share.
        options = () if base else ("-c", "fastimport.unpackLimit=0", "-c", "pack.compression=1")
        output = self.git(*options, "fast-import", "--quiet", "--done", "--depth=0", stdin=stream)
        commit, _, _, tree, *_ = output.decode().split()
        return Commit(commit, tree)

    def point(self, branch: str, commit: str) -> None:
        self.git("update-ref", f"refs/heads/{branch}", commit)

    def drop_stale_locks(self) -> None:
        for lock in [*self.path.glob("*.lock"), *(self.path / "refs").rglob("*.lock")]:
            lock.unlink()

    def entries(self, commit: str) -> dict[str, Entry]:
        rows = (row.split("\t", 1) for row in names(self.git("ls-tree", "-r", "-z", commit)))
        return {path: Entry(*about.split()[::2]) for about, path in rows}

    def differences(self, old: str, new: str) -> dict[str, Entry | None]:
        """What `new` holds at each path where it differs from `old`."""
        words = names(self.git("diff-tree", "-r", "-z", "--no-renames", old, new))
        rows = ((about.split(), path) for about, path in zip(words[::2], words[1::2], strict=True))
        return {path: None if about[4] == "D" else Entry(about[1], about[3]) for about, path in rows}

    def read(self, entries: Mapping[str, Entry | None]) -> dict[str, File | None]:
        present = {path: entry for path, entry in entries.items() if entry}
        output = self.git("cat-file", "--batch", stdin="".join(f"{e.blob}\n" for e in present.values()).encode())
        files: dict[str, File | None] = dict.fromkeys(entries)
        position = 0
        for path, entry in present.items():
            start = output.index(b"\n", position) + 1
            end = start + int(output[position:start].split()[2])
            files[path], position = File(entry.mode, output[start:end]), end + 1
        return files

    def diff(self, old: str, new: str) -> str:
        return self.git("diff-tree", "-p", "--stat=100", old, new).decode(errors="replace")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self._merge_base(commit, ancestor) == ancestor

    def merge(self, ours: str, theirs: str, message: str) -> Commit | None:
        """The merge of two commits, or None if they conflict. `git merge-tree` would need git 2.38."""
        base = self._merge_base(ours, theirs)
        mine, other = self.differences(base, ours), self.differences(base, theirs)
        files = self.read({path: entry for path, entry in other.items() if path not in mine})
        both = [path for path in other if path in mine and other[path] != mine[path]]
        sides = [mine, self.differences(ours, base), other]
        versions = [self.read({path: side[path] for path in both}) for side in sides]
        for path in both:
            files[path] = self._merge_file([version[path] for version in versions])
            if files[path] is None:
                return None
        return self.commit(files.items(), message, base=self.tree(ours), parents=(ours, theirs))

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}").decode().strip()

    def _merge_base(self, one: str, other: str) -> str:
        return self.git("merge-base", one, other).decode().strip()

    def _merge_file(self, versions: list[File | None]) -> File | None:
        files = [file for file in versions if file and file.mode != SYMLINK]
        if len(files) < 3:
            return None
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for path, file in zip(paths, files, strict=True):
                path.write_bytes(file.data)
            try:
                return File(max(files[0].mode, files[2].mode), self.git("merge-file", "-p", *paths))
            except GitError:
                return None


def _import_stream(
    files: Iterable[tuple[str, File | None]], message: str, base: str | None, parents: list[str]
) -> Iterator[bytes]:
    text = message.encode(errors="replace") + b"\n"
    who = f"{IDENTITY['name']} <{IDENTITY['email']}> {int(time.time())} +0000"
    yield f"commit refs/eat/new\nmark :1\ncommitter {who}\ndata {len(text)}\n".encode() + text
    for word, parent in zip(("from", "merge"), parents, strict=False):
        yield f"{word} {parent}\n".encode()
    if base:
        yield f'M 040000 {base} ""\n'.encode()
    for path, file in files:
        name = b'"%s"' % re.sub(rb'["\\\x00-\x1f]', lambda match: b"\\%03o" % ord(match[0]), os.fsencode(path))
        if file is None:
            yield b"D %s\n" % name
        else:
            yield b"M %s inline %s\ndata %d\n" % (file.mode.encode(), name, len(file.data))
            yield file.data
            yield b"\n"
    # Resetting the ref leaves it unwritten, so that imports can run side by side.
    yield b'\nget-mark :1\nls :1 ""\nreset refs/eat/new\n\ndone\n'
