"""An imported run's folder: a copy of the original's files, and the same tables made from them."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from eat.errors import BadInput
from eat.gateway.transcript import FILE_NAME, read_transcript
from eat.journal.folder import RunFolder
from eat.judge.scores import finite
from eat.traces import tables as t
from eat.traces.atif import Json, trajectory
from eat.traces.lineage import link_parents
from eat.traces.original import MANIFEST
from eat.traces.original.files import budget_usd, read
from eat.traces.original.log import LEDGER, NOTES, RESULTS, Round, known_sum, log_files, rounds

LOG = "original"
ROUNDING_USD = 0.01


class Manifest(msgspec.Struct):
    format: Literal[1]
    origin: str
    task: str | None
    direction: Literal["maximize", "minimize"]
    labels: dict[str, str]


class Imported:
    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._log = folder, folder.path / LOG

    def files(self) -> Iterable[Path]:
        return [self._folder.path / MANIFEST, *log_files(self._log)]

    def manifest(self) -> Manifest:
        path = self._folder.path / MANIFEST
        try:
            return msgspec.json.decode(path.read_bytes(), type=Manifest)
        except msgspec.DecodeError as error:
            raise BadInput(f"{path} can't be read ({error}). Upgrade EAT, or import the log again.") from None

    def summary(self, run: str, checkpoint: object = None) -> t.Summary:
        manifest, played = self.manifest(), rounds(self._log)
        summary = t.Summary([], [], [], [], [], [], list(_reported(run, read(self._log / RESULTS))), [], [])
        for one in played:
            _add(summary, run, one, 1 if manifest.direction == "maximize" else -1)
        link_parents(summary.roles)
        if notes := read(self._log / NOTES).strip():
            summary.notes.append(t.Note(run, author="user", text=notes))
        last = summary.iterations[-1] if played else None
        summary.runs.append(
            t.Run(
                run,
                source="original",
                task=manifest.task or next((one.task for one in played if one.task), None),
                direction=manifest.direction,
                iterations=len(played),
                best_score=last.best_score if last else None,
                spent_usd=last.spent_usd if last else None,
                budget_usd=budget_usd(read(self._log / LEDGER)),
                labels=manifest.labels,
            )
        )
        return summary

    def trajectories(self) -> Iterator[tuple[str, Json]]:
        for one in rounds(self._log):
            for agent in one.agents:
                if (path := self._folder.agents / agent.payer / FILE_NAME).is_file():
                    run = self._folder.path.name
                    made = trajectory(
                        read_transcript(path),
                        {},
                        session=f"{run}/{agent.payer}",
                        agent=agent.output.agent or "unknown",
                        version="unknown",
                        usd=one.supervisor_usd if agent.kind == "supervisor" else agent.output.usd,
                        extra={"run": run, "payer": agent.payer, "iteration": one.number, "role": agent.plan.name},
                    )
                    yield agent.payer, made


def _add(summary: t.Summary, run: str, one: Round, sign: int) -> None:
    """The original has no gate, so its champions are its best single evals."""
    before = summary.iterations[-1] if summary.iterations else None
    spent = known_sum([before.spent_usd if before else None, one.supervisor_usd, one.team_usd])
    best = before.best_score if before else None
    gain = None if one.score is None or best is None else sign * (one.score - best)
    improved = one.score is not None and (gain is None or gain > 0)
    if improved:
        best, number = one.score, len(summary.champions)
        champion = t.Champion(run, number=number, iteration=one.number, spent_usd=spent, score=best, gain=gain)
        summary.champions.append(champion)
    if one.outcome:
        result = t.Candidate(
            run, commit=None, iteration=one.number, spent_usd=spent, outcome=one.outcome, score=one.score, promoted=None
        )
        summary.candidates.append(result)
    roles = list(_roles(run, one))
    summary.roles += roles
    summary.payers += _payers(run, one)
    summary.iterations.append(
        t.Iteration(
            run,
            iteration=one.number,
            diagnosis=one.diagnosis,
            # Without its configuration, a team's files may be only some of them.
            roles=len(roles) if any(role.after is not None for role in roles) else None,
            supervisor_usd=one.supervisor_usd,
            team_usd=one.team_usd,
            spent_usd=spent,
            score=one.score,
            best_score=best,
            improved=None if one.outcome is None or (improved and gain is None) else improved,
        )
    )


def _roles(run: str, one: Round) -> Iterator[t.Role]:
    for agent in (agent for agent in one.agents if agent.kind == "worker"):
        plan, output = agent.plan, agent.output
        yield t.Role(
            run,
            worker=agent.payer,
            iteration=one.number,
            role=plan.name,
            line=plan.name,
            parent=None,
            agent=output.agent,
            model=output.model or plan.model,
            prompt=plan.prompt,
            after=plan.after,
            minutes=plan.minutes,
            sec=output.sec,
            ending=output.ending,
            usd=output.usd,
            report=output.report,
        )


def _payers(run: str, one: Round) -> Iterator[t.Payer]:
    """Dollars that the ledger books to the team, and no agent's file explains, go to the payer `team-N`."""
    team = [agent for agent in one.agents if agent.kind != "supervisor"]
    yield t.Payer(
        run, payer=f"supervisor-{one.number}", kind="supervisor", iteration=one.number, usd=one.supervisor_usd
    )
    for agent in team:
        output, role = agent.output, agent.plan.name if agent.kind == "worker" else None
        model = output.model or agent.plan.model
        payer = t.Payer(
            run, payer=agent.payer, kind=agent.kind, iteration=one.number, role=role, model=model, usd=output.usd
        )
        yield msgspec.structs.replace(payer, **output.tokens)
    rest = (one.team_usd or 0) - sum(agent.output.usd or 0 for agent in team)
    if rest >= ROUNDING_USD:
        yield t.Payer(run, payer=f"team-{one.number}", kind="team", iteration=one.number, usd=rest)


def _reported(run: str, results: str) -> Iterator[t.Measurement]:
    """Agents write results.tsv themselves, so its scores are never ranked."""
    lines = (line[:10_000].replace("\0", "") for line in results.splitlines())
    for commit, score, _, _, status, description, *_ in (
        [cell.strip() for cell in cells] + [""] * 6 for cells in csv.reader(lines, "excel-tab", quoting=csv.QUOTE_NONE)
    ):
        if commit and score and commit.lower() != "commit":
            reason = ": ".join(filter(None, [status, description])) or None
            yield t.Measurement(
                run, commit=commit, purpose="reported", outcome=None, score=finite(score), reason=reason
            )
