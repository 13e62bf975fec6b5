"""`eat traces show` and `eat traces grep`."""

import re
from collections.abc import Iterator
from typing import Any

from eat.cli.console import print_json, say
from eat.errors import BadInput
from eat.text import dollars, plain
from eat.traces.cache import Cached, read_lines
from eat.traces.reading import Passage, agents_of, find_agent, passages
from eat.traces.sources import Source, latest_or
from eat.traces.tables import Payer

SHORTENED, SHOWN_LINES, SHOWN_CHARS, AROUND_CHARS = ("system", "result", "error"), 20, 3000, 100
STYLES = {"assistant": "bold cyan", "call": "bold yellow", "error": "bold red", "result": "dim"}


def show(run: str | None, agent: str | None, full: bool, as_json: bool) -> None:
    source, agent = _choose(run, agent)
    if agent is None:
        return _list(source, as_json)
    found = passages(source, find_agent(source, agent))
    if as_json:
        return print_json([passage._asdict() for passage in found])
    for passage in found:
        say(f"[{passage.step}] {_label(passage)}", STYLES.get(passage.kind, "bold"))
        text = passage.text if full or passage.kind not in SHORTENED else _shorten(passage.text)
        # Indented, so that nothing that an agent wrote can pass for a heading.
        say("".join(f"    {line}\n" for line in text.splitlines()))


def grep(pattern: str, runs: tuple[str, ...], ignore_case: bool, fixed: bool, as_json: bool) -> int:
    try:
        wanted = re.compile(re.escape(pattern) if fixed else pattern, re.M | (re.I if ignore_case else re.NOFLAG))
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput(f"`{pattern}` is no regular expression: {error}. To search for it as text, add -F.") from None
    hits, found = _hits(wanted, latest_or(runs)), False
    if as_json:
        print_json(everything := list(hits))
        return 0 if everything else 1
    for hit in hits:
        found = True
        print(plain("{run} {agent} [{step}] {kind}: {line}".format_map(hit)))
    return 0 if found else 1


def _choose(run: str | None, agent: str | None) -> tuple[Source, str | None]:
    """A single word is a run if there is one of that name, and else an agent of the latest."""
    try:
        sources = latest_or([run] if run else [])
    except BadInput as no_run:
        if run is None or agent is not None:
            raise
        try:
            [latest] = latest_or([])
            return latest, find_agent(latest, run)
        except BadInput as no_agent:
            raise BadInput(*no_run.problems, *no_agent.problems) from None
    if len(sources) > 1:
        raise BadInput(f"{run} holds {len(sources)} runs. Name one, such as {sources[-1].folder.name}.")
    return sources[0], agent


def _list(source: Source, as_json: bool) -> None:
    paid = {payer.payer: payer for payer in read_lines(Cached(source).small()["payers"], Payer)}
    rows: list[dict[str, Any]] = [
        {"agent": name, **{key: getattr(paid.get(name), key, None) for key in ("model", "calls", "usd")}}
        for name in agents_of(source)
    ]
    if as_json:
        return print_json(rows)
    for row in rows:
        calls, usd = f"{row['calls']} calls" if row["calls"] else "", dollars(row["usd"]) if row["usd"] else ""
        say(f"{row['agent']:32} {row['model'] or '':24} {calls:>10} {usd:>9}".rstrip())
    say(f"Next: eat traces show {source.folder.name} {rows[0]['agent']}" if rows else "No agent has left a transcript.")


def _hits(wanted: re.Pattern[str], sources: list[Source]) -> Iterator[dict[str, Any]]:
    for source, agent in ((run, name) for run in sources for name in agents_of(run)):
        where = {"run": source.name, "agent": agent}
        for passage in (passage for passage in passages(source, agent) if wanted.search(passage.text)):
            for line in passage.text.splitlines():
                if match := wanted.search(line):
                    shown = line[max(match.start() - AROUND_CHARS, 0) : match.start() + 2 * AROUND_CHARS].strip()
                    yield {**where, "step": passage.step, "kind": _label(passage), "line": shown}


def _label(passage: Passage) -> str:
    return " ".join(f"{passage.kind} {passage.tool or ''}".split())


def _shorten(text: str) -> str:
    kept = "\n".join(text[:SHOWN_CHARS].split("\n")[:SHOWN_LINES])
    return text if len(kept) >= len(text.rstrip()) else f"{kept}\n… {len(text) - len(kept):,} more characters (--full)"
