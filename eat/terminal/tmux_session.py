"""A shell in tmux, typed into and read as a person would."""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from eat.terminal.cast import Cast

WIDTH, HEIGHT = 160, 40
NAMED = "Enter|KPEnter|Escape|Tab|BTab|Space|BSpace|Up|Down|Left|Right|Home|End|PageUp|PageDown|PgUp|PgDn|NPage|PPage"
KEY = re.compile(rf"(?:[CMS]-)*(?:{NAMED}|IC|DC|F[1-9]|F1[0-2])|(?:[CM]-)+.")
ENTER = ("Enter", "KPEnter", "C-m", "C-j")
PIECE_CHARS = 2000  # tmux takes commands of up to 16 KiB.
CONFIG = "set -g history-limit 50000\nset -g status off\nset -g default-terminal screen\n"
# Typed text is meant as it stands: a tab in a file's text must not complete a name.
INPUTRC = "set disable-completion on\nset enable-bracketed-paste off\n"
ANCHOR_LINES = 20
KEYWORDS = {
    *("if", "then", "elif", "else", "fi", "for", "select", "while", "until", "in", "do", "done", "case", "esac"),
    *("function", "coproc", "time"),
}


@dataclass
class TerminalCommand:
    command: str
    min_timeout_sec: float = 0
    max_timeout_sec: float = 180
    block: bool = False
    append_enter: bool = True


