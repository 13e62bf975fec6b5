"""Fetching a task's references."""

import os
from pathlib import Path

from eat.environments.cache import FetchFailed, Say, alone, run_fetcher
from eat.errors import CannotGoOn
from eat.files import remove
from eat.tasks.files import cache_root
from eat.tasks.references import Reference
from eat.threads import to_end

# A task names the URL, so git's transports that run a command are left out.
FETCHING = {"GIT_ALLOW_PROTOCOL": "https:http:git:ssh:file", "GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
# git would wait for good on a connection that has stalled.
PATIENCE = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "300"}
# Of git's own variables, those that say how to reach a server. Others could name the user's repository.
REACHING = ("GIT_CONFIG", "GIT_SSL", "GIT_SSH", "GIT_PROXY", "GIT_HTTP", "GIT_ASKPASS")


async def reference_folder(reference: Reference, say: Say) -> Path | None:
    """Where its files are on this machine, fetched once for each commit. None for a bare name."""
    if not reference.commit:
        return Path(reference.path) if reference.path else None
    if not (folder := _place(reference)).exists():
        async with alone(folder, say):
            if not folder.exists():
                say(f"Fetching {reference.name} at {reference.commit[:8]}.")
                await _fetch(reference, folder)
    return folder


def is_fetched(reference: Reference) -> bool:
    return not reference.commit or _place(reference).exists()


def _place(reference: Reference) -> Path:
    return cache_root() / "refs" / reference.commit


async def _fetch(reference: Reference, folder: Path) -> None:
    """Only that commit, so that no later work can be read from its history."""
    draft = folder.with_suffix(".partial")
    await to_end(remove, draft)
    draft.mkdir()
    users = {name: text for name, text in os.environ.items() if name.startswith(REACHING) or name[:4] != "GIT_"}
    try:
        for command in (
            ("init", "-q", "--template="),
            ("fetch", "-q", "--depth=1", "--no-tags", "--", reference.url, reference.commit),
            ("-c", "core.autocrlf=false", "checkout", "-q", "--detach", reference.commit),
        ):
            await run_fetcher(["git", *command], PATIENCE | users | FETCHING, draft)
    except FetchFailed as error:
        raise CannotGoOn(
            f"The reference {reference.name} can't be fetched from {reference.url}: {error}\n"
            "Check the network and the commit, then give the same command again."
        ) from None
    os.rename(draft, folder)
