"""What an agent is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from eat.gateway.account import Access, Account
from eat.gateway.providers import Provider
from eat.journal.journal import Journal
from eat.journal.state import Worker
from eat.sandbox.base import Sandbox, Spec
from eat.sandbox.output import Log
from eat.team import Role


@dataclass(frozen=True)
class Assignment:
    worker: Worker
    journal: Journal
    sandbox: Sandbox
    spec: Spec
    wrap: Callable[[list[str]], list[str]]
    """Makes a command run in the task's environment."""
    access: Access | None
    account: Account
    folder: Path
    log: Log
    prompt: Callable[[str], str]
    """The role's first message as of now, given what an earlier context has to pass on."""
    warning: Callable[[], str | None]
    """What to tell the agent when its dollars or minutes are nearly gone."""


class Report(NamedTuple):
    ok: bool
    text: str


class Needs(NamedTuple):
    providers: tuple[Provider, ...] = ()
    """Whose models it can use, its default first. Without any, it needs no share of the budget."""
    reports_usage: bool = False
    """Whether it tells its account of each call, and so can be paid for without the gateway."""
    program: str = ""
    """What must be on the user's PATH. Several names are joined by ` or `."""
    install: str = ""
    own_key: str = ""
    """The variable with which it pays its maker directly, where no meter sees it."""
    hosts: tuple[str, ...] = ()
    """Where it does so."""
    solution: bool = False
    """Whether it is shown the task's own solution."""
    model: str = ""
    """Its default, where its first service's own won't do."""

    @property
    def default_model(self) -> str:
        return self.model or self.providers[0].default_model


class Agent(Protocol):
    @property
    def needs(self) -> Needs: ...

    def problem(self, role: Role) -> str | None:
        """What the role lacks for this agent."""

    async def work(self, assignment: Assignment) -> Report:
        """Leave the work in the tree. The harness cancels this when the role's time or money is up."""
