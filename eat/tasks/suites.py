"""From what the user typed to a list of tasks: one task, a folder of tasks, or gym-anything's environments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from eat.documents import convert, locate, read_table, spelling, tidy_keys
from eat.errors import BadInput
from eat.paths import BUNDLED_TASKS
from eat.tasks.find import as_folder, bundled_names, find_task
from eat.tasks.gym import catalogue
from eat.tasks.model import Task
from eat.text import did_you_mean, nearest, some

MARKS = ("task.toml", "task.yaml", "eat/task.md", "eat/eval.sh")
EVERY = "all"
ELSEWHERE = {
    "formulacode": (
        "FormulaCode's tasks are not bundled. Make their folders with the adapter in "
        "https://github.com/formula-code/fc-eval, from the Hugging Face data set formulacode/formulacode-all, and give "
        "the folder that holds them: eat benchmark --dataset FOLDER. Each needs Docker and its own image of a "
        "repository. For code speedups that run here: eat benchmark speedups --agent oracle"
    ),
    "moodle": (
        "moodle is one of gym-anything's environments, which are not bundled. Get them from "
        "https://github.com/cmu-l3/gym-anything, and give the folder that holds an env.json. Moodle's needs a "
        "virtual machine with a desktop, which EAT doesn't start. For a screen that runs here: "
        "eat benchmark spreadsheet --agent oracle"
    ),
}


class Entry(Struct, frozen=True):
    suite: str
    id: str
    source: str
    """What `load_entry` loads."""


class Suite(Struct):
    name: str
    sources: dict[str, str]
    """By the task's id."""
    split_file: Path | None = None
    default_split: str = EVERY

    def splits(self) -> dict[str, list[str]]:
        """As gym-anything stores them. Without a file every task is for training."""
        splits = {"train": list(self.sources), "test": [], EVERY: list(self.sources), "disk": list(self.sources)}
        if path := self.split_file:
            table = tidy_keys(read_table(path), path)
            for key in ("train", "test"):
                if key in table:
                    raise BadInput(f"{locate(path, key)}: `{key}` would be ignored. Did you mean `{key}_tasks`?")
            named = {key.removesuffix("_tasks"): ids for key, ids in table.items() if key.endswith("_tasks")}
            more = convert(table.get("additional_splits", {}), dict[str, Any], path)
            listed = convert(named | more, dict[str, list[str]], path)
            splits |= {"train": []} | {spelling(name): [each.strip() for each in ids] for name, ids in listed.items()}
        return splits

    def entries(self, split: str | None) -> list[Entry]:
        ids = self.splits().get(split or self.default_split, [])
        if missing := [each for each in ids if each not in self.sources]:
            advice = did_you_mean(missing[0], self.sources)
            raise BadInput(f"{self.split_file} lists {some(missing)}, which {self.name} doesn't have. {advice}")
        return [Entry(self.name, each, self.sources[each]) for each in dict.fromkeys(ids)]


def environment_of(entry: Entry) -> Path | None:
    """The folder with its env.json, if it is one of gym-anything's tasks."""
    folder = Path(entry.source)
    return folder.parent.parent if folder.is_absolute() and (folder / "task.json").is_file() else None


def load_entry(entry: Entry, edit: Sequence[str] = ()) -> Task:
    if environment := environment_of(entry):
        from eat.tasks.gym_anything import load_step_task

        return load_step_task(environment, entry.id)
    return find_task(entry.source, edit)


def bundled_suites() -> dict[str, Suite]:
    return {suite.name: suite for suite in _suites_in(BUNDLED_TASKS)}


def find_suites(name: str) -> list[Suite]:
    """A folder comes before a name. `all` is every bundled suite."""
    name, bundled = name.strip(), bundled_suites()
    folder, known = as_folder(name), name.lower().replace("-", "_")
    if name and (found := [suite] if (suite := _suite_at(folder)) else _suites_in(folder)):
        return found
    if known == EVERY or known in bundled:
        return list(bundled.values()) if known == EVERY else [bundled[known]]
    if elsewhere := ELSEWHERE.get(known.removesuffix("_env").removesuffix("_verified")):
        raise BadInput(elsewhere)
    if not folder.is_dir() and nearest(name, [*bundled, *bundled_names(), *catalogue()]) in (None, *bundled):
        raise BadInput(f"`{name}` is neither a folder nor a bundled suite. {did_you_mean(name, [*bundled, EVERY])}")
    task = find_task(name)
    return [Suite(task.name, {task.name: str(BUNDLED_TASKS / known) if known in bundled_names() else name})]


def select(suites: Sequence[Suite], ids: Sequence[str], split: str | None) -> list[Entry]:
    """Tasks that are named are taken whatever their split."""
    if ids:
        every = [Entry(suite.name, *each) for suite in suites for each in suite.sources.items()]
        known = [entry.id for entry in every]
        if unknown := [each for each in ids if each not in known]:
            raise BadInput(*(f"--task {each}: there is no such task. {did_you_mean(each, known)}" for each in unknown))
        return [entry for entry in every if entry.id in ids]
    split = split and spelling(split)
    if not (entries := [entry for suite in suites for entry in suite.entries(split)]):
        splits = dict.fromkeys(name for suite in suites for name, listed in suite.splits().items() if listed)
        names = some(suite.name for suite in suites)
        raise BadInput(f"No task of {names} is in the split `{split or 'test'}`. Give --split: {some(splits, 20)}.")
    return entries


def _suites_in(folder: Path) -> list[Suite]:
    places = [*sorted(folder.glob("*/")), *sorted(folder.glob("environments/*/"))]
    return [suite for place in places if not is_task(place) and (suite := _suite_at(place))]


def _suite_at(folder: Path) -> Suite | None:
    if (folder / "task.json").is_file() and (folder.parent.parent / "env.json").is_file():
        return Suite(folder.parent.parent.name, {folder.name: str(folder)})
    if is_task(folder):
        return Suite(folder.name, {folder.name: str(folder)})
    if (folder / "env.json").is_file():
        tasks = sorted(path.parent for path in folder.glob("tasks/*/task.json"))
    else:
        tasks = sorted(filter(is_task, folder.glob("*/")))
    if not tasks:
        return None
    stems = dict.fromkeys([folder.name, folder.name.removesuffix("_env")])
    files = [folder / "splits.json", *(folder.parent.parent / f"splits/{stem}_split.json" for stem in stems)]
    file = next(filter(Path.is_file, files), None)
    return Suite(folder.name, {task.name: str(task) for task in tasks}, file, "test" if file else EVERY)


def is_task(folder: Path) -> bool:
    return any((folder / mark).is_file() for mark in MARKS)
