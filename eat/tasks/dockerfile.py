"""What a Dockerfile says of where and with which variables commands run, for when it isn't built."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from eat.documents import read_text

VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*)|:?\+((?:[^{}]|\{\w+\})*))?\})")
HERE_DOCUMENT = re.compile(r"(?im)^[ \t]*(?:RUN|COPY|ADD)\s.*<<-?['\"]?(\w+).*\n(?:.*\n)*?\t*\1$")


def expand(text: str, variables: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        found = variables.get(match[1] or match[2], "")
        if match[4] is not None:
            return expand(match[4], variables) if found else ""
        return found or match[3] or ""

    return VARIABLE.sub(value, text)


def read_dockerfile(path: Path, inherited: Mapping[str, str]) -> tuple[dict[str, str], str | None]:
    """The last stage's ENV on top of `inherited`, and its WORKDIR."""
    env, arguments, workdir = dict(inherited), dict[str, str](), None
    stages: dict[str, tuple[Mapping[str, str], str | None]] = {}
    stage = ""
    text = re.sub(r"(?m)^[ \t]*#.*\n", "", read_text(path) + "\n") if path.is_file() else ""
    text = HERE_DOCUMENT.sub("", re.sub(r"\\[ \t]*\n+", " ", text))
    for word, rest in re.findall(r"(?im)^[ \t]*(FROM|ARG|ENV|WORKDIR)[ \t]+(.*\S)", text):
        known = arguments | env
        with suppress(ValueError):  # Docker itself will refuse unbalanced quotes.
            first, *others = shlex.split(rest) or [""]
            pairs = (
                [each.partition("=")[::2] for each in (first, *others)] if "=" in first else [(first, " ".join(others))]
            )
            values = {name: expand(value, known) for name, value in pairs}
            match word.upper():
                case "FROM":
                    stages[stage] = env, workdir
                    base, *named = [each.lower() for each in (first, *others) if not each.startswith("--")] or ["?"]
                    earlier, workdir = stages.get(base, (inherited, None))
                    env, stage = dict(earlier), "".join(named[1:])
                case "ARG":
                    arguments |= {name: value for name, value in values.items() if value}
                case "ENV":
                    env |= values
                case _:
                    workdir = posixpath.join(workdir or "/", expand(" ".join([first, *others]), known))
    return env, workdir
