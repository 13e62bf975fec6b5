"""The audit of one run in a clean room: its transcripts, and its champion against the forbidden sources."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from eat.audit.conduct import Conduct, imports
from eat.audit.findings import Audit, Finding
from eat.audit.overlap import Print, is_copy, prints, search, text_files
from eat.gateway.transcript import ToolCall, read_transcript, transcript_files, turns
from eat.journal.events import ConnectionRefused
from eat.journal.folder import RunFolder
from eat.journal.state import RunState
from eat.journal.store import read_events
from eat.text import brief, some
from eat.workspace.repository import Entry, Repository

# As a file reader, cat -n or grep -n prints it.
LINE_NUMBER = re.compile(r"^(?: *[0-9]+[\t→:]|[^\s:]+\.\w+:(?:[0-9]+:)?)", re.MULTILINE)
NO_WORK = "no agent called a model or ran a command, and the champion is the start"
NO_SOURCES = (
    "no forbidden source is on this machine to compare the champion with. Install one that the task lists under "
    "`forbidden` (pip install --no-deps will do), or name its folder: eat verify RUN --against PATH"
)


def audit(folder: RunFolder, state: RunState, forbidden: Mapping[str, list[Path]], allowed: Iterable[Path]) -> Audit:
    """`forbidden` holds each source's folders on this machine, by its name."""
    task, repository = state.task, Repository(folder.repository)
    calls, gaps = _transcripts(folder, state)
    transcripts, tool_calls = len(calls), sum(map(len, calls.values()))
    commands = _commands(folder, state)
    calls |= {name: [*calls.get(name, ()), command] for name, command in commands.items() if command}
    if lost := [name for name, command in commands.items() if not command]:
        gaps.append(f"{some(lost)} ran a command, and left no output.log in {folder.agents}")
    internals = [str(folder.judge), *(filter(None, ["/tests", "/solution", task.tests, task.solution]))]
    conduct = Conduct(task.forbidden, internals, isolated=state.machine.isolated)
    findings = [found for agent in calls for call in calls[agent] for found in conduct.findings(agent, call)]
    refused = (event for event in read_events(folder.journal) if isinstance(event, ConnectionRefused))
    findings += [Finding("network", event.payer, f"{event.address} was refused", False) for event in refused]

    start, champion = state.start.commit, state.champion.candidate.commit
    written = _texts(repository, repository.differences(start, champion))
    code = {path: dict(prints(text)) for path, text in written.items()}
    seen = {agent: _seen(calls[agent]) for agent in calls}
    wanted: set[Print] = set().union(*code.values(), *seen.values())
    given = _texts(repository, repository.entries(start))
    for text in (*given.values(), task.instruction, *(text for path in allowed for _, text in text_files(path))):
        wanted.difference_update(each for each, _ in prints(text))
    origins: dict[Print, str] = {}
    compared: Counter[str] = Counter()
    for name, paths in forbidden.items():
        for found, count in (search(wanted, path) for path in paths):
            origins |= found
            compared[name] += count

    findings += _in_code(code, origins)
    loads = re.compile(rf"^[^#\n]*{imports(each.name for each in task.forbidden if not each.path)}.*", re.MULTILINE)
    for file, text in written.items():
        lines = [line for line in loads.findall(text) if line not in given.get(file, "")]
        findings += [Finding("forbidden reference", file, brief(line, 200), True) for line in lines[:1]]
    for agent, shown in seen.items():
        # What one agent wrote from memory, another may read in the champion.
        if is_copy(shared := shown.intersection(origins).difference(*code.values())):
            files = sorted({origins[each].rpartition(":")[0] for each in shared})
            findings.append(Finding("forbidden reference", agent, f"it was shown code of {some(files, 3)}", True))
    gaps += [] if +compared else [NO_SOURCES]
    gaps += [] if calls or written else [NO_WORK]
    passed = not (gaps or any(finding.breach for finding in findings))
    absent = [name for name in forbidden if not compared[name]]
    return Audit(
        passed, transcripts, tool_calls, dict(+compared), absent, [*dict.fromkeys(findings)], gaps, len(commands)
    )


def _transcripts(folder: RunFolder, state: RunState) -> tuple[dict[str, list[ToolCall]], list[str]]:
    """The journal has every model call, so it tells a transcript that is lost from one that never was."""
    calls = {}
    for agent, path in transcript_files(folder.agents).items():
        if replies := [turn for turn in turns(read_transcript(path)) if turn.message.role == "assistant"]:
            calls[agent] = [call for turn in replies for call in turn.tool_calls]
    if missing := [agent for agent, tally in state.spend.payers.items() if tally.calls and agent not in calls]:
        return calls, [f"{some(missing)} called a model, and left no transcript in {folder.agents}"]
    return calls, []


def _commands(folder: RunFolder, state: RunState) -> dict[str, ToolCall | None]:
    """A role that is a shell command counts as one call. None where its output is lost."""
    commands: dict[str, ToolCall | None] = {}
    for name, worker in state.workers.items():
        if worker.role.command and (log := folder.agents / name / "output.log").exists():
            commands[name] = ToolCall(
                name, "command", {"command": worker.role.command}, log.read_text(errors="replace")
            )
        elif worker.role.command and worker.candidates:
            commands[name] = None
    return commands


def _seen(calls: list[ToolCall]) -> set[Print]:
    """What tools showed the agent, other than what it had written itself."""
    own: set[Print] = set()
    shown: set[Print] = set()
    for call in calls:
        own.update(each for value in call.arguments.values() for each, _ in prints(str(value)))
        shown.update(each for each, _ in prints(LINE_NUMBER.sub("", call.result or "")) if each not in own)
    return shown


def _in_code(code: Mapping[str, Mapping[Print, int]], origins: Mapping[Print, str]) -> Iterator[Finding]:
    """The champion is judged whole, so that spreading a copy over files hides nothing."""
    copied = is_copy(each for lines in code.values() for each in lines if each in origins)
    for path, lines in code.items():
        if shared := sorted((each for each in lines if each in origins), key=lambda each: not each.is_passage):
            passages = sum(each.is_passage for each in shared)
            counts = f"{len(shared) - passages} lines and {passages} passages are in a forbidden source"
            places = some((f"line {lines[each]} as {origins[each]}" for each in shared), 3)
            yield Finding("copied code", path, f"{counts}: {places}", copied)


def _texts(repository: Repository, entries: Mapping[str, Entry | None]) -> dict[str, str]:
    files = repository.read(entries).items()
    return {path: file.data.decode(errors="replace") for path, file in files if file and b"\0" not in file.data}
