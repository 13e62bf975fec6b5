"""The large tables, a row at a time: one for each model call, tool call, message or event."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from eat.gateway.transcript import Turn, read_transcript, turns
from eat.journal.events import CallReserved, CallSettled, Event
from eat.journal.folder import RunFolder
from eat.journal.store import read_events
from eat.traces import tables as t

Who = tuple[str, str, int | None, str | None]
PART_ITERATIONS = 50


@dataclass
class Details:
    """Has a method for each name in `tables.LARGE`."""

    run: str
    folder: RunFolder
    payers: Mapping[str, t.Payer]
    transcripts: Mapping[str, Path]

    def in_parts(self) -> list["Details"]:
        """At least one, each with the transcripts of some iterations."""
        parts: defaultdict[int, dict[str, Path]] = defaultdict(dict, {0: {}})
        for name, path in self.transcripts.items():
            parts[(self.who(name)[2] or 0) // PART_ITERATIONS][name] = path
        return [replace(self, transcripts=parts[number]) for number in sorted(parts)]

    def model_calls(self) -> Iterator[t.ModelCall]:
        unsettled: dict[int, CallReserved] = {}
        for event in self._journal():
            if isinstance(event, CallReserved):
                unsettled[event.call] = event
            elif isinstance(event, CallSettled):
                asked, usage = unsettled.pop(event.call), event.usage
                call = (*self.who(asked.payer), asked.call, asked.model, asked.at)
                row = t.ModelCall(*call, event.at - asked.at, event.status, event.usd, event.estimated)
                if usage:
                    row.input_tokens, row.cache_write_tokens = usage.input, usage.cache_write + usage.cache_write_1h
                    row.cache_read_tokens, row.output_tokens = usage.cache_read, usage.output
                    row.web_searches = usage.web_searches
                yield row
        for asked in unsettled.values():
            yield t.ModelCall(*self.who(asked.payer), asked.call, asked.model, asked.at, None, None, asked.usd, True)

    def tool_calls(self) -> Iterator[t.ToolCall]:
        for who, step, turn in self._turns():
            for used in turn.tool_calls:
                message = turn.message
                yield t.ToolCall(
                    *who, step, message.call, message.at, used.tool, used.arguments, used.result, used.is_error
                )

    def messages(self) -> Iterator[t.Message]:
        for who, step, turn in self._turns():
            if turn.text or turn.thinking:
                message = turn.message
                yield t.Message(*who, step, message.call, message.at, message.role, turn.text, turn.thinking)

    def events(self) -> Iterator[t.Event]:
        for line, event in enumerate(self._journal(), 1):
            yield t.Event(self.run, line, type(event).__name__, event.at, msgspec.to_builtins(event))

    def _journal(self) -> Iterator[Event]:
        """An imported run has none."""
        return read_events(self.folder.journal) if self.folder.journal.exists() else iter(())

    def _turns(self) -> Iterator[tuple[Who, int, Turn]]:
        for payer, path in self.transcripts.items():
            who = self.who(payer)
            for step, turn in enumerate(turns(read_transcript(path)), 1):
                yield who, step, turn

    def who(self, name: str) -> Who:
        payer = self.payers.get(name)
        return (self.run, name, payer.iteration, payer.role) if payer else (self.run, name, None, None)
