"""A run's journal without a run, for tests of what reads and writes one."""

from eat.journal.events import FORMAT, Habits, Machine, Result, RunStarted
from eat.journal.journal import Journal
from eat.redact import Redactor
from eat.settings import Limits, Settings
from eat.tasks.config import TaskConfig
from eat.tasks.model import Carried, Snapshot, Task

START = "0" * 40


def first_event(*, budget_usd=None, start_score=1.0, direction="maximize", eval_sec=1.0, devices=1, **settings):
    settings.setdefault("limits", Limits(budget_usd=budget_usd))
    task = Task("toy", "Raise the score.", TaskConfig(["src/**"], direction=direction), "/toy", "/toy", "eat/eval.sh")
    names = {f"cpu-{number}": "CPU core" for number in range(devices)}
    return RunStarted(
        format=FORMAT,
        run_id="r1",
        settings=Settings("toy", **settings),
        task=task,
        snapshot=Snapshot(START, "tree-0", "pack", Carried(), None),
        machine=Machine(names, False, True, {}, "fingerprint", "api-key", True),
        prompts={},
        start=Result("incorrect") if start_score is None else Result("scored", start_score),
        habits=Habits(1),
        eval_sec=eval_sec,
    )


def open_journal(folder, *secrets, **options):
    folder.mkdir(parents=True, exist_ok=True)
    Journal.begin(folder / "events.jsonl", first_event(**options), Redactor(secrets))
    return Journal(folder / "events.jsonl", Redactor(secrets))
