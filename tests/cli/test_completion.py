"""Completion, by typing into each real shell after the line that the manual gives for it."""

import os
import pty
import re
import shutil
import subprocess
from contextlib import suppress

import pytest

from ops.command_reference import HEAD
from tests.support.project import EAT
from tests.support.services import require

SHELLS = {"bash": "--norc", "zsh": "-f", "fish": "--no-config"}
COMPLETED = {
    "sta": "status",
    "run cir": "run circle_packing",
    "run ../project/sr": "run ../project/src",
    "run . --bud": "run . --budget",
    "run . --off=pl": "run . --off=plateau-stop",
    "run . --team ../project/src/a": "run . --team ../project/src/a.txt",
    "run . --team=../project/src/a": "run . --team=../project/src/a.txt",
    "run . --mount ~/my": "run . --mount {home}/my data.csv",
    "resume ": "resume week",
    "benchmark spe": "benchmark speedups",
    "benchmark speedups --agent Cl": "benchmark speedups --agent ClaudeAgent",
    "traces sql pla": "traces sql plateaus",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_names_and_paths(project, shell):
    require(shutil.which(shell), shell)
    project.write({"../traces/week/events.jsonl": "", "../home/my data.csv": "", "../empty/none": None})
    env = project.env | {"TERM": "xterm", "PATH": f"{os.path.dirname(EAT)}:{project.env['PATH']}"}
    # Ctrl-A leads to the start of the line, which is then written down instead of run.
    keys = [re.search(rf"^(.*{shell}_source.*?) +#", HEAD, re.MULTILINE)[1]]
    keys += [f"eat {typed}\t\x01echo >> ../lines " for typed in COMPLETED]
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", shell, SHELLS[shell], "-i"]
    with subprocess.Popen(command, cwd=project.base / "empty", env=env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal, suppress(OSError):
            terminal.write("".join(f"{line}\r" for line in [*keys, "exit"]).encode())
            while terminal.read(4096):
                pass
    wanted = [f"eat {line.format(home=env['HOME'])}" for line in COMPLETED.values()]
    assert [line.rstrip("/") for line in (project.base / "lines").read_text().splitlines()] == wanted
