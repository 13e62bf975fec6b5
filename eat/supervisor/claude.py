"""The Claude supervisor: reads the briefing and the run, and submits a team through `propose_team`."""

import asyncio
from typing import Any

import msgspec

from eat.agents.context import HANDOVER_TOKENS
from eat.briefing.library import borrow
from eat.briefing.prompts import render
from eat.claude.program import Options
from eat.claude.session import Answer, Steer, Tool, converse
from eat.documents import convert
from eat.errors import BadInput, CannotGoOn
from eat.files import remove
from eat.journal.events import HandedOver, Notice
from eat.supervisor.base import OutOfMoney, Room
from eat.supervisor.briefing import briefing, latest_workers, record
from eat.supervisor.changes import write_changes
from eat.supervisor.choices import choice_problems, lineage_problems, name_parents
from eat.supervisor.office import READ_TOOLS, Office
from eat.supervisor.teams import team_problems
from eat.team import Team
from eat.text import brief, dollars

MAX_TURNS, ATTEMPTS = 40, 3
HURRY_SHARE = 0.15
"""When its reading has cost this part of an iteration's dollars, it is told to decide."""
REMINDER = "No team has been accepted yet. Submit one with the propose_team tool."


def team_schema() -> dict[str, Any]:
    """Written out in place, since models follow a schema better than its references."""
    definitions = msgspec.json.schema(Team)["$defs"]
    del definitions["Role"]["properties"]["options"]  # Only the user gives these.

    def inline(node: Any) -> Any:
        if isinstance(node, dict):
            own = {key: inline(value) for key, value in node.items() if key not in ("$ref", "title")}
            return inline(definitions[node["$ref"].rpartition("/")[2]]) | own if "$ref" in node else own
        return [inline(item) for item in node] if isinstance(node, list) else node

    return {**inline(definitions["Team"]), "required": ["diagnosis", "roles"]}


class ClaudeSupervisor:
    iterations_ahead = 8

    def __init__(self, office: Office) -> None:
        self._office, self._journal, self._state = office, office.journal, office.journal.state
        self.slots_needed = (self._state.settings.team_size + 1) // 2
        self._library = borrow(self._state.task.name) if self._state.settings.library else []
        self._conversation_usd: float | None = None
        """What the conversation that a persistent supervisor will continue has cost."""

    async def propose(self, room: Room) -> Team:
        payer = f"supervisor-{len(self._state.iterations) + 1}"
        tally = self._state.spend.payers[payer]
        for attempt in range(ATTEMPTS):
            refusals = tally.refusals
            team, answer = await self._consult(payer, room)
            if team:
                return team
            if tally.refusals > refusals:
                raise OutOfMoney
            self._journal.append(Notice(f"The supervisor gave no valid team: {brief(answer.text, 300)}"))
            await asyncio.sleep(2**attempt)
        raise CannotGoOn(
            f"The supervisor gave no valid team in {ATTEMPTS} tries. See agents/{payer} in the run's folder."
        )

    async def _consult(self, payer: str, room: Room) -> tuple[Team | None, Answer]:
        state, prices, folder = self._state, self._office.access.prices, self._office.judge.folder
        tally = state.spend.payers[payer]
        accepted: list[Team] = []
        reminders = [REMINDER]

        async def submit(arguments: dict[str, Any]) -> tuple[str, bool]:
            try:
                team = convert(arguments, Team)
                name_parents(team, state)
                problems = team_problems(team, room, prices, state) or [
                    *choice_problems(team, prices, state),
                    *lineage_problems(team, state, [entry.role for entry in self._library]),
                ]
            except BadInput as error:
                problems = list(error.problems)
            if problems:
                return "The team was refused:\n" + "\n".join(f"- {problem}" for problem in problems), True
            accepted.append(team)
            return "Accepted.", False

        def steer() -> Steer:
            dear = tally.settled_usd > HURRY_SHARE * room.suggested_usd
            hurry = f"EAT: this turn has cost {dollars(tally.settled_usd)} of the team's money. Submit the team now."
            return Steer(hurry if dear else "", stop=bool(accepted))

        repository, champion = self._office.judge.repository, state.champion.candidate.commit
        files = await asyncio.to_thread(repository.entries, champion)
        changes = await asyncio.to_thread(write_changes, state, latest_workers(state), repository, folder.agents)
        home = folder.work / "supervisor"
        if self._conversation_usd is None:
            await asyncio.to_thread(remove, home)
        options = Options(
            model=prices.of(state.settings.supervising_model).model,
            system=render("supervisor", task=state.task, settings=state.settings),
            tools=READ_TOOLS,
            max_turns=MAX_TURNS,
            resume_usd=self._conversation_usd,
        )
        async with self._office.seat(
            payer,
            home,
            tree=("champion", champion),
            files={"record.md": record(state, self._library)},
            views=[folder.agents, folder.diffs, *([folder.evals] if state.task.shows_log else [])],
        ) as seat:
            answer = await converse(
                seat,
                options,
                briefing(state, room, prices, self._library, list(filter(state.task.is_editable, files)), changes),
                tools=[Tool("propose_team", "Submit your diagnosis and the next team.", team_schema(), submit)],
                steer=steer,
                follow_up=lambda: reminders.pop() if reminders and not accepted else None,
            )
        await self._journal.until(lambda: not tally.open)
        self._conversation_usd = None
        if state.settings.supervisor == "persistent" and accepted and answer.ok:
            # The briefing holds what a fresh supervisor needs, so a hand-over is only a new conversation.
            if tally.context_tokens > HANDOVER_TOKENS:
                self._journal.append(HandedOver(payer, tally.context_tokens))
            else:
                self._conversation_usd = answer.total_usd
        return (accepted[0] if accepted else None), answer
