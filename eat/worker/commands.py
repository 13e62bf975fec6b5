"""What `eat` does for a worker."""

import asyncio
import posixpath
import time
from collections.abc import Awaitable, Callable
from functools import partial

from eat.briefing.prompts import render
from eat.errors import BadInput
from eat.gateway.account import Account
from eat.journal.events import NoteAdded, Result
from eat.journal.state import Worker
from eat.judge.duel import eval_noise
from eat.judge.judge import Job
from eat.judge.scorer import Scorer
from eat.tasks.kinds import is_pass_or_fail
from eat.text import number, plain, some, tail
from eat.worker.allowance import Allowance
from eat.worker.arguments import USAGE, parse
from eat.worker.caller import Caller
from eat.worker.compare import Comparisons
from eat.worker.gpu import run_on_devices
from eat.worker.submissions import Submissions
from eat.worker.tune import tune
from eat.workspace.workspace import Unreadable, Workspace

MAX_NOTE_CHARS, MAX_NOTES = 4000, 200
SHOWN_LINES, SHOWN_METRICS, SHOWN_DIFF_CHARS = 25, 24, 12_000


class Commands:
    def __init__(
        self, scorer: Scorer, worker: Worker, workspace: Workspace, allowance: Allowance, account: Account
    ) -> None:
        self._scorer, self._state, self._repository = scorer, scorer.state, scorer.judge.repository
        self._worker, self._allowance, self._account = worker, allowance, account
        self.submissions = Submissions(scorer, worker, workspace)
        self._comparisons = Comparisons(scorer, worker, allowance)
        self.count = 0
        self._handlers: dict[str, Callable[..., Awaitable[int]]] = {
            "eval": self._eval,
            "gpu": partial(run_on_devices, scorer, worker, workspace),
            "tune": self._tune,
            "note": self._note,
            "history": self._history,
            "restore": self._restore,
            "help": self._help,
        }

    async def answer(self, caller: Caller) -> int:
        self.count += 1
        self._allowance.commands_open += 1
        try:
            options = vars(parse(caller.arguments))
            command = options.pop("command")
            if is_pass_or_fail(self._state.task):
                raise BadInput("This task is verified once, when you have ended, so `eat` has nothing to offer here.")
            self._account.transcript.activity = f"eat {command}"
            status = await self._handlers[command](caller, **options)
        except (BadInput, Unreadable) as error:
            caller.warn(f"eat: {error}")
            status = 1 if caller.arguments[:1] == ["eval"] else 2
        finally:
            self._allowance.commands_open -= 1
            self._account.last_active = time.monotonic()
        if warning := self._allowance.warning():
            caller.warn(warning)
        return status

    async def _eval(self, caller: Caller, message: str, quick: bool = False, against: str | None = None) -> int:
        if quick:
            commit, left_out = await self.submissions.draft("A quick check")
            job = Job(commit.id, self._scorer.fresh_seed(), quick_for=self._worker.id)
            [measured] = await self._scorer.measure(self._worker.id, "quick", job)
            await self._show(caller, measured.result, measured.log)
            return _conclude(caller, "A quick check, which is never ranked", measured.result, left_out, [])
        opponent = None if against is None else await self._comparisons.opponent(against)
        earlier = len(self._worker.candidates)
        candidate, left_out = await self.submissions.submit(message)
        await self._scorer.scored(candidate)
        result, is_new = candidate.result, len(self._worker.candidates) > earlier
        name = f"Candidate {candidate.short}" if is_new else f"Unchanged since {candidate.short}"
        if is_new or not opponent or result.score is None:
            await self._show(caller, result, candidate.log)
            name += "" if is_new else ", so not measured again"
        remarks = (
            [await self._comparisons.compare(candidate, opponent)] if opponent and result.score is not None else []
        )
        return _conclude(caller, name, result, left_out, [*remarks, self._standing()])

    def _standing(self) -> str:
        best = self._state.best(self._worker.candidates)
        yours = f"Your best is {number(best.result.score)} ({best.short}). " if best else ""
        sd = eval_noise(self._state, best.result.score if best else None)
        noise = f" Readings vary by about {sd:.2g}." if sd else ""
        return f"{yours}The champion has {number(self._state.champion.score)}.{noise}{self._allowance.rest()}"

    async def _show(self, caller: Caller, result: Result, log: str) -> None:
        path, shown = self._scorer.judge.folder.path / log, ""
        if self._state.task.shows_log and path.is_file():
            output = path.read_bytes()
            repeated = ("SCORE:", "METRIC ") if result.score is not None else ()
            lines = output[-20_000:].decode(errors="replace").splitlines()
            rest = "\n".join(line for line in lines if not line.startswith(repeated))
            if shown := tail(rest, SHOWN_LINES):
                caller.say(shown)
            if len(shown) < len(plain(rest).strip()) or len(result.metrics) > SHOWN_METRICS:
                caller.say(f"The full log: {await caller.attach(path.name, output)}")
        if metrics := [f"{name} {x:.4g}" for name, x in result.metrics.items() if not _has_row(shown, name, x)]:
            caller.say(f"Metrics: {some(metrics, SHOWN_METRICS)}")

    async def _tune(self, caller: Caller, names: list[str], trials: int, method: str) -> int:
        summary = await tune(
            self._scorer, self._worker, self.submissions, self._allowance, caller, names, trials, method
        )
        return await self._eval(caller, summary)

    async def _note(self, caller: Caller, text: str) -> int:
        worker, text = self._worker, plain(text).strip()
        if not text or len(text) > MAX_NOTE_CHARS:
            raise BadInput(f'A note has 1 to {MAX_NOTE_CHARS} characters: eat note "what you learned"')
        if sum(note.author == worker.id for note in self._state.all_notes) >= MAX_NOTES:
            raise BadInput(f"A worker may write {MAX_NOTES} notes. Put the rest in your report.")
        self._scorer.journal.append(NoteAdded(worker.id, text, self.submissions.head.commit))
        caller.say("Noted.")
        return 0

    async def _history(self, caller: Caller, commit: str | None) -> int:
        if commit is None:
            shown = render("history", state=self._state, worker=self._worker)
            caller.say(shown)
            notes = render("notes", state=self._state, reader=self._worker)
            if any(note.partition(": ")[2] not in shown for note in notes.splitlines()):
                caller.say(f"All notes in full, one a line: {await caller.attach('notes.md', notes.encode())}")
            return 0
        candidate = self._state.find(commit)
        caller.say(render("candidate", state=self._state, candidate=candidate))
        if candidate.worker and not candidate.void:
            since = candidate.parents[0] if candidate.is_merge else candidate.worker.base or ""
            diff = await asyncio.to_thread(self._repository.diff, since, candidate.commit)
            caller.say(f"Its changes since {since[:8]}:\n{plain(diff[:SHOWN_DIFF_CHARS])}")
            if len(diff) > SHOWN_DIFF_CHARS:
                caller.say(f"The whole diff: {await caller.attach(f'{candidate.short}.diff', diff.encode())}")
        return 0

    async def _restore(self, caller: Caller, commit: str, paths: list[str]) -> int:
        candidate = self._state.find(commit)
        if candidate.void:
            raise BadInput(f"{candidate.short} was withdrawn, and nothing may be built on it.")
        root = caller.env.get("EAT_ROOT", self._state.task.root)
        wanted = [posixpath.relpath(posixpath.join(caller.cwd, path), root) + "/" for path in paths] or ["./"]
        now, _ = await self.submissions.draft("Before a restore")
        changes = await asyncio.to_thread(self._repository.differences, now.id, candidate.commit)
        chosen = {p: entry for p, entry in changes.items() if "./" in wanted or f"{p}/".startswith(tuple(wanted))}
        self.submissions.borrowed += [candidate.commit] if chosen else []
        await caller.write(await asyncio.to_thread(self._repository.read, chosen))
        caller.say(f"Restored from {candidate.short}: {some(chosen, 10)}" if chosen else "Nothing there differs.")
        return 0

    async def _help(self, caller: Caller) -> int:
        caller.say(USAGE)
        return 0


def _has_row(log: str, metric: str, value: float) -> bool:
    """Whether a table in the log, such as a kernel eval's, already gives the metric."""
    return any(words[:1] == [metric] and f"{value:.2f}x" in words for words in map(str.split, log.splitlines()))


def _conclude(caller: Caller, name: str, result: Result, left_out: list[str], remarks: list[str]) -> int:
    if left_out:
        caller.say(f"Left out, as not editable or compiled: {some(left_out)}")
    caller.say(f"{name}: {result.outcome}{', ' + result.reason if result.reason else ''}.")
    if result.score is None:
        return 1
    caller.say("\n".join([*remarks, f"SCORE: {result.score:.12g}"]))
    return 0
