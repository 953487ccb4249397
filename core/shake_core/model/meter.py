"""Meter tokens: what the provider counts for a request, its system prompt and tools included."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

from msgspec import Struct

from shake_core.model.prices import Prices


class Meter(Struct, frozen=True):
    """A straight line from our count of the messages to the provider's count of the request."""

    overhead: int = 0
    """What every request carries beside the messages."""
    slope: float = 1.0
    rough: bool = True
    """The session's usage was too little to fit the line to."""

    def scale(self, tokens: int) -> int:
        """Some of the messages, in meter tokens."""
        return round(self.slope * tokens)

    def size(self, total: int) -> int:
        """A whole request whose messages come to this."""
        return self.overhead + self.scale(total)

    def rows(self, counts: Iterable[int]) -> list[int]:
        """Each count in meter tokens, rounded so that they add up to the scaled sum."""
        return [end - start for start, end in pairwise(map(self.scale, accumulate(counts, initial=0)))]


class Basis(Struct, frozen=True):
    """What it takes to turn a plan's counts into meter tokens and money."""

    meter: Meter = Meter()
    prices: Prices = Prices()
    cache_expired: bool = False
