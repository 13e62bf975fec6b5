"""What a user can ask of a run from another process: through its socket while it runs, and directly while not."""

import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

import msgspec

from eat.errors import BadInput, CannotGoOn
from eat.gateway.payment import credentials
from eat.journal.events import NoteAdded, Reopened, RunEnded, Voided
from eat.journal.folder import Busy, RunFolder
from eat.journal.journal import Journal
from eat.journal.state import RunState
from eat.redact import Redactor
from eat.text import number, plain
from eat.workspace.repository import Repository

MAX_NOTE_CHARS = 2000
PATIENCE_SEC = 30


class Request(msgspec.Struct):
    action: Literal["note", "void", "pause", "stop", "ping"]
    text: str = ""
    reason: str = ""


class Answer(msgspec.Struct):
    text: str
    refused: bool = False


def amend(journal: Journal, folder: RunFolder, request: Request, record: Callable[[NoteAdded | Voided], None]) -> str:
    """A note or a void, which are the same whether the run is running or not."""
    state = journal.state
    if request.action == "note":
        if not 0 < len(text := plain(request.text).strip()) <= MAX_NOTE_CHARS:
            raise BadInput(f"A note has 1 to {MAX_NOTE_CHARS} characters, and this one has {len(text)}.")
        record(NoteAdded("user", text))
        return "Noted. The supervisor and every new worker will see it."
    candidate = state.find(request.text)
    if candidate is state.start:
        raise BadInput("The start can't be voided. Name a candidate: `eat status` lists them.")
    before = sum(other.void for other in state.candidates.values())
    if not candidate.void:
        record(Voided(candidate.commit, request.reason))
    Repository(folder.repository).point("champion", state.champion.candidate.commit)
    others = max(sum(other.void for other in state.candidates.values()) - before - 1, 0)
    champion = f"{state.champion.candidate.short}, at {number(state.champion.score)}"
    return f"Voided {candidate.short}, with {others} more that rest on it and their notes. The champion is {champion}."


def update_library(state: RunState) -> str | None:
    """What went wrong, if anything. What a benchmark's trials learn must not reach later ones."""
    from eat.briefing.library import shelve  # `eat pause` and `eat note` have no use for it.

    try:
        if not state.first.trial:
            shelve(state)
    except OSError as error:
        return f"The role library can't be written: {error}"
    return None


def ask(folder: RunFolder, request: Request, environ: Mapping[str, str]) -> str:
    """A run that is just starting or ending holds its lock and doesn't answer, so both ways are tried in turn."""
    deadline = time.monotonic() + PATIENCE_SEC
    while time.monotonic() < deadline:
        if answer := ask_live(folder, request):
            if answer.refused:
                raise BadInput(answer.text)
            return answer.text
        with (
            suppress(Busy),
            folder.lock(),
            Journal(folder.journal, Redactor(credentials(environ, None, ()))) as journal,
        ):
            return _do_directly(journal, folder, request)
    raise CannotGoOn(f"Another process holds run {folder.name}, and doesn't answer. Try again when it has ended.")


def ask_live(folder: RunFolder, request: Request) -> Answer | None:
    with suppress(OSError, msgspec.DecodeError), folder.socket_path() as path, socket.socket(socket.AF_UNIX) as run:
        run.settimeout(PATIENCE_SEC)
        run.connect(path)
        run.sendall(msgspec.json.encode(request) + b"\n")
        with run.makefile("rb") as answers:
            return msgspec.json.decode(answers.readline(), type=Answer)
    return None


def _do_directly(journal: Journal, folder: RunFolder, request: Request) -> str:
    def record(event: NoteAdded | Voided | RunEnded) -> None:
        journal.append(Reopened())
        journal.append(event)

    if request.action in ("note", "void"):
        answer = amend(journal, folder, request, record)
        problem = update_library(journal.state) if request.action == "void" else None
        return f"{answer} {problem}" if problem else answer
    if request.action == "stop" and not journal.state.stop_reason:
        record(RunEnded("user"))
    return f"Run {folder.name} is not running."
