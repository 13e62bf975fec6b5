"""A role's dollars and minutes: what is left of them, when to warn it, and when to stop it."""

import time

from eat.gateway.account import Account
from eat.gateway.providers import provider_of
from eat.journal.events import Ending
from eat.journal.state import Worker
from eat.text import dollars, duration
from eat.worker.harness import Harness

WARNING_SHARE, LONGEST_WARNING_SEC, WARNING_CALLS = 0.15, 600, 6
REFUSED_SEC = 10
"""Some agents retry a refusal for ever, so they get this long to end by themselves."""
WRAP_UP = "Leave your best version in the tree, write what you learned with `eat note`, and give your report."


class Allowance:
    def __init__(self, harness: Harness, worker: Worker, account: Account) -> None:
        self._harness, self._worker, self._account = harness, worker, account
        self._journal, self._state = harness.scorer.journal, harness.scorer.state
        self._health = harness.access.health.of(provider_of(worker.role.model)) if harness.access else None
        self._downtime_before = self._health.downtime_sec if self._health else 0
        self.commands_open = 0
        self._given_sec = self.left_sec or 0

    @property
    def left_sec(self) -> float | None:
        now, minutes = self._journal.clock_sec, self._worker.role.minutes
        excused = self._health.downtime_sec - self._downtime_before if self._health else 0
        own = self._worker.started_sec + minutes * 60 + excused if minutes else None
        return min((end - now for end in (own, self._state.limits.time_sec) if end is not None), default=None)

    @property
    def left_usd(self) -> float:
        """Less what the next call must be able to afford before it gets any output."""
        spend, share, account = self._state.spend, self._worker.role.budget_usd, self._account
        left = (self._state.limits.budget_usd or 0) - spend.total.settled_usd - account.next_worst_usd
        if share is not None:
            left = min(left, share - spend.payers[self._worker.id].settled_usd - account.next_input_usd)
        return max(left, 0)

    @property
    def time_is_short(self) -> bool:
        enough = max(min(WARNING_SHARE * self._given_sec, LONGEST_WARNING_SEC), 2 * self._state.first.eval_sec)
        return self.left_sec is not None and self.left_sec < min(enough, self._given_sec / 2)

    def rest(self) -> str:
        """Only of the limits that the role has."""
        usd = dollars(self.left_usd) if self._worker.role.budget_usd else ""
        left = " and ".join(filter(None, [usd, "" if self.left_sec is None else duration(max(self.left_sec, 0))]))
        return f" You have {left} left." if left else ""

    def warning(self) -> str | None:
        tally = self._state.spend.payers[self._worker.id]
        if self.time_is_short:
            return f"EAT: you will be stopped in {duration(max(self.left_sec or 0, 0))}. {WRAP_UP}"
        # The first call fills the cache, and overstates what the others cost.
        usual_usd = max(tally.last_usd, tally.settled_usd / tally.calls) if tally.calls > 1 else tally.last_usd / 2
        if tally.calls and self.left_usd < WARNING_CALLS * usual_usd:
            return f"EAT: you have {dollars(self.left_usd)} left, which is a few calls. {WRAP_UP}"
        return None

    def ending(self) -> Ending | None:
        """Why the agent must be stopped now."""
        account, now = self._account, time.monotonic()
        if self.left_sec is not None and self.left_sec <= 0:
            return "time"
        if self._harness.winding_down() or self._state.is_void(self._worker):
            return "stopped"
        if account.refused_at and now > account.refused_at + REFUSED_SEC and not self.commands_open:
            return "budget"
        if self.commands_open or account.calls_open or (self._health and self._health.is_down):
            account.last_active = now
        return "silent" if now > account.last_active + self._state.settings.silence_sec else None
