"""What a model's input costs."""

from msgspec import Struct


class Prices(Struct, frozen=True):
    """The defaults stand for a model that nothing is known about."""

    input: float | None = None
    """Dollars for a million tokens, if known."""
    cache_write: float = 1.0
    cache_read: float = 0.1
    """Both are multiples of the input price."""
    cache_seconds: int = 3600
    window: int | None = None
    tiers: tuple[tuple[int, float], ...] = ()
    """In rising order, each size of request above which another input price applies."""

    def dollars(self, cost: float, size: int) -> float | None:
        """The money for a cost, given in tokens at the input price, that falls on a request of this size."""
        if self.input is None:
            return None
        return cost * next((price for start, price in reversed(self.tiers) if size > start), self.input) / 1e6

    @property
    def recache_premium(self) -> float:
        """What a token costs more when it has to be cached again."""
        return max(0.0, self.cache_write - self.cache_read)
