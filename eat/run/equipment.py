"""What a run needs of the machine that it starts or resumes on."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from eat.agents.needs import needs_model
from eat.devices.model import Device
from eat.environments.cache import tell
from eat.environments.ready import make_ready
from eat.errors import Problems
from eat.gateway.payment import Payment, credentials
from eat.gateway.prices import Prices
from eat.journal.events import Machine
from eat.journal.folder import RunFolder
from eat.judge.judge import Judge
from eat.redact import Redactor
from eat.run.fingerprint import fingerprint, versions
from eat.run.fitting import choose_sandbox, clean_room_problems, hardware_problem, portable_hint
from eat.run.funding import fund, has_hard_budget
from eat.run.resources import devices_per_eval
from eat.run.site import Site, ThisMachine, find_site
from eat.sandbox.base import Sandbox
from eat.sandbox.environment import Environment
from eat.settings import Settings
from eat.tasks.find import missing_modules
from eat.tasks.model import Snapshot, Task
from eat.tasks.needs import Needs, find_needs
from eat.text import some
from eat.workspace.view import View


@dataclass
class Equipment:
    settings: Settings
    sandbox: Sandbox
    site: Site
    payment: Payment | None
    """None in a run that can't spend."""
    prices: Prices
    redact: Redactor
    can_evaluate: bool
    environment: Environment | None = None

    @property
    def devices(self) -> list[Device]:
        return self.site.devices

    def spare_gpus(self, task: Task | None) -> int:
        """How many roles may hold, since evals keep their own."""
        return max(sum(device.kind != "cpu" for device in self.devices) - max(task.gpus if task else 0, 1), 0)

    async def make_ready(self, task: Task) -> Environment:
        if self.environment is None:
            opened = {"env": self.settings.env, "mounts": self.settings.mounts}
            self.environment = await make_ready(task, self.sandbox, tell, redact=self.redact, **opened)
        return self.environment

    @contextmanager
    def judge(self, task: Task, snapshot: Snapshot, folder: RunFolder) -> Iterator[Judge]:
        """Makes the environment ready if that is still to do, as on resuming."""
        if self.environment is None:
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, self.make_ready(task)).result()
        assert self.environment is not None
        with closing(self.site.pool(devices_per_eval(task, self.devices))) as pool:
            view = View(task, snapshot, folder, self.settings, os.environ, self.environment)
            yield Judge(view, snapshot, self.sandbox, pool, self.redact, self.site.executor)

    async def describe(self, judge: Judge) -> Machine:
        profilers = {}
        if judge.pool.has_gpus and needs_model(self.settings):
            profilers = await judge.executor.try_profilers()
        facts = [self.sandbox.name, *sorted({device.name for device in self.devices if device.kind != "cpu"})]
        facts += await judge.executor.fingerprints()
        return Machine(
            devices={device.id: device.name for device in self.devices},
            has_gpus=judge.pool.has_gpus,
            isolated=self.sandbox.isolated,
            versions=versions(),
            fingerprint=fingerprint(facts, judge.view),
            payment=self.payment.kind if self.payment else None,
            hard_budget=has_hard_budget(self.settings, self.payment),
            profilers=[name for name, problem in profilers.items() if problem is None],
        )


def equip(settings: Settings, task: Task | None, problems: Problems, *, spends: bool = True) -> Equipment:
    """Adds every unmet need to `problems`. Without `spends` it is only to score. It downloads and builds nothing."""
    environ, before = os.environ, len(problems)
    site: Site = ThisMachine([])
    with problems.gather():
        site = find_site(settings)
    sandbox, unfit = choose_sandbox(settings, task, site.devices)
    problems += unfit
    if not (task and task.awaited):
        settings.sandbox = sandbox.name
    if not shutil.which("git"):
        problems.append("git is not installed. Install it, for one with: sudo apt-get install -y git")
    needs = find_needs(task, settings.env, environ) if task else Needs()
    if task:
        has_gpus = any(device.kind != "cpu" for device in site.devices)
        lacks = [missing_modules(task, gpu=has_gpus), hardware_problem(task, site.devices, settings.gpus)]
        problems += [*filter(None, lacks), *clean_room_problems(task, settings), *needs.problems]
        problems += (
            [f"{task.name} needs its fleet. {portable_hint(task)}"]
            if needs.problems and task.awaited and not task.gpus
            else []
        )
    problems += [f"--mount {path}: there is no such path." for path in settings.mounts if not os.path.exists(path)]
    problems += [f"--env {name}: it is not set. Export it first." for name in settings.env if name not in environ]
    can_evaluate = len(problems) == before
    payment, prices = fund(settings, environ, problems) if spends else (None, Prices(settings.prices))
    return Equipment(settings, sandbox, site, payment, prices, redactor(settings, payment, needs), can_evaluate)


def redactor(settings: Settings, payment: Payment | None, needs: Needs) -> Redactor:
    return Redactor([*credentials(os.environ, payment, settings.env), *needs.secrets])


def missing_mounts(task: Task, snapshot: Snapshot) -> list[str]:
    """Without its data or its environment, the eval would fail every candidate."""
    if (
        task.packaged
        or Path(task.source).is_dir()
        or not (needed := [*snapshot.carried.mounted, *snapshot.carried.judge_only])
    ):
        return []
    return [f"{task.source} is gone, and the eval uses its {some(needed)}. Put it back."]
