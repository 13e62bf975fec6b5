"""One worker from its checkout to its last commit."""

import asyncio
import os
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from eat.agents.base import Assignment
from eat.agents.programs import find_program, program_mounts
from eat.agents.registry import agent_of, is_unmetered
from eat.briefing.prompts import assignment as render_assignment
from eat.devices.model import Device, device_env, device_mounts
from eat.files import remove
from eat.gateway.account import Account
from eat.gateway.transcript import FILE_NAME, Transcript
from eat.journal.events import Ending, Notice, WorkerEnded
from eat.journal.state import Worker
from eat.judge.judge import require_disk_space
from eat.sandbox.base import HOME, Service, Spec
from eat.sandbox.environment import Environment
from eat.sandbox.mounts import Mount
from eat.sandbox.output import Log
from eat.steps.stage import staged
from eat.text import brief, duration, plain, tail
from eat.threads import to_end
from eat.waiting import Background, first_of
from eat.worker.allowance import Allowance
from eat.worker.caller import serve_client
from eat.worker.commands import Commands
from eat.worker.harness import Harness
from eat.workspace.surroundings import clean_room_covers
from eat.workspace.workspace import Unreadable, Workspace

BIN = "/eat/bin"
AT_ONCE_SEC = 10
BACKOFF_SEC = (1, 2)
MAX_REPORT_CHARS = 6000


