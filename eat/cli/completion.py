"""What the shell offers for an argument. It offers paths only where it is told to."""

from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem

Complete = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


def _offering(names: Callable[[], Iterable[str]], paths: str = "") -> Complete:
    def complete(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
        known = names()
        helps = known if isinstance(known, dict) else {}
        found = [CompletionItem(name, help=helps.get(name)) for name in known if name.startswith(typed)]
        # Paths come first, as bash forgets what it was offered before them.
        return [CompletionItem(typed, type=paths), *found] if paths else found

    return complete


def _tasks() -> list[str]:
    from eat.tasks.find import bundled_names
    from eat.tasks.gym import catalogue

    return [*bundled_names(), *catalogue()]


def _suites() -> list[str]:
    from eat.tasks.suites import EVERY, bundled_suites

    return [*bundled_suites(), EVERY, *_tasks()]


def _runs() -> list[str]:
    from eat.journal.folder import all_runs

    return [run.name for run in all_runs()]


def _benchmarks() -> list[str]:
    from eat.journal.folder import all_benchmarks

    return [benchmark.name for benchmark in all_benchmarks()]


def _mechanisms() -> dict[str, str]:
    from eat.settings import MECHANISMS

    return MECHANISMS


def _agents() -> list[str]:
    from eat.benchmark.contestants import agent_names

    return agent_names()


def _queries() -> list[str]:
    from eat.paths import QUERIES

    return sorted(path.stem for path in QUERIES.glob("*.sql"))


files, folders = _offering(list, "file"), _offering(list, "dir")
tasks, suites = _offering(_tasks, "dir"), _offering(_suites, "dir")
runs, benchmarks = _offering(_runs, "dir"), _offering(_benchmarks, "dir")
agents, queries = _offering(_agents, "file"), _offering(_queries, "file")
mechanisms = _offering(_mechanisms)
