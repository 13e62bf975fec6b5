"""Downloading a task of EAT Gym from the Hugging Face hub."""

import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from eat.environments.cache import FetchFailed, Say, alone, run_fetcher
from eat.environments.copies import mark_programs
from eat.errors import BadInput, CannotGoOn
from eat.files import remove, write_whole
from eat.tasks.files import cache_root
from eat.tasks.gym import DATASET
from eat.text import brief
from eat.threads import to_end

COMMIT = re.compile(r"[0-9a-f]{7,40}")


def downloaded(name: str, revision: str = "") -> Path | None:
    """What `revision` last stood for, if that is in the cache. Its parent folder is named after the commit."""
    found = {folder.parent.name: folder for folder in cache_root().glob(f"gym/*/{name}")}
    if COMMIT.fullmatch(revision) and (whole := [commit for commit in found if commit.startswith(revision)]):
        return found[whole[0]]
    with suppress(OSError, KeyError):
        return found[_note(name, revision).read_text()]
    return max(found.values(), key=os.path.getmtime, default=None) if revision in ("", "main") else None


async def download(name: str, revision: str, say: Say) -> Path:
    """Without a `revision`, the data set's newest; or the cached one, if the hub doesn't answer."""
    cached = downloaded(name, revision)
    if cached and COMMIT.fullmatch(revision):
        return cached
    try:
        if not (commit := await _ask("commit", revision)):
            raise BadInput(f"{DATASET} has no revision `{revision}`. Leave it out for the newest.")
        if not (folder := cache_root() / "gym" / commit / name).exists():
            async with alone(folder, say):
                if not folder.exists():
                    say(f"Downloading {name} from {DATASET}, at revision {commit[:8]}.")
                    snapshot = Path(await _ask("files", commit, name, str(cache_root() / "hub")))
                    await to_end(_unpack, snapshot / name, folder)
    except FetchFailed as error:
        why = brief(str(error), 300)
        if cached is None:
            raise CannotGoOn(
                f"{name} can't be downloaded from {DATASET} ({why}). Check the network, HF_ENDPOINT and HF_TOKEN; or "
                f"run `hf download {DATASET} --repo-type dataset --local-dir eat-gym` elsewhere, and name its folder."
            ) from None
        say(f"The hub can't be used ({why}), so revision {cached.parent.name[:8]} is taken from the cache.")
        return cached
    with suppress(OSError):  # The cache can be another user's.
        (note := _note(name, revision)).parent.mkdir(parents=True, exist_ok=True)
        write_whole(note, commit.encode())
    return folder


def _note(name: str, revision: str) -> Path:
    """The file that holds the commit of a branch or a tag."""
    return cache_root() / "revisions" / f"{name}@{quote(revision or 'main', safe='')}"


async def _ask(request: str, *arguments: str) -> str:
    client = [sys.executable, "-P", "-m", "eat.environments.hub_client"]
    return await run_fetcher([*client, request, DATASET, *arguments], os.environ, shows_progress=True)


def _unpack(snapshot: Path, folder: Path) -> None:
    """The hub's own cache holds links."""
    if not (snapshot / "task.toml").exists():
        raise BadInput(f"Revision {folder.parent.name[:8]} of {DATASET} has no task {folder.name}.")
    remove(draft := folder.with_suffix(".partial"))
    shutil.copytree(snapshot, draft, copy_function=shutil.copyfile)
    mark_programs(draft)
    draft.rename(folder)