class Shift:
    def __init__(self, harness: Harness, worker: Worker, devices: Sequence[Device]) -> None:
        """`devices` are those that the role holds for its whole life."""
        self._harness, self._worker, self._devices = harness, worker, devices
        self._judge = judge = harness.scorer.judge
        self._journal, self._state = harness.scorer.journal, harness.scorer.state
        self._agent = agent_of(worker.role)
        self._folder = judge.folder.agents / worker.id
        self._workspace = Workspace(judge.folder.workspaces / worker.id, judge.task, judge.snapshot, judge.repository)
        self._passed_on = "It was interrupted, and left no hand-over." if self._workspace.exists else ""

    async def work(self) -> None:
        """If this is cancelled the tree stays, and a resumed run carries on from it."""
        worker, workspace, judge = self._worker, self._workspace, self._judge
        assert worker.base is not None
        await to_end(workspace.create, worker.base, worker.branch, judge.view.furnish)
        transcript = self._harness.transcripts[worker.id] = Transcript(self._folder / FILE_NAME, judge.redact)
        async with self._account(transcript) as account:
            allowance = Allowance(self._harness, worker, account)
            commands = Commands(self._harness.scorer, worker, workspace, allowance, account)
            ending, report = await self._attempts(account, allowance, commands)
        del self._harness.transcripts[worker.id]
        require_disk_space(workspace.folder)
        kept = False
        try:
            await commands.submissions.submit_last()
        except Unreadable as error:
            kept, report = True, f"{report}\nIts last tree was not judged. {error}"
            self._journal.append(Notice(f"The last tree of {worker.id} was not judged, and is kept in kept/. {error}"))
        errors = {text: count for text, count in transcript.errors.most_common(3) if count > 1}
        self._journal.append(WorkerEnded(worker.id, ending, plain(report.strip()[-MAX_REPORT_CHARS:]), errors))
        if kept:
            (judge.folder.path / "kept").mkdir(exist_ok=True)
            workspace.tree.rename(judge.folder.path / "kept" / worker.id)
        if not judge.task.stateful:  # Else the verifier has yet to look at it.
            await asyncio.to_thread(remove, workspace.folder)

    def _account(self, transcript: Transcript) -> AbstractAsyncContextManager[Account]:
        needs, access = self._agent.needs, self._harness.access
        if access and not needs.own_key:
            return access.account(self._worker.id, transcript, reports_usage=needs.reports_usage)
        account = Account(self._worker.id, transcript)
        if needs.own_key:
            account.env, account.hosts = {needs.own_key: os.environ[needs.own_key].strip()}, list(needs.hosts)
        return nullcontext(account)

    async def _attempts(self, account: Account, allowance: Allowance, commands: Commands) -> tuple[Ending, str]:
        """An agent that falls silent is started once more, and one that dies at once twice more."""
        name, tally = self._worker.id, self._state.spend.payers[self._worker.id]
        pauses, was_silent = list(BACKOFF_SEC), False
        while True:
            began, before = time.monotonic(), (tally.calls, commands.count)
            account.last_active = began
            ending, report = await self._attempt(account, allowance, commands)
            idle = before == (tally.calls, commands.count) and time.monotonic() < began + AT_ONCE_SEC
            if ending == "silent" and not was_silent:
                quiet = duration(self._state.settings.silence_sec)
                self._journal.append(Notice(f"{name} did nothing for {quiet}, and is started again from its tree."))
                was_silent, self._passed_on = True, f"It was stopped after {quiet} without any activity."
            elif ending == "failed" and idle and pauses and not await self._has_edits():
                why = brief(tail(report, 2), 200)
                self._journal.append(Notice(f"{name} failed at once ({why}). Trying again in {pauses[0]} s."))
                await asyncio.sleep(pauses.pop(0))
            else:
                return ending, report

    async def _has_edits(self) -> bool:
        try:
            return bool((await asyncio.to_thread(self._workspace.edits, self._judge.redact)).files)
        except Unreadable:
            return True

    async def _attempt(self, account: Account, allowance: Allowance, commands: Commands) -> tuple[Ending, str]:
        worker, view, calls = self._worker, self._judge.view, Background(self._harness.failed)

        def prompt(passed_on: str) -> str:
            left = allowance.left_sec
            usd = None if is_unmetered(worker.role) else allowance.left_usd
            limits = {"usd": usd, "minutes": None if left is None else left / 60}
            return render_assignment(self._state, worker, passed_on=passed_on or self._passed_on, **limits)

        async def agent(log: Log) -> tuple[Ending, str]:
            spec = self._spec(allowance, serve_client(commands.answer, calls))
            hosts = view.task.worker_hosts(self._state.settings.allow_hosts)
            assignment = Assignment(
                worker=worker,
                journal=self._journal,
                sandbox=self._judge.sandbox,
                spec=account.connect(spec, hosts, self._journal),
                wrap=lambda argv: view.command('PATH="$EAT_BIN:$PATH" exec "$@"', *argv),
                access=self._harness.access,
                account=account,
                folder=self._folder,
                log=log,
                prompt=prompt,
                warning=allowance.warning,
            )
            async with staged(assignment) as assignment:
                ok, text = await self._agent.work(assignment)
            out_of_money = account.refused_at or (account.cut_short and not ok)
            return "budget" if out_of_money else "finished" if ok else "failed", text

        async def limit(log: Log) -> tuple[Ending, str]:
            while (ending := allowance.ending()) is None:
                await self._journal.until(allowance.ending)
            return ending, tail(log.recent, 10)

        try:
            with Log(self._folder / "output.log", self._judge.redact) as log:
                return await first_of(limit(log), agent(log))
        finally:
            await calls.cancel()

    def _spec(self, allowance: Allowance, service: Service) -> Spec:
        worker, judge, left_sec = self._worker, self._judge, allowance.left_sec
        env = {"EAT_ROLE": worker.role.name, "EAT_ITER": str(worker.iteration), "EAT_BIN": BIN}
        env |= {} if judge.view.environment.start else {"EAT_CACHE": HOME}
        env |= {"EAT_BUDGET_USD": f"{allowance.left_usd:.4f}"} if self._harness.access else {}
        env |= {"EAT_DEADLINE": f"{time.time() + left_sec:.0f}"} if left_sec is not None else {}
        spec = judge.view.spec(
            self._workspace.tree,
            self._workspace.folder,
            judge.folder.shared_objects,
            mounts=[Mount(str(judge.folder.client), BIN), *device_mounts(self._devices)],
            env=env | device_env(self._devices, isolated=judge.sandbox.isolated),
            cpus=judge.pool.agent_cpus,
        )
        program = find_program(name, os.environ) if (name := self._agent.needs.program) else []
        mounts = program_mounts(program, spec.mounts, judge.view.private) if program else []
        mounts += clean_room_covers(judge.task, Environment(), mounts)
        return replace(spec, mounts=[*spec.mounts, *mounts], services=[service])
