"""The model service's failures, typed by what the run does about them: wait, pause, or leave it to the caller."""

import asyncio
import random
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

from eat.gateway.providers import ANTHROPIC, Provider
from eat.journal.events import Notice
from eat.journal.journal import Journal
from eat.text import brief, duration

FIRST_WAIT_SEC, LONGEST_WAIT_SEC, LONGEST_RESET_SEC = 0.5, 300, 8 * 86400
STAGGER_SEC = 0.4
FIRST_CONTACT_TRIES = 5
NO_CREDIT = re.compile(
    r"credit balance|usage limits?\b.*regain access|billing_error|insufficient_quota|credits are depleted|spending cap"
    r"|spend_limit_(reached|exceeded)|usage_limit_exceeded|credit_balance_exhausted|billing_not_active",
    re.IGNORECASE,
)
BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)")
"""Gemini says so with a 400."""
NOT_THE_KEY = re.compile(r"model_not_found|access to model|policy_violation|was flagged|max_new_tokens")
"""A 403 for one model or one request: OpenAI's, OpenRouter's moderation, and Together's for a full context."""
TOO_LARGE = "Request too large"
"""OpenAI's 429 for a call that is by itself over the account's tokens for a minute."""
DELAY = re.compile(r'(?:"retryDelay": *"|try again in )((?:\d+(?:\.\d+)?(?:ms|[hms]))+)\b')
UNIT_SEC = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def is_transient(status: int | None) -> bool:
    """None stands for no answer at all."""
    return status is None or status in (408, 429) or status >= 500


def true_status(status: int, message: str) -> int:
    """No wait helps a call that is too large, so it must neither be retried nor hold up the others."""
    return 413 if status == 429 and TOO_LARGE in message else status


def _delay_in(message: str) -> float | None:
    """Gemini names the wait in its error, and so does OpenAI, whose errors in a stream have no headers."""
    if not (delay := DELAY.search(message)):
        return None
    return sum(float(count) * UNIT_SEC[unit] for count, unit in re.findall(r"([\d.]+)(ms|[hms])", delay[1]))


def reset_in(headers: Mapping[str, str]) -> float | None:
    """Seconds until the service will answer again, if it says."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", after_ms := headers.get("retry-after-ms", "")):
        return float(after_ms) / 1000
    if after := headers.get("retry-after"):
        with suppress(ValueError):
            return (
                float(after)
                if after.replace(".", "").isdigit()
                else parsedate_to_datetime(after).timestamp() - time.time()
            )
    resets = []
    for name, value in headers.items():
        limit = re.fullmatch(r"(anthropic-ratelimit-.+)-reset", name.lower())
        has_room = limit and headers.get(f"{limit[1]}-status", "").startswith("allowed")
        if limit and not has_room and headers.get(f"{limit[1]}-remaining", "0") == "0":
            with suppress(ValueError):
                resets.append(
                    (float(value) if value.isdigit() else datetime.fromisoformat(value).timestamp()) - time.time()
                )
    return max(resets, default=None)


class Health:
    def __init__(self, journal: Journal, pause: Callable[[str], None], provider: Provider = ANTHROPIC) -> None:
        self._journal, self._pause, self._provider = journal, pause, provider
        self._service = "The model service" + ("" if provider is ANTHROPIC else f" of {provider.key_variable}")
        self._of = {provider: self}
        self._until = self._next_start = self._downtime_sec = 0.0
        self._failures = 0
        self._reached = False

    def of(self, provider: Provider) -> "Health":
        """Each service has its own, so that one's rate limit holds up no call to another."""
        if provider not in self._of:
            self._of[provider] = Health(self._journal, self._pause, provider)
        return self._of[provider]

    @property
    def downtime_sec(self) -> float:
        """Time lost to the service so far, which no role is charged for."""
        return self._downtime_sec - max(self._until - time.monotonic(), 0)

    @property
    def is_down(self) -> bool:
        return time.monotonic() < max(self._until, self._next_start)

    def succeeded(self) -> None:
        self._failures, self._reached = 0, True

    def failed(self, status: int | None, message: str, reset_sec: float | None = None) -> None:
        self._reached |= status is not None
        bad_key = status == 401 or (status == 400 and BAD_KEY.search(message))
        bad_key = bad_key or (status == 403 and not NOT_THE_KEY.search(message))
        no_credit = status == 402 or (status in (400, 429) and NO_CREDIT.search(message))
        reset_sec = _delay_in(message) if reset_sec is None else reset_sec
        message = brief(self._journal.redact.text(message), 200)  # Once cut, a key would no longer be recognised.
        if bad_key:
            self._pause(f"{self._service} refused the credential ({status}: {message}). Set a valid one.")
        elif no_credit:
            self._pause(f"{self._service} has no credit left for this account ({status}: {message}). Add some.")
        elif not self._reached and self._failures >= FIRST_CONTACT_TRIES:
            variable = self._provider.url_variable
            self._pause(f"{self._service} can't be reached ({message}). Check {variable} and the network.")
        elif is_transient(status):
            self._back_off(status, reset_sec)

    async def wait(self) -> None:
        """Return when the service may be tried again. Waiters leave one by one, so that they don't fail together."""
        while (now := time.monotonic()) < self._until:
            self._next_start = start = max(self._next_start + STAGGER_SEC * random.uniform(0.5, 1.5), self._until)
            await asyncio.sleep(start - now)

    def _back_off(self, status: int | None, reset_sec: float | None) -> None:
        now = time.monotonic()
        was_up = now >= self._until
        self._failures += was_up  # Calls that were in flight together are one failure.
        backoff = min(FIRST_WAIT_SEC * 2 ** min(self._failures - 1, 16), LONGEST_WAIT_SEC)
        wait_sec = backoff if reset_sec is None else min(max(reset_sec, FIRST_WAIT_SEC), LONGEST_RESET_SEC)
        self._downtime_sec += max(now + wait_sec - max(self._until, now), 0)
        self._until = max(self._until, now + wait_sec)
        if was_up and wait_sec >= 2:
            cause = {None: "can't be reached", 429: "is limiting the rate"}.get(status, f"is unavailable ({status})")
            self._journal.append(Notice(f"{self._service} {cause}. Waiting {duration(wait_sec)}."))
