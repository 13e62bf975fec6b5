"""One start of a run's process: its parts put together, and how it is interrupted and ended."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import msgspec
import structlog

from eat.errors import BadInput, CannotGoOn
from eat.files import remove
from eat.gateway.access import open_access
from eat.gateway.ledger import Ledger
from eat.journal.events import Decided, Event, Heartbeat, Notice, RunEnded, RunPaused, StopReason, Voided
from eat.journal.journal import Journal
from eat.judge.judge import Judge
from eat.judge.scorer import Scorer
from eat.run.control import Answer, Request, amend, update_library
from eat.run.equipment import Equipment
from eat.run.stopping import urgent_reason
from eat.waiting import Background, first_of
from eat.worker.caller import install_client
from eat.worker.harness import Harness
from eat.workspace.tree import share_snapshot

TICK_SEC, HEARTBEAT_SEC = 0.2, 60
STOP_SEC, REPLY_SEC = 6, 2
"""After a stop, how long judging may go on, and then how long calls in flight may take to report their usage."""
log = structlog.get_logger()


def handle_signals(stop: Callable[[], None], pause: Callable[[], None]) -> None:
    """Ctrl-C stops. A shutdown or a closed terminal pauses, unless `nohup` says otherwise."""
    handlers = {signal.SIGINT: stop, signal.SIGTERM: pause}
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        handlers[signal.SIGHUP] = pause
    for number, handler in handlers.items():
        asyncio.get_running_loop().add_signal_handler(number, handler)


class Run:
    def __init__(self, journal: Journal, judge: Judge, equipment: Equipment) -> None:
        self.journal, self.state, self._judge, self._equipment = journal, journal.state, judge, equipment
        self._ending: RunEnded | RunPaused | None = None
        """Set when everything must end now."""
        self.stopping = self._at_once = False
        self._background = Background(self._fail)
        access = open_access(equipment.payment, equipment.prices, journal, self.pause) if equipment.payment else None
        self.harness = Harness(Scorer(judge, journal, self._background.spawn), access, self._winding_down, self._fail)

    def stop(self) -> None:
        """Workers end, and what they leave is judged for a few seconds. A second call ends the run at once."""
        if self.stopping:
            self._at_once = True
            self._end(RunEnded("user"))
        self.stopping = True
        self.journal.wake()

    def pause(self, message: str = "") -> None:
        """Workers keep their trees, and go on from them when the run is resumed."""
        self._end(RunPaused(message))

    async def conduct(self) -> RunEnded | RunPaused:
        """As the one run of its process."""
        handle_signals(self.stop, self.pause)
        return await self.carry_out()

    async def carry_out(self) -> RunEnded | RunPaused:
        access = self.harness.access
        async with self._controls():
            if access:
                await access.start()
            try:
                self._background.spawn(self._begin())
                self._background.spawn(self._tick())
                await first_of(self.journal.until(lambda: self._ending), self._end_after_stop())
            finally:
                await self._background.cancel()
                if access:
                    await access.close(0 if self._at_once else REPLY_SEC)
            return self._close()

    async def _begin(self) -> None:
        await asyncio.to_thread(self._set_up)
        Ledger(self.journal).write_off_all()
        self.journal.listeners.append(self._keep_champion_branch)
        self._end(RunEnded(await self._work()))

    async def _work(self) -> StopReason:
        from eat.judge.gate import Gate  # It imports SciPy, which one agent's trial has no use for.
        from eat.run.loop import Loop
        from eat.run.staff import choose_review, choose_supervisor

        gate = Gate(self.harness.scorer, choose_review(self.harness, self._equipment.payment))
        loop = Loop(self.harness, gate, choose_supervisor(self.harness), self._equipment.prices, self._background)
        return await loop.evolve()

    def _set_up(self) -> None:
        """Also clears away whatever a killed process left."""
        folder, repository = self._judge.folder, self._judge.repository
        repository.drop_stale_locks()
        repository.point("champion", self.state.champion.candidate.commit)
        live = {folder.workspaces / name for name in self.state.live}
        for leftover in {*folder.work.glob("jobs/*"), *folder.workspaces.glob("*")} - live:
            remove(leftover)
        share_snapshot(repository, self._judge.snapshot, folder.shared_objects)
        install_client(folder.client)

    def _close(self) -> RunEnded | RunPaused:
        assert self._ending is not None
        try:
            Ledger(self.journal).write_off_all()
            if problem := update_library(self.state):
                self.journal.append(Notice(problem))
            self.journal.append(self._ending)
        except CannotGoOn as error:
            return RunEnded("error", str(error))
        if not self.state.live:
            remove(self._judge.folder.work)
        return self._ending

    def _winding_down(self) -> bool:
        return self.stopping or urgent_reason(self.state, self.journal.clock_sec) is not None

    def _end(self, ending: RunEnded | RunPaused) -> None:
        self._ending = self._ending or ending
        self.journal.wake()

    def _fail(self, error: BaseException) -> None:
        log.error("failure", exc_info=error)
        expected = isinstance(error, CannotGoOn | BadInput | OSError)
        message = str(error) if expected else f"A fault in EAT: {error!r}. Its traceback is in the run's run.log."
        self._end(RunEnded("error", message))

    async def _end_after_stop(self) -> None:
        await self.journal.until(lambda: self.stopping)
        await asyncio.sleep(STOP_SEC)
        self._end(RunEnded("user"))

    async def _tick(self) -> None:
        """Limits of time are conditions on the journal too, so its waiters are woken even when nothing happens."""
        while not self.journal.failure:
            await asyncio.sleep(TICK_SEC)
            self.journal.wake()
            if self.journal.clock_sec > self.state.elapsed_sec + HEARTBEAT_SEC:
                self.journal.append(Heartbeat())
        raise self.journal.failure

    def _keep_champion_branch(self, event: Event) -> None:
        if isinstance(event, Voided) or (isinstance(event, Decided) and event.promoted):
            self._judge.repository.point("champion", self.state.champion.candidate.commit)

    @asynccontextmanager
    async def _controls(self) -> AsyncIterator[None]:
        with self._judge.folder.socket_path() as path:
            with closing(await asyncio.start_unix_server(self._answer, path)):
                os.chmod(path, 0o600)
                yield
            Path(path).unlink(missing_ok=True)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, ValueError):
            request = msgspec.json.decode(await reader.readline(), type=Request)
            answer = Answer("")
            try:
                match request.action:
                    case "pause":
                        self.pause()
                    case "stop":
                        self.stop()
                    case "note" | "void":
                        answer = Answer(amend(self.journal, self._judge.folder, request, self.journal.append))
            except (BadInput, CannotGoOn) as error:
                answer = Answer(str(error), refused=True)
            writer.write(msgspec.json.encode(answer) + b"\n")
