"""A run's state as tables. Who is champion, what is void and who earned what are the fold's answers."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from eat.briefing.evidence import gains
from eat.journal.folder import RunFolder
from eat.journal.state import Candidate, RunState
from eat.traces import tables as t
from eat.traces.champions import champions_of
from eat.traces.checkpoint import Checkpoint
from eat.traces.lineage import link_parents
from eat.traces.timeline import Timeline


def summarize(run: str, folder: RunFolder, checkpoint: Checkpoint) -> t.Summary:
    live = folder.is_live()  # First, or a run that ends meanwhile would seem interrupted.
    timeline = checkpoint.timeline(run, folder.journal)
    state, payers, champions = timeline.state, list(_payers(timeline)), list(champions_of(timeline))
    standing = set(map(id, state.notes))
    notes = [
        t.Note(run, author=n.author, elapsed_sec=sec, text=n.text, commit=n.commit or None, void=id(n) not in standing)
        for n, sec in zip(state.all_notes, timeline.noted_sec, strict=True)
    ]
    return t.Summary(
        runs=[_run(run, state, live)],
        iterations=list(_iterations(run, state, payers, champions)),
        roles=link_parents(list(_roles(run, state))),
        payers=payers,
        candidates=list(_candidates(timeline)),
        champions=champions,
        measurements=timeline.measurements,
        jobs=timeline.jobs,
        notes=notes,
    )


def _run(run: str, state: RunState, live: bool) -> t.Run:
    gain, limits, sign, trial = state.gain, state.limits, state.task.sign, state.first.trial
    low, high = sorted(sign * bound for bound in gain.interval) if gain and gain.interval else (None, None)
    return t.Run(
        run,
        source="eat",
        task=state.task.name,
        direction=state.task.config.direction,
        state=state.condition(live),
        stop_reason=state.stop_reason,
        started_at=state.first.at,
        elapsed_sec=state.elapsed_sec,
        iterations=len(state.iterations),
        start_score=state.start.result.score,
        best_score=state.verdict.result.score if state.verdict else state.champion.score,
        champion=(state.verdict or state.champion.candidate).commit,
        gain=sign * (gain.champion - gain.start)
        if gain and gain.champion is not None and gain.start is not None
        else None,
        gain_low=low,
        gain_high=high,
        gain_claimed=gain.claimed if gain else None,
        spent_usd=state.spend.total.spent_usd,
        estimated_usd=state.spend.total.estimated_usd,
        budget_usd=limits.budget_usd,
        max_iterations=limits.iterations,
        max_time_sec=limits.time_sec,
        target=limits.target,
        devices=list(state.machine.devices),
        has_gpus=state.machine.has_gpus,
        version=state.machine.versions.get("eat"),
        benchmark=trial.benchmark if trial else None,
        contestant=trial.agent if trial else None,
        labels=state.settings.labels,
        settings=msgspec.to_builtins(msgspec.structs.asdict(state.settings)),
    )


def _payers(timeline: Timeline) -> Iterator[t.Payer]:
    state = timeline.state
    reviewed = {f"review-{c.short}": c.worker.iteration for c in state.candidates.values() if c.worker}
    for name in dict.fromkeys([*timeline.tokens, *state.workers]):
        worker, tally, tokens = state.workers.get(name), state.spend.payers[name], timeline.tokens[name]
        kind, _, number = name.partition("-")
        yield t.Payer(
            timeline.run,
            payer=name,
            kind="worker" if worker else kind,
            iteration=worker.iteration if worker else int(number) if kind == "supervisor" else reviewed.get(name),
            role=worker.role.name if worker else None,
            model=tokens.model,
            usd=tally.spent_usd,
            estimated_usd=tally.estimated_usd,
            calls=tally.calls,
            input_tokens=tokens.input,
            cache_write_tokens=tokens.cache_write,
            cache_read_tokens=tokens.cache_read,
            output_tokens=tokens.output,
        )


def _iterations(run: str, state: RunState, payers: list[t.Payer], reigns: list[t.Champion]) -> Iterator[t.Iteration]:
    usd: defaultdict[int | None, float] = defaultdict(float)
    for payer in payers:
        usd[payer.iteration] += payer.usd or 0
    crowned, spent, champion = {reign.iteration: reign for reign in reigns}, 0.0, reigns[0]
    for iteration in state.iterations:
        number, workers = iteration.number, iteration.workers
        team_usd = sum(state.spend.payers[worker.id].spent_usd for worker in workers)
        spent, champion = spent + usd[number], crowned.get(number, champion)
        yield t.Iteration(
            run,
            iteration=number,
            diagnosis=iteration.team.diagnosis,
            roles=len(workers),
            started_sec=iteration.started_sec,
            ended_sec=max(w.ended_sec for w in workers) if all(w.end for w in workers) else None,
            supervisor_usd=round(usd[number] - team_usd, 10),
            team_usd=team_usd,
            spent_usd=spent,
            score=_best(state, [candidate for worker in workers for candidate in worker.candidates]),
            best_score=champion.score,
            improved=number in crowned or (False if iteration.done else None),
        )


def _roles(run: str, state: RunState) -> Iterator[t.Role]:
    earned = gains(state)
    for worker in state.workers.values():
        role = worker.role
        yield t.Role(
            run,
            worker=worker.id,
            iteration=worker.iteration,
            role=role.name,
            line=worker.line,
            parent=role.parent,
            change=role.change,
            agent=role.agent,
            model=role.model,
            prompt=role.prompt or role.command or (msgspec.json.encode(role.tune).decode() if role.tune else ""),
            after=role.after,
            budget_usd=role.budget_usd,
            minutes=role.minutes,
            gpus=role.gpus,
            base=worker.base,
            started_sec=worker.started_sec if worker.base else None,
            sec=(worker.ended_sec if worker.end else state.elapsed_sec) - worker.started_sec if worker.base else None,
            ending=worker.end.ending if worker.end else None,
            usd=state.spend.payers[worker.id].spent_usd,
            candidates=len(worker.candidates),
            best_score=_best(state, worker.candidates),
            gain=earned.get(worker.id, 0),
            job_sec=worker.job_sec,
            queue_sec=worker.queue_sec,
            handovers=worker.handovers,
            report=worker.end.report if worker.end else None,
        )


def _candidates(timeline: Timeline) -> Iterator[t.Candidate]:
    for candidate in timeline.state.candidates.values():
        if worker := candidate.worker:
            sec, usd = timeline.added[candidate.commit]
            yield t.Candidate(
                timeline.run,
                commit=candidate.commit,
                iteration=worker.iteration,
                worker=worker.id,
                role=worker.role.name,
                parents=candidate.parents,
                is_merge=candidate.is_merge,
                elapsed_sec=sec,
                spent_usd=usd,
                outcome=candidate.result.outcome,
                score=candidate.result.score,
                metrics=candidate.result.metrics,
                promoted=candidate.promoted,
                void=candidate.void,
                verdict=candidate.decision.reason if candidate.decision else None,
                summary=candidate.summary,
                stat=candidate.stat,
                log=candidate.log or None,
            )


def _best(state: RunState, candidates: list[Candidate]) -> float | None:
    best = state.best(candidates)
    return best.result.score if best else None
