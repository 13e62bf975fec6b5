"""The questions of `eat init`. Each answer is a flag, else what the user types, else what the repository suggests."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from eat.cli.console import say
from eat.documents import convert, read_text
from eat.errors import BadInput
from eat.init.files import render, render_config
from eat.init.guess import Project
from eat.init.numbers import Reading, direction_of, obvious, readings
from eat.init.trial import draft, try_commands
from eat.journal.folder import traces_root
from eat.measure import COMBINE, TIME, Reader
from eat.settings import Settings
from eat.tasks.config import DIRECTIONS, TaskConfig
from eat.text import brief, did_you_mean, number, plain, quoted, some
from eat.workspace.survey import survey

SHOWN_NUMBERS = 15
PATHS = "Editable paths, with commas between"
NO_CHECK = (
    "Without a correctness command, agents gain by leaving the work out. Give one, such as --check 'pytest -q', "
    "or --check none if the benchmark fails on a wrong result."
)


@dataclass
class Answers:
    bench: str | None
    read: str | None
    combine: str | None
    direction: str | None
    build: str | None
    check: str | None
    hidden: Sequence[str]
    goal: str
    image: str | None
    entry: str | None
    inputs: Sequence[str]
    timeout_sec: float


class Interview:
    def __init__(self, folder: Path, settings: Settings, answers: Answers, *, asks: bool) -> None:
        self._folder, self._settings, self._answers, self._asks = folder, settings, answers, asks

    def confirm(self, question: str) -> bool:
        return self._asks and click.confirm(plain(question))

    def config(self, editable: Sequence[str], build: str, **more: object) -> TaskConfig:
        given = self._answers
        table = {
            "editable": [glob.strip().removeprefix(f"{self._folder}/") for glob in editable],
            "hidden": given.hidden,
            "direction": given.direction or DIRECTIONS[0],
            "build": build or None,
            "image": given.image,
            "timeout_sec": given.timeout_sec,
        }
        return convert(table | more, TaskConfig)

    def conduct(self, *, timed: bool, keeps_env: bool) -> dict[str, str]:
        """The task's files. The user's commands have been seen to work in a sandbox."""
        folder, given = self._folder, self._answers
        read = TIME if timed else given.read and _checked(given.read)
        given.combine = given.combine and given.combine.strip().lower()
        if given.combine and given.combine not in COMBINE:
            raise BadInput(f"--combine {given.combine}: {did_you_mean(given.combine, COMBINE)}")
        project = Project(folder, survey(draft(folder, self.config([], "")), traces_root()))
        no_bench = "Name the benchmark, such as: eat init --bench 'python bench.py'"
        bench = self._ask("Benchmark command", given.bench or None, project.bench(), no_bench)
        build = _or_none(self._ask("Build command", given.build, project.build() or "none"))
        check = _reading_all(_or_none(self._ask("Correctness command", given.check, project.check(), NO_CHECK)))
        no_paths = "Name the files that agents may change, such as: --edit 'src/**'"
        editable = self._settings.edit or _words(self._ask(PATHS, None, _line(project.editable()), no_paths))
        protected = project.protected(editable, [check] if read == TIME else [check, bench])
        if protected:
            say(f"Not editable, as they judge the program: {', '.join(protected)}")
        # The eval fails a wrong program, and a count or a loss may really be 0.
        more = {"protected": protected, "scratch": project.scratch(build), "zero_is_failure": False}
        own_env = folder / "eat/env.sh"
        env = read_text(own_env) if keeps_env and own_env.is_file() else render("env.sh", project=project)
        say("Trying these in a sandbox.", "dim")
        steps = {"build": build, "correctness": check, "benchmark": bench}
        task = draft(folder, self.config(editable, build, **more))
        try:
            output = try_commands(task, self._settings, env, steps)
        except BadInput as error:
            flags = ["--bench", bench, "--build", build or "none", "--check", check or "none"]
            flags += [word for glob in editable for word in ("--edit", glob)]
            raise BadInput(*error.problems, f"To try again, change these flags: {shlex.join(flags)}") from None
        reading = self._reading(read, output)
        if reading.pattern != TIME and (own := [path for path in project.named(bench) if task.is_editable(path)]):
            say(
                f"Agents may edit {some(own)}, and so could change how the score is computed. Read the champion's diff."
            )
        combine = self._combine(reading)
        no_direction = "Is more or less better? Add --direction maximize or --direction minimize."
        direction = self._ask("Direction", given.direction, reading.direction, no_direction, DIRECTIONS)
        config = self.config(editable, build, direction=direction, **more)
        values = {"bench": bench, "check": check, "read": reading.pattern, "combine": combine}
        return {
            "eat/task.md": render("task.md", name=folder.name, goal=given.goal, direction=config.direction, **values),
            "eat/eval.sh": render("eval.sh", **values),
            "eat/env.sh": env,
            "eat/task.toml": render_config(config),
        }

    def _ask(
        self, question: str, given: str | None, guess: str | None, otherwise: str = "", choices: Sequence[str] = ()
    ) -> str:
        if given is None and self._asks:
            kind = click.Choice(choices, case_sensitive=False) if choices else str
            return str(click.prompt(question, guess and plain(guess), type=kind)).strip()
        if (answer := guess if given is None else given) is None:
            raise BadInput(otherwise)
        say(f"{question}: {answer}")
        return answer.strip()

    def _reading(self, read: str | None, output: str) -> Reading:
        timing, found = Reading(TIME, [], "minimize"), readings(output)
        if read == TIME:
            return timing
        options = found[-SHOWN_NUMBERS:]
        printed = "".join(f"\n  --read {shlex.quote(r.pattern)}   reads {_numbers(r.values)}" for r in options)
        ways = f"{printed}\n  --template time   times the command instead"
        if read:
            if not (values := Reader(read).read(output.splitlines())):
                last = quoted(output, 10)
                raise BadInput(f"--read '{read}' finds no number in the benchmark's output:{last}\nChoose one:{ways}")
            before, marked, after = read.partition("{}")
            chosen = Reading(read, values, direction_of(before, after) if marked else None)
        elif self._asks:
            options = [timing, *options]
            for index, option in enumerate(options):
                text = f"{_numbers(option.values)}, in `{brief(option.pattern, 90)}`" if index else "the command's time"
                say(f"  {index}: {text}")
            guess = obvious(found) if found else timing
            default = options.index(guess) if guess in options else None
            return options[click.prompt("Which is the score", default, type=click.IntRange(0, len(options) - 1))]
        elif not (chosen := obvious(found) or timing).values:
            raise BadInput(f"The benchmark prints {'several numbers' if found else 'no number'}. Choose one:{ways}")
        say(f"Score: {_numbers(chosen.values)}, in `{chosen.pattern}`")
        return chosen

    def _combine(self, reading: Reading) -> str | None:
        if len(reading.values) < 2:
            return self._answers.combine if reading.values else None
        several = f"The benchmark prints that number {len(reading.values)} times. Add --combine {'|'.join(COMBINE)}."
        return self._ask("Combine them by", self._answers.combine, None, several, list(COMBINE))


def _checked(read: str) -> str:
    try:
        if read.strip() != TIME:
            Reader(read)
    except ValueError as error:
        raise BadInput(f"--read: {error}") from None
    return read.strip()


def _or_none(command: str) -> str:
    return "" if command.lower() == "none" else command


def _reading_all(command: str) -> str:
    """`grep -q` leaves at the first match. If the program is still printing, that kills it and fails the pipeline."""
    quiet = r"(\|\s*[ef]?grep(?:\s+-[A-Za-z]+)*?)\s+(?:--quiet|-([EFPiswx]*)q([EFPiswxe]*))(?=\s)"
    return re.sub(quiet, lambda m: f"{m[1]} >/dev/null -{m[2] or ''}{m[3] or ''}".removesuffix(" -"), command)


def _numbers(values: list[float]) -> str:
    return some(map(number, values), 3)


def _line(globs: list[str]) -> str | None:
    return ", ".join(globs) or None


def _words(line: str) -> list[str]:
    return [glob.strip().strip("'\"") for glob in line.split(",") if glob.strip()]
