"""The two agents that bracket all others: one does nothing, and one applies the task's own solution."""

import os
import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from eat.agents.base import Assignment, Needs, Report
from eat.agents.command import Command
from eat.environments.copies import mend_scripts
from eat.sandbox.mounts import Mount
from eat.tasks.needs import find_needs
from eat.tasks.scripts import AS_HARBOR
from eat.team import Role


class Nop:
    needs = Needs()

    def problem(self, role: Role) -> str | None:
        return None

    async def work(self, assignment: Assignment) -> Report:
        return Report(True, "")


class Oracle(Command):
    needs = Needs(solution=True)

    def problem(self, role: Role) -> str | None:
        return None

    def command(self, role: Role) -> str:
        return f'exec {shlex.join(AS_HARBOR)} "$EAT_SOLUTION/solve.sh"'

    async def work(self, assignment: Assignment) -> Report:
        task, spec = assignment.journal.state.task, assignment.spec
        if task.solution is None:
            return Report(False, f"{task.name} has no solution for the oracle to apply.")
        copy = Path(tempfile.mkdtemp(dir=spec.scratch), "solution")
        shutil.copytree(task.solution, copy)
        mend_scripts(copy)
        mounts = [*spec.mounts, Mount(str(copy), "/solution", "scripts")]
        env = find_needs(task, assignment.journal.state.settings.env, os.environ).solution_env
        spec = replace(spec, mounts=mounts, env={**spec.env, **env, "EAT_SOLUTION": "/solution"})
        return await super().work(replace(assignment, spec=spec))
