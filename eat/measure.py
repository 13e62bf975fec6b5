"""The benchmark step of an eval that `eat init` wrote: run a command, and score its time or a number that it prints.

    python -m eat.measure --read 'took {} ms' -- 'python bench.py'

It runs inside the eval's sandbox, so it needs only the standard library.
"""

import argparse
import io
import math
import os
import re
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from eat.text import plain

TIME = "time"
COMBINE: dict[str, Callable[[Sequence[float]], float]] = {
    "last": lambda numbers: numbers[-1],
    "sum": math.fsum,
    "mean": statistics.fmean,
    "geomean": statistics.geometric_mean,
    "median": statistics.median,
    "min": min,
    "max": max,
}
SECONDS = {
    r"ns|nsecs?|nanoseconds?": 1e-9,
    r"[uµμ]s|usecs?|microseconds?": 1e-6,
    r"ms|msecs?|milliseconds?": 1e-3,
    r"s|secs?|seconds?": 1,
    r"mins?|minutes?|m": 60,
    r"h|hours?": 3600,
}
DIGITS = r"[+-]?(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![.,]?[0-9])"
# No part of a name, a version or a clock time, nor of a number with a decimal comma.
START = r"(?<![\w.+-])(?<![0-9][,:])"
NUMBER = rf"{START}{DIGITS}(?!:[0-9]|\.\w)"
# A bare `m` is minutes only in a time such as `1m30s`.
UNIT = rf"(?!m\b)(?:{'|'.join(SECONDS)})(?![^\W0-9])"
DURATION = rf"{START}(?:[0-9]+ ?(?:h|hours?|m|mins?|minutes?) ?){{0,2}}{DIGITS}\s*{UNIT}"
OTHER = rf"{START}[0-9]+(?:[-:/T][0-9]+){{2,5}}(?:[.,][0-9]+)?|{DURATION}|{NUMBER}"
"""A date, a clock time, a length of time or a number."""
LONGEST_LINE = 2000
FEWEST_RUNS, MOST_RUNS, ENOUGH_SEC, TOO_LONG_SEC = 3, 100, 1, 20
LINGER_SEC = 1
BASH = ("bash", "-eo", "pipefail", "-c")


class Reader:
    """Finds numbers by text with `{}` for the number and `*` for any other, or by a regular expression's group.

    Benchmarks change their unit as a program gets faster, so `{} ms` also reads `900 us`, as 0.9.
    """

    def __init__(self, pattern: str) -> None:
        before, marked, after = pattern.strip().partition("{}")
        source = pattern
        unit = re.match(rf"\s*({UNIT})", after)
        self._unit_sec = _unit_sec(unit[1]) if unit else None
        if marked:
            after = after[unit.end() :] if unit else after
            edges = (r"(?<!\w)" * before[:1].isalnum(), r"(?!\w)") if before or after or unit else (r"^\s*", r"\s*$")
            number = DURATION if unit else NUMBER
            source = rf"{edges[0]}{_literal(before)}\s*({number})\s*?{_literal(after)}{edges[1]}"
        try:
            self._regex = re.compile(source)
        except re.error:
            self._regex = re.compile("")
        if self._regex.groups != 1 or "{}" in after:
            raise ValueError(
                f"`{pattern}` doesn't mark one number. Give `{TIME}`, text with {{}} in the number's place, "
                "such as 'took {} ms', or a regular expression with one group."
            )

    def read(self, lines: Iterable[str]) -> list[float]:
        found = (match[1] or "" for line in lines for match in self._regex.finditer(plain(line[:LONGEST_LINE])))
        return [self._value(text.strip()) for text in found]

    def _value(self, text: str) -> float:
        if self._unit_sec is None:
            return float(text.replace(",", "")) if re.fullmatch(DIGITS, text) else math.nan
        parts = re.findall(rf"({DIGITS})\s*([^\W0-9]+)", text)
        return sum(float(count.replace(",", "")) * (_unit_sec(unit) / self._unit_sec) for count, unit in parts)


def _unit_sec(unit: str) -> float:
    return next(sec for names, sec in SECONDS.items() if re.fullmatch(names, unit))


def _literal(text: str) -> str:
    """Spaces may come and go, as they do when a column is padded."""
    return r"\s*+".join(
        rf"(?>{OTHER}|\*)" if word == "*" else re.escape(word) for word in re.findall(r"\*|[^\s*]+", text)
    )


def time_command(command: str) -> float:
    """The least of several runs, since whatever else happens on a machine only adds time."""
    times: list[float] = []
    while len(times) < MOST_RUNS and sum(times) < (TOO_LONG_SEC if len(times) < FEWEST_RUNS else ENOUGH_SEC):
        began = time.perf_counter()
        status = subprocess.run([*BASH, command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode
        times.append(time.perf_counter() - began)
        _require_success(status)
    print(f"METRIC median_sec: {statistics.median(times):.6g}\nMETRIC first_sec: {times[0]:.6g}")
    return min(times)


class _Output(io.RawIOBase):
    """Ends when the command has ended and all is quiet: a server that it left running would hold the pipe open."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout is not None
        self._process, self._pipe = process, process.stdout.fileno()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            ended = self._process.poll() is not None
            if select.select([self._pipe], [], [], LINGER_SEC)[0]:
                return os.readv(self._pipe, [buffer])
            if ended:
                return 0


def read_command(command: str, reader: Reader, combine: str | None) -> float:
    """The command's output goes to stderr, where no line of it can pass for the score."""
    numbers = []
    with subprocess.Popen(
        [*BASH, command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        for line in io.TextIOWrapper(io.BufferedReader(_Output(process)), errors="replace"):
            numbers += reader.read([line])
            print(line.rstrip("\n"), file=sys.stdout if line.startswith("METRIC ") else sys.stderr)
    _require_success(process.returncode)
    if not numbers or (len(numbers) > 1 and not combine):
        sys.exit(
            f"The benchmark must print its number once, as `--read` in eat/eval.sh says. It printed {len(numbers)}."
        )
    if not all(map(math.isfinite, numbers)) or (combine == "geomean" and min(numbers) <= 0):
        sys.exit("The benchmark printed a value that can't be a score.")
    return COMBINE[combine or "last"](numbers)


def _require_success(status: int) -> None:
    if status:
        sys.exit(f"The benchmark exited with status {status}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="eat.measure")
    parser.add_argument("--read", required=True)
    parser.add_argument("--combine", choices=list(COMBINE))
    parser.add_argument("command")
    given = parser.parse_args()
    try:
        reader = None if given.read == TIME else Reader(given.read)
    except ValueError as error:
        parser.error(str(error))
    score = read_command(given.command, reader, given.combine) if reader else time_command(given.command)
    print(f"SCORE: {score:.15g}")


if __name__ == "__main__":
    main()
