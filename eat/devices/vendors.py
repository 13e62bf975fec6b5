"""Asking a GPU vendor's command-line tool."""

import shutil
import subprocess

from eat.text import brief

ROCM_BIN = "/opt/rocm/bin"


class ToolFailed(Exception):
    pass


def ask(tool: str, *arguments: str) -> str:
    """What it prints, which is nothing if it isn't installed."""
    program = shutil.which(tool) or shutil.which(tool, path=ROCM_BIN)
    if program is None:
        return ""
    try:
        result = subprocess.run(
            [program, *arguments], capture_output=True, errors="replace", timeout=30, start_new_session=True
        )
    except subprocess.TimeoutExpired:
        raise ToolFailed(f"{tool} did not answer in 30 s") from None
    except OSError as error:
        raise ToolFailed(f"{program} can't be run: {error.strerror}") from None
    if result.returncode:
        raise ToolFailed(f"{tool} failed: {brief(result.stderr or result.stdout, 300).rstrip('.')}")
    return result.stdout
