"""Printing for people. Text from users and agents stays text."""

import io
import json
import os
import sys
from typing import Any

import msgspec
from rich.console import Console
from rich.text import Text

from eat.text import plain


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A run outlives whatever reads its output."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal's character set may lack what an agent writes.
    sys.stdout.reconfigure(errors="backslashreplace")
console = _Console(markup=False, emoji=False, highlight=False)


def say(text: str, style: str = "") -> None:
    try:
        console.print(Text(plain(text), style), soft_wrap=True)
    except OSError:
        console.quiet = True


def print_json(value: Any) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2))
