"""A journal's fold, kept in the user's cache, so that a run that has grown is read on from where it was."""

import pickle
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from eat.traces.timeline import Timeline

SMALLEST_BYTES = 1 << 20
"""A shorter journal is folded about as soon as a checkpoint is read."""


class Checkpoint(NamedTuple):
    path: Path
    code: str
    """The version of the classes that it holds."""

    def timeline(self, run: str, journal: Path) -> Timeline:
        """The caller keeps other processes from the checkpoint."""
        timeline, kept_size = self._read(run, journal) or (Timeline(run, journal), 0)
        # To write it after every few events would cost more than it saves.
        if (size := journal.stat().st_size) > max(SMALLEST_BYTES, 1.05 * kept_size):
            draft = self.path.with_suffix(".new")
            with draft.open("wb") as file:
                pickle.dump((self.code, run, size, _checksum(journal, size)), file)
                pickle.dump(timeline, file)
            draft.rename(self.path)
        return timeline

    def _read(self, run: str, journal: Path) -> tuple[Timeline, int] | None:
        """None if it is of another journal, or either is damaged. A fold from the start then says what is wrong."""
        with suppress(OSError, EOFError, pickle.UnpicklingError, KeyError, ValueError), self.path.open("rb") as file:
            code, name, size, checksum = pickle.load(file)
            if (code, name) == (self.code, run) and checksum == _checksum(journal, size):
                timeline: Timeline = pickle.load(file)
                timeline.read_on(journal)
                return timeline, size
        return None


def _checksum(journal: Path, size: int) -> int:
    checksum = 0
    with journal.open("rb") as file:
        while data := file.read(min(size, 1 << 20)):
            checksum, size = zlib.crc32(data, checksum), size - len(data)
    return checksum
