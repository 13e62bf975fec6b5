"""Other people's code that a task lets its agents read, or forbids them to."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from eat.errors import BadInput

REFS = "/refs"
PINNED = re.compile(r"(\w[\w.+-]*)\s+([^\s-]\S*)\s+([0-9a-fA-F]{40})")
FORM = "Write a name, a URL and a commit of 40 hexadecimal digits, with spaces between."


class Reference(msgspec.Struct, frozen=True, omit_defaults=True):
    """A repository at a commit, a path on this machine, or only the name of a package."""

    name: str
    url: str = ""
    commit: str = ""
    path: str = ""


def read_pinned(text: str, where: Path) -> list[Reference]:
    """The lines of a refs.txt."""
    references = []
    for number, line in enumerate(text.splitlines(), 1):
        if entry := re.sub(r"(^|\s)#.*", "", line).strip():
            if not (reference := _pinned(entry)):
                raise BadInput(f"{where}, line {number}: `{entry[:200]}` is no reference. {FORM}")
            references.append(reference)
    return references


def read_listed(entries: Iterable[str], folder: Path, *, names_allowed: bool) -> list[Reference]:
    """`references` or `forbidden` of the task in `folder`."""
    references = []
    for entry in map(str.strip, entries):
        path = Path(os.path.normpath(folder / os.path.expanduser(entry)))
        if reference := _pinned(entry):
            references.append(reference)
        elif names_allowed and re.fullmatch(r"\w[\w.+-]*", entry):
            # A bare word can mean a package or a folder, and to hide only one of them could leak the other.
            references += [Reference(entry), *[Reference(entry, path=str(path))] * os.path.exists(path)]
        elif entry and os.path.exists(path):
            references.append(Reference(path.name, path=str(path)))
        else:
            raise BadInput(f"The reference `{entry}` is neither a path that exists nor a pinned repository. {FORM}")
    return references


def distinct(references: Iterable[Reference]) -> list[Reference]:
    by_name: dict[str, Reference] = {}
    for reference in references:
        if by_name.setdefault(reference.name, reference) != reference:
            raise BadInput(f"Two references would be at {REFS}/{reference.name}. Rename one.")
    return list(by_name.values())


def _pinned(entry: str) -> Reference | None:
    match = PINNED.fullmatch(entry)
    return Reference(match[1], match[2], match[3].lower()) if match else None
