"""The examples and the `eat` commands that a page shows."""

import re
import shlex
from pathlib import Path

import click

from eat.cli.app import eat
from eat.worker.arguments import USAGE, parse

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WORKER_ONLY = ("gpu", "tune", "history", "restore", "help")


def blocks_in(page):
    """The language and the text of each."""
    return BLOCK.findall(page.read_text())


def lines_of(script):
    """Its commands, without their comments."""
    lines = (re.sub(r"(^|\s)# .*", "", line).strip() for line in script.replace("\\\n", " ").splitlines())
    return [line for line in lines if line]


def commands_in(page):
    """The words after `eat` of each command in a shell block or between backticks."""
    lines = [line for language, block in blocks_in(page) if language == "sh" for line in lines_of(block)]
    lines += re.findall(r"`([^`\n]+)`", BLOCK.sub("", page.read_text()))
    found = (re.match(r"(?:[A-Z_]+=\S+\s+)*(?:\.venv/bin/)?eat ([a-z-].*)", line) for line in lines)
    return [shlex.split(match[1]) for match in found if match]


def _find(words):
    command, rest = eat, list(words)
    while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
        assert rest[0] in command.commands, f"eat {shlex.join(words)}: no such command"
        command = command.commands[rest.pop(0)]
    return command, rest


def check_command(words):
    """Fails on a command or an option that doesn't exist. A mention in prose may lack arguments and values."""
    if words[0] in WORKER_ONLY:
        return parse(words[:1] + ["COMMIT"] * (words[0] == "restore"))
    command, rest = _find(words)
    known = {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}
    known |= {"--message", *re.findall(r"--\w+", USAGE)} if words[0] == "eval" else set()
    unknown = {word.split("=")[0] for word in rest if re.match(r"--\w", word)} - known
    assert not unknown, f"eat {shlex.join(words)}: no such option as {unknown}"


def parse_command(words):
    """Fails on whatever the command line would refuse before it begins to work."""
    command, rest = _find(words)
    command.make_context(command.name, rest).close()
