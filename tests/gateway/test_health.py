import asyncio
from datetime import UTC, datetime
from email.utils import formatdate
from itertools import pairwise
from types import SimpleNamespace

import pytest
from pytest import approx

from eat.gateway import health
from eat.gateway.formats.messages import MessagesReply
from eat.gateway.health import Health, reset_in
from tests.support.journals import open_journal

NOW = 1_800_000_000
LIMIT = "anthropic-ratelimit"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, time=lambda: NOW)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(health, "time", clock)
    return clock


@pytest.fixture
def service(tmp_path, clock):
    with open_journal(tmp_path) as journal:
        yield Health(journal, pause=pytest.fail)


def stamp(sec):
    return datetime.fromtimestamp(NOW + sec, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@pytest.mark.parametrize(
    ("headers", "sec"),
    [
        ({}, None),
        ({"retry-after": "2.5"}, 2.5),
        ({"retry-after": "2", "retry-after-ms": "1250"}, 1.25),
        ({"retry-after": formatdate(NOW + 90, usegmt=True)}, 90),
        *(({"retry-after": odd}, None) for odd in ("soon", "1.2.3", "-5", "nan")),
        ({f"{LIMIT}-tokens-reset": "never"}, None),
        (
            {
                f"{LIMIT}-tokens-reset": stamp(30),
                f"{LIMIT}-tokens-remaining": "0",
                f"{LIMIT}-requests-reset": stamp(60),
                f"{LIMIT}-requests-remaining": "12",
            },
            30,
        ),
        (
            {
                f"{LIMIT}-unified-5h-reset": str(NOW + 600),
                f"{LIMIT}-unified-5h-status": "rejected",
                f"{LIMIT}-unified-7d-reset": str(NOW + 500_000),
                f"{LIMIT}-unified-7d-status": "allowed",
            },
            600,
        ),
    ],
)
def test_the_reset_time_is_that_of_the_limit_that_was_reached(clock, headers, sec):
    assert reset_in(headers) == sec


def outage_sec(service, clock, failures=1):
    before = service.downtime_sec
    for _ in range(failures):
        service.failed(529, "Overloaded")
    assert service.is_down
    clock.now += 10_000
    assert not service.is_down
    return service.downtime_sec - before


def test_waits_double_up_to_a_limit_and_start_over_after_a_success(service, clock):
    waits = [outage_sec(service, clock, failures=8) for _ in range(30)]
    assert waits[:4] == approx([0.5, 1, 2, 4]) and max(waits) == approx(health.LONGEST_WAIT_SEC)
    service.succeeded()
    assert outage_sec(service, clock) == approx(0.5)


def test_downtime_counts_only_what_has_passed(service, clock):
    service.failed(429, "Slow down", 100)
    clock.now += 30
    service.failed(429, "Slow down", 10)
    assert service.downtime_sec == approx(30)


@pytest.mark.parametrize(
    ("message", "sec"),
    [
        ("Please try again in 11.054s. Visit", 11.054),
        ("Please try again in 1h2m3s.", 3723),
        ("Please try again in 750ms.", 0.75),
        ('{"retryDelay": "37s"}', 37),
    ],
)
def test_a_wait_that_is_named_in_the_error_is_kept(service, clock, message, sec):
    service.failed(429, message)
    clock.now += 10_000
    assert service.downtime_sec == approx(sec)


def test_waiters_leave_one_by_one_after_the_reset(service, clock, monkeypatch):
    sleeps, real_sleep = [], asyncio.sleep

    async def sleep(sec):
        sleeps.append(sec)
        await real_sleep(0)
        clock.now += sec

    async def scenario():
        service.failed(429, "Slow down", 100)
        await asyncio.gather(*(service.wait() for _ in range(8)))

    monkeypatch.setattr(health, "asyncio", SimpleNamespace(sleep=sleep))
    asyncio.run(scenario())
    assert len(sleeps) == 8 and sleeps[0] == 100
    assert all(0.19 < later - earlier < 0.61 for earlier, later in pairwise(sleeps))


@pytest.mark.parametrize(
    "code", ["spend_limit_reached", "usage_limit_exceeded", "credit_balance_exhausted", "billing_not_active"]
)
def test_a_spend_cap_pauses_the_run_and_is_not_waited_out(tmp_path, code):
    pauses = []
    with open_journal(tmp_path) as journal:
        service = Health(journal, pauses.append)
        service.failed(429, f'{{"error": {{"code": "{code}"}}}}')
    assert "no credit left" in pauses[0] and not service.is_down


@pytest.mark.parametrize("kind", ["authentication_error", "billing_error", "permission_error"])
def test_a_refusal_inside_a_stream_pauses_the_run(tmp_path, kind):
    pauses, reply = [], MessagesReply()
    reply.add({"type": "error", "error": {"type": kind}})
    with open_journal(tmp_path) as journal:
        Health(journal, pauses.append).failed(*reply.error)
    assert kind in pauses[0]
