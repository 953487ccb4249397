"""What a shake does to the provider's meter and to the bill."""

from collections.abc import Sequence
from math import ceil

from msgspec import Struct

from shake_core.model.context import Context, Message, Role
from shake_core.model.families import identify
from shake_core.model.meter import Basis, Meter
from shake_core.model.prices import Prices
from shake_core.model.usage import Usage
from shake_core.tokens.providers import provider_of

_CHEAPEST_READ = 0.001
"""Keeps the payback finite where reading the cache is free."""


class Cost(Struct, frozen=True):
    """Money is an estimate at list prices, and None for a model with no known price."""

    recache: int
    """The meter tokens that the provider has to cache again."""
    payback: int
    """After how many requests the saving has covered that. Zero if there is nothing to cover."""
    free: bool
    """The cache has expired, so the next request caches everything anyway."""
    dollars: float | None
    """What the shake costs, once."""
    dollars_saved: float | None
    """What it saves on each request that finds the cache warm."""


class Forecast(Struct, frozen=True):
    """A plan in meter tokens."""

    meter: Meter
    before: int
    after: int
    window: int | None
    cost: Cost

    @property
    def saved(self) -> int:
        return self.before - self.after

    @property
    def overhead(self) -> int:
        return self.meter.overhead

    @property
    def rough(self) -> bool:
        return self.meter.rough

    @property
    def share_before(self) -> float | None:
        return self.before / self.window if self.window else None

    @property
    def share_after(self) -> float | None:
        return self.after / self.window if self.window else None


def forecast(basis: Basis, total: int, saved: int, recache: int) -> Forecast:
    """From a plan's own counts."""
    meter, prices, free = basis.meter, basis.prices, basis.cache_expired
    before, after = meter.size(total), meter.size(total - saved)
    premium = 0 if free else prices.recache_premium
    # Rounded first, so that an error in the last binary place cannot add a request.
    payback = round(premium * recache / (max(prices.cache_read, _CHEAPEST_READ) * saved), 6) if saved else 0
    cost = Cost(
        recache=meter.scale(recache),
        payback=max(1, ceil(payback)) if saved and not free else 0,
        free=free,
        dollars=prices.dollars(premium * meter.scale(recache), after),
        dollars_saved=prices.dollars(prices.cache_read * (before - after), before),
    )
    return Forecast(meter, before, after, prices.window, cost)


def recached(context: Context, offsets: Sequence[int], first: int, saved: int) -> int:
    """The tokens to cache again after a shake that frees `saved` and first changes message `first`."""
    return max(0, offsets[-1] - offsets[reusable(context.messages, first, context.model)] - saved)


def reusable(messages: Sequence[Message], first: int, model: str) -> int:
    """How many messages the provider still finds in its cache when message `first` has changed."""
    limit = provider_of(model).looks_back
    if limit is None:
        return first
    # An entry ends where a request ended, and only those near the end of the next request are looked at.
    blocks = 0
    for index in reversed(range(len(messages))):
        blocks += 1 if messages[index].role is Role.TOOL else len(messages[index].parts)
        if blocks >= limit:
            break
        if index <= first and messages[index].role is Role.ASSISTANT:
            return index
    return 0


def last_usage(context: Context) -> Usage | None:
    return next((message.usage for message in reversed(context.messages) if message.usage), None)


def has_expired(context: Context, prices: Prices, now: int) -> bool:
    """Whether the next request finds nothing in the cache. `now` is in milliseconds since the epoch."""
    usage = last_usage(context)
    if not usage or not usage.time:
        return False
    # Each model has its own cache. A name with no version may be the host's alias for the same model.
    last, following = identify(usage.model), identify(context.model)
    if last.version and following.version and last != following:
        return True
    return now - max(usage.time, context.warmed) > 1000 * prices.cache_seconds