class TmuxSession:
    """session.send_keys(["make test", "Enter"], block=True); print(session.capture_pane())"""

    def __init__(self, recording: Path) -> None:
        self._recording, self._folder = recording, Path(tempfile.mkdtemp(prefix="tmux-"))
        self._client = ["tmux", "-u", "-S", str(self._folder / "socket"), "-f", str(self._folder / "config")]
        self._signals = itertools.count(1)
        self._seen: list[str] = []

    def start(self) -> None:
        if self.is_session_alive():
            return
        folder, pipe = self._folder, self._folder / "output"
        (folder / "config").write_text(CONFIG)
        (folder / "inputrc").write_text(INPUTRC)
        pipe.unlink(missing_ok=True)
        os.mkfifo(pipe)
        if not hasattr(self, "_cast"):
            self._cast = Cast(self._recording, WIDTH, HEIGHT)
        self._follower = threading.Thread(target=self._cast.follow, args=[pipe], daemon=True)
        self._follower.start()
        shell = ["env", "-u", "LOCPATH", f"INPUTRC={folder}/inputrc", r"PS1=\w\$ ", "PAGER=cat", "bash", "+H"]
        size = ["-x", str(WIDTH), "-y", str(HEIGHT)]
        self._tmux("new-session", "-d", *size, *shell, ";", "pipe-pane", f"cat > {shlex.quote(str(pipe))}")
        self._seen, deadline = [], time.monotonic() + 10
        # What is typed before the first prompt is shown twice.
        while not self.capture_pane().strip() and time.monotonic() < deadline:
            time.sleep(0.01)

    def stop(self, markers: Iterable[tuple[float, str]] = ()) -> None:
        """Ends the recording. The shell stays: a verifier may look for what it started."""
        self._run("pipe-pane")
        self._follower.join(5)
        self._cast.close(markers)

    def is_session_alive(self) -> bool:
        return (self._folder / "socket").exists() and self._run("has-session").returncode == 0

    def send_keys(
        self, keys: str | Sequence[str], block: bool = False, min_timeout_sec: float = 0, max_timeout_sec: float = 180
    ) -> None:
        """Each item is text, or a key's name in tmux, such as `Enter` or `C-c`.

        With `block`, the last text is run as a command and waited for; TimeoutError after `max_timeout_sec`.
        """
        items, began = [keys] if isinstance(keys, str) else list(keys), time.monotonic()
        typed = list(items)
        while typed and (typed[-1] in ENTER or not typed[-1].strip()):
            typed.pop()
        if block and typed and not KEY.fullmatch(typed[-1]):
            command, signal = typed.pop(), self._folder / str(next(self._signals))
            while typed and not KEY.fullmatch(typed[-1]):
                command = typed.pop() + command
            self._type([*typed, f"{_followable(command.strip())}; : >{shlex.quote(str(signal))}", "Enter"])
            if not self._await(signal, time.monotonic() + max_timeout_sec):
                raise TimeoutError(f"The command did not end in {max_timeout_sec:g} s: {command[:200]}")
        else:
            self._type(items)
        time.sleep(max(began + min_timeout_sec - time.monotonic(), 0))

    def send_command(self, command: TerminalCommand) -> None:
        keys = [command.command, *(["Enter"] if command.append_enter else [])]
        self.send_keys(keys, command.block, command.min_timeout_sec, command.max_timeout_sec)

    def capture_pane(self, capture_entire: bool = False) -> str:
        """The screen, or with `capture_entire` also what has scrolled off it."""
        return self._run("capture-pane", "-p", "-J", *(["-S", "-"] if capture_entire else [])).stdout

    def get_incremental_output(self) -> str:
        """What was printed since the last call, or else the screen."""
        seen, self._seen = self._seen, [line.rstrip() for line in self.capture_pane(True).rstrip().split("\n")]
        start = _first_new(seen, self._seen) if seen != self._seen else None
        if start is None or self._run("display", "-p", "#{alternate_on}").stdout.strip() == "1":
            return f"Current Terminal Screen:\n{self.capture_pane().rstrip()}"
        return "New Terminal Output:\n" + "\n".join(self._seen[start:])

    def get_asciinema_timestamp(self) -> float:
        return self._cast.now

    def mark(self, label: str) -> tuple[float, str]:
        """Put a marker in the recording now."""
        return self._cast.mark(label)

    def clear_history(self) -> None:
        self._tmux("clear-history")

    def copy_to_container(
        self, paths: Path | Sequence[Path], container_dir: str | None = None, container_filename: str | None = None
    ) -> None:
        """The agent is in the sandbox already, so this is a plain copy. A folder's contents are copied."""
        folder = Path(container_dir or ".")
        folder.mkdir(parents=True, exist_ok=True)
        for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
            if path.is_dir():
                shutil.copytree(path, folder, dirs_exist_ok=True)
            else:
                shutil.copy(path, folder / (container_filename or path.name))

    def _await(self, signal: Path, deadline: float) -> bool:
        """A file is the one signal that a shell can give whatever has become of its PATH."""
        for polls in itertools.count(1):
            if signal.exists() or (polls % 50 == 0 and not self.is_session_alive()):
                return True
            if time.monotonic() > deadline:
                break
            time.sleep(0.01)
        return False

    def _type(self, items: Iterable[str]) -> None:
        """A shell that has exited takes nothing, as `is_session_alive` tells."""
        for item in items:
            if KEY.fullmatch(item):
                self._run("send-keys", _word(item))
                continue
            text = item.replace("\0", "").encode(errors="replace").decode()
            for start in range(0, len(text), PIECE_CHARS):
                self._run("send-keys", "-l", "--", _word(text[start : start + PIECE_CHARS]))

    def _tmux(self, *arguments: str) -> None:
        if (ended := self._run(*arguments)).returncode:
            raise RuntimeError(f"tmux {arguments[0]} failed: {ended.stderr.strip()}")

    def _run(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            [*self._client, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )


def _word(text: str) -> str:
    """tmux takes a final semicolon for the end of its own command."""
    return text[:-1] + r"\;" if text.endswith(";") else text


def _followable(command: str) -> str:
    """So that another command can follow on its line, even after a comment, a here-document or a syntax error."""
    is_plain = re.fullmatch(r"[\w ./=:,+@%*-]+", command) and command.split()[0] not in KEYWORDS
    return command if is_plain else f"eval {shlex.quote(command)}"


def _first_new(seen: list[str], lines: list[str]) -> int | None:
    """The last line seen was the prompt, and has been typed on since. Old lines fall out of a full history."""
    settled = seen[:-1]
    if not seen or lines[: len(settled)] == settled:
        return len(settled) if seen else None
    anchor = settled[-ANCHOR_LINES:]
    ends = range(min(len(settled), len(lines)), len(anchor) - 1, -1)
    return next((end for end in ends if lines[end - len(anchor) : end] == anchor), None)
