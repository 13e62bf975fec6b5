"""Telling git's index that its files are as it has them. git itself would read every file to find that out."""

import hashlib
import os
import struct
from collections.abc import Mapping
from pathlib import Path

from eat.workspace.stamps import Stamps

# Of version 2, which git writes when it has no configuration. See gitformat-index(5).
HEADER, SIZE_AT, PATH_AT, CHECKSUM = 12, 36, 62, 20


def read_index(file: Path) -> dict[str, int]:
    """Each path, and where its entry begins."""
    data, entries, place = file.read_bytes(), {}, HEADER
    for _ in range(int.from_bytes(data[8:HEADER])):
        end = data.index(0, place + PATH_AT)
        entries[os.fsdecode(data[place + PATH_AT : end])] = place
        place += (end - place + 8) & ~7
    return entries


def stamp_index(file: Path, entries: Mapping[str, int], stamps: Stamps) -> None:
    """Times and sizes, which are all that git compares under `checkStat = minimal`."""
    data = bytearray(file.read_bytes()[:-CHECKSUM])
    for path, place in entries.items():
        _, size, modified, changed = stamps[path]
        struct.pack_into(">4I", data, place, *divmod(changed, 10**9), *divmod(modified, 10**9))
        struct.pack_into(">I", data, place + SIZE_AT, size & 0xFFFFFFFF)
    file.write_bytes(data + hashlib.sha1(data, usedforsecurity=False).digest())
