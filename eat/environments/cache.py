"""Making an entry of the cache: one process at a time, telling the user of it."""

import asyncio
import fcntl
import os
import signal
import sys
from asyncio.subprocess import PIPE, STDOUT
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from eat.errors import CannotGoOn
from eat.text import plain

Say = Callable[[str], None]
# When its input closes, the command ends, with all that it started.
LEASHED = '{ read -r; kill -KILL 0; } <&0 >/dev/null 2>&1 & exec "$@" </dev/null'


class SetUpFailed(CannotGoOn):
    """One step, which the set-up's log explains."""


class FetchFailed(CannotGoOn):
    """With what the fetching program said."""


def tell(text: str) -> None:
    """Progress goes to standard error, so that it never mixes with --json."""
    print(plain(text), file=sys.stderr, flush=True)


@asynccontextmanager
async def alone(entry: Path, say: Say) -> AsyncIterator[None]:
    """Be the one process that makes `entry`."""
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = open(f"{entry}.lock", "a")  # noqa: SIM115
    except OSError as error:
        raise CannotGoOn(
            f"{entry} can't be made: {error.strerror}. Set EAT_ENVIRONMENTS to a folder that you can write, with room."
        ) from None
    with lock:
        if not _take(lock.fileno()):
            say(f"Waiting for another process that is making {entry}.")
            while not _take(lock.fileno()):
                await asyncio.sleep(0.2)
        yield


async def run_fetcher(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path | None = None, *, shows_progress: bool = False
) -> str:
    """What a program that waits for the network prints. It ends on Ctrl-C, and with this process."""
    theirs, ours = os.pipe()
    with open(theirs, "rb") as leash, open(ours, "wb"):
        process = await asyncio.create_subprocess_exec(
            *("bash", "-c", LEASHED, "eat", *argv),
            env=env,
            cwd=cwd,
            stdin=leash,
            stdout=PIPE,
            stderr=None if shows_progress else STDOUT,
            start_new_session=True,
        )
        try:
            said = os.fsdecode((await process.communicate())[0]).strip()
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            raise
    if process.returncode:
        raise FetchFailed(said or f"it ended with status {process.returncode}")
    return said


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
