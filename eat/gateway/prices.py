"""What models cost, from genai-prices or from the user. A price is never assumed.

genai-prices is slow to import, and many commands look up no price, so each function imports what it needs of it.
"""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from eat.errors import BadInput
from eat.gateway.payment import Payment
from eat.gateway.providers import ANTHROPIC, GEMINI, OPENAI, Provider, locate
from eat.journal.events import Usage
from eat.settings import Price
from eat.text import nearest

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

ALIASES = {
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
REGIONAL = 1.1
"""The surcharge for inference kept in one region, at Anthropic, Vertex and OpenAI. genai-prices has it for Bedrock."""
BEFORE_REGIONAL = re.compile(r"claude-[34]-|gpt-[34]|gpt-5(\.[123])?(-|$)|o[134](-|$)|chatgpt-4o|codex-mini")
"""genai-prices' names for the models without it: Claude before 4.5, and OpenAI's from before 5 March 2026."""
LONG_CALL = timedelta(minutes=30)
LARGEST_CONTEXT = 1_000_000
LISTS = {ANTHROPIC: "anthropic", OPENAI: "openai", GEMINI: "google"}
CLOUD_LISTS = {"bedrock": "aws", "vertex": "google"}
"""genai-prices' names."""
OTHER_CHARGES = (
    *("requests_kcount", "output_reasoning_mtok", "output_citation_mtok"),
    *("output_image_mtok", "output_audio_mtok", "output_video_mtok"),
)
NOT_ONLY_TEXT = re.compile(r"-search-|deep-research|sonar|multi-agent|fugu|-image|lyria")
"""Models that search, start others or make pictures or music without being asked, whatever their price lists say."""


class UnknownModel(BadInput):
    pass


class Rates(NamedTuple):
    """Dollars for one token or one search."""

    input: float
    cache_write: float
    cache_write_1h: float
    cache_read: float
    output: float
    web_search: float


class Tariff:
    def __init__(
        self, model: str, price: "ModelPrice", context_window: int, *, surcharge: float = 1, is_routed: bool = False
    ) -> None:
        """`model` is the name by which its service knows it. `is_routed` says that this has several sellers of it."""
        self.model, self.context_window, self.is_routed = model, context_window, is_routed
        self._price, self._surcharge = price, surcharge

    def cost(self, usage: Usage) -> float:
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.context,
            cache_write_tokens=usage.cache_write + usage.cache_write_1h,
            cache_write_1h_tokens=usage.cache_write_1h,
            cache_read_tokens=usage.cache_read,
            output_tokens=usage.output,
            web_searches=usage.web_searches,
        )
        return self._surcharge * float(self._price.calc_price(counts)["total_price"])

    def rates(self, context_tokens: int = 0) -> Rates:
        """The rates of a call of that size: some models are dearer above a threshold."""
        return next(rates for start, rates in self._tiers if context_tokens >= start)

    @cached_property
    def _tiers(self) -> list[tuple[int, Rates]]:
        from genai_prices.types import TieredPrices

        keys = ("input_mtok", "cache_write_mtok", "cache_write_1h_mtok", "cache_read_mtok", "output_mtok")
        prices = [getattr(self._price, key) for key in keys]
        starts = {0, *(tier.start for price in prices if isinstance(price, TieredPrices) for tier in price.tiers)}

        def at(price: Decimal | TieredPrices | None, start: int) -> float:
            if isinstance(price, TieredPrices):
                return float(max([price.base, *(tier.price for tier in price.tiers if tier.start <= start)]))
            return float(price or 0)

        tiers = []
        for start in sorted(starts, reverse=True):
            plain, write, hour, read, output = (self._surcharge * at(price, start) / 1e6 for price in prices)
            search = self._surcharge * at(self._price.web_searches_kcount, start) / 1e3
            tiers.append((start, Rates(plain, write or plain, hour or write or plain, read or plain, output, search)))
        return tiers


