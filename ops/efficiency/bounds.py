"""What no harness can beat on a profile's work. These are calculated, not measured."""

from functools import cache

from eat.gateway.prices import Prices
from ops.efficiency.profiles import FIRST_TOKEN_SEC, READING_CALLS, READING_TOKENS, TOKENS_PER_SEC


def fewest_hours(profile):
    """The longest chain of parts that need each other, with no queue, supervisor, hand-over or gate."""
    call_sec = FIRST_TOKEN_SEC + profile.output_tokens / TOKENS_PER_SEC
    parts = {part.name: part for part in profile.parts}

    @cache
    def end_sec(name):
        part = parts[name]
        own_sec = sum(call_sec + profile.job(part, step)[1] for step in range(1, part.calls + 1))
        return max(map(end_sec, part.needs), default=0) + own_sec

    return max(map(end_sec, parts)) / 3600


def fewest_usd(profile):
    """With no supervisor, prompt or tool definitions, a cache that never expires, and hand-overs timed by foresight."""
    rates = Prices({}).of(profile.model).rates()

    @cache
    def one_context(calls):
        """It reads, as a role's first context and every later one must, and then makes so many calls."""
        usd = cached = new = 0
        for result in [READING_TOKENS] * READING_CALLS + [profile.result_tokens] * calls:
            usd += cached * rates.cache_read + new * rates.cache_write + profile.output_tokens * rates.output
            cached, new = cached + new, profile.output_tokens + result
        return usd

    def one_part(calls):
        """A context's cost grows ever faster, so equal shares are cheapest."""
        return min(sum(one_context((calls + at) // count) for at in range(count)) for count in range(1, calls + 1))

    return sum(one_part(part.calls - READING_CALLS) for part in profile.parts)
