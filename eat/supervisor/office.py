"""Where a model that only reads does its work: a sandbox with no shell, and read-only views of the run."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from eat.claude.session import Seat
from eat.files import remove
from eat.gateway.account import Access
from eat.gateway.transcript import FILE_NAME, Transcript
from eat.journal.journal import Journal
from eat.judge.judge import Judge
from eat.sandbox.base import Spec
from eat.sandbox.mounts import Mount, system_mounts
from eat.sandbox.output import Log
from eat.threads import to_end
from eat.workspace.tree import check_out

ROOT = "/eat/run"
READ_TOOLS = ["Read", "Grep", "Glob"]


class Office:
    def __init__(self, judge: Judge, journal: Journal, access: Access) -> None:
        self.judge, self.journal, self.access = judge, journal, access

    @asynccontextmanager
    async def seat(
        self, payer: str, home: Path, *, tree: tuple[str, str], files: Mapping[str, str], views: list[Path]
    ) -> AsyncIterator[Seat]:
        """Its working folder holds `files`, the run's folders `views`, and a commit checked out under a name."""
        judge, folder = self.judge, self.judge.folder.agents / payer
        for path in (folder, *views):
            path.mkdir(parents=True, exist_ok=True)
        desk = home / "desk"
        await to_end(self._lay_out, desk, tree, files, views)
        transcript = Transcript(folder / FILE_NAME, judge.redact)
        async with self.access.account(payer, transcript) as account:
            spec = Spec(
                cwd=ROOT,
                mounts=[
                    *system_mounts(private=judge.view.private),
                    Mount(str(desk), ROOT),
                    *(Mount(str(view), f"{ROOT}/{view.name}") for view in views),
                ],
                env={"PATH": os.defpath},
                scratch=home,
                memory_bytes=judge.view.memory_bytes,
                cpus=judge.pool.agent_cpus,
            )
            with Log(folder / "output.log", judge.redact) as log:
                spec = account.connect(spec, [], self.journal)
                yield Seat(judge.sandbox, spec, account, self.access.health, folder, log)

    def _lay_out(self, desk: Path, tree: tuple[str, str], files: Mapping[str, str], views: list[Path]) -> None:
        remove(desk)
        name, commit = tree
        check_out(self.judge.repository, commit, desk / name, [])
        remove(desk / name / ".git")
        for name, text in files.items():
            (desk / name).write_text(text)
        for view in views if self.judge.sandbox.isolated else ():
            (desk / view.name).mkdir()