class Prices:
    def __init__(self, given: Mapping[str, Price], payment: Payment | None = None) -> None:
        self._given = {ALIASES.get(model, model): price for model, price in given.items()}
        self._payment = payment or Payment()
        self._known: dict[tuple[Provider, str], Tariff] = {}
        self._minute = 0

    def of(self, name: str) -> Tariff:
        """By the name that a user gives it."""
        return self.at(*locate(name))

    def at(self, provider: Provider, model: str) -> Tariff:
        """As of now: a price can change with the date, and DeepSeek's double for some hours of each day."""
        if self._minute != (minute := int(time.time() // 60)):
            self._minute, self._known = minute, {}
        if (provider, model) not in self._known:
            whole = ALIASES.get(model.lower(), model) if provider is ANTHROPIC else model
            self._known[provider, model] = self._look_up(provider, whole)
        return self._known[provider, model]

    def _look_up(self, provider: Provider, model: str) -> Tariff:
        from genai_prices.types import ModelPrice

        prefixed = f"{provider.name}/{model}"
        name = model if locate(model) == (provider, model) else prefixed
        is_routed = provider is OPENAI and self._payment.host(OPENAI).endswith("openrouter.ai")
        if given := self._given.get(prefixed) or self._given.get(model):
            plain, output, read = (Decimal(str(usd)) for usd in (given.input, given.output, given.cache_read))
            price = ModelPrice(
                input_mtok=plain,
                output_mtok=output,
                cache_read_mtok=read,
                cache_write_mtok=plain * Decimal("1.25"),
                cache_write_1h_mtok=plain * 2,
                web_searches_kcount=Decimal(10),
            )
            return Tariff(model, price, LARGEST_CONTEXT, is_routed=is_routed)
        try:
            info = self._listed(provider, model)
        except LookupError:
            usual = [*ALIASES] if provider is ANTHROPIC else [provider.default_model]
            match = nearest(model, [*usual, *ALIASES.values()]) if provider is ANTHROPIC else None
            raise UnknownModel(
                f"The model `{name}` has no known price. "
                + (f"Did you mean `{match}`? " if match else f"Use one such as {', '.join(usual)}. ")
                + f"To use it anyway, give its dollars per million tokens: --price {name}=INPUT,OUTPUT"
            ) from None
        now = datetime.fromtimestamp(time.time(), UTC)
        prices = [info.get_prices(at) for at in (now, now + LONG_CALL)]  # A call may be billed as of its end.
        if NOT_ONLY_TEXT.search(info.id) or any(getattr(prices[0], charge) for charge in OTHER_CHARGES):
            raise UnknownModel(
                f"EAT can't bound the cost of `{name}`, which charges for more than text. "
                f"Use one such as {provider.default_model}."
            )
        surcharge = REGIONAL if self._payment.is_regional(provider) and not BEFORE_REGIONAL.match(info.id) else 1
        window = info.context_window or LARGEST_CONTEXT
        tariffs = (Tariff(model, price, window, surcharge=surcharge, is_routed=is_routed) for price in prices)
        return max(tariffs, key=lambda tariff: sum(tariff.rates()))

    def _listed(self, provider: Provider, model: str) -> "ModelInfo":
        """A compatible server that has a price list of its own, such as OpenRouter, is known by its address."""
        import genai_prices

        if provider is OPENAI and (key := self._payment.keys.get(OPENAI)):
            with suppress(LookupError):
                return genai_prices.calc_price(genai_prices.Usage(), model, provider_api_url=key.url).model
        if provider is OPENAI and "gpt-oss" in model.lower():
            raise LookupError  # Each host of these open weights has its own price, and OpenAI's list has a cheap one.
        cloud = CLOUD_LISTS.get(self._payment.kind) if provider is ANTHROPIC else None
        return genai_prices.calc_price(genai_prices.Usage(), model, provider_id=cloud or LISTS[provider]).model
