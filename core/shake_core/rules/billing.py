"""The bill for a run of requests, against a prompt cache that holds the last of them."""

from typing import Any

from msgspec import Struct

from shake_core.model.prices import Prices
from shake_core.model.usage import Usage


class Bill(Struct):
    """What a session's input comes to under one policy."""

    cost: float = 0
    """In meter tokens at the input price."""
    dollars: float | None = None
    """At list prices, for the requests whose model has one."""
    tokens: int = 0
    """The meter tokens sent, cached or not."""
    shakes: int = 0
    edits: int = 0
    blind_edits: int = 0

    def share_of(self, other: "Bill") -> float:
        return self.cost / other.cost if other.cost else 1.0

    def __add__(self, other: "Bill") -> "Bill":
        known = [bill.dollars for bill in (self, other) if bill.dollars is not None]
        return Bill(
            self.cost + other.cost,
            sum(known) if known else None,
            self.tokens + other.tokens,
            self.shakes + other.shakes,
            self.edits + other.edits,
            self.blind_edits + other.blind_edits,
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "cost": round(self.cost),
            "dollars": self.dollars and round(self.dollars, 4),
            "tokens": self.tokens,
            "shakes": self.shakes,
            "blindEdits": self.blind_edits,
        }


class Biller:
    """All sizes are in meter tokens."""

    def __init__(self, prices: Prices) -> None:
        self.bill = Bill(dollars=None if prices.input is None else 0)
        self._prices = prices
        self._cached = 0
        self._last: Usage | None = None

    def wait_for(self, usage: Usage | None) -> None:
        """Let the time pass until this request. Another model, like a long pause, finds nothing cached."""
        if usage and self._last:
            expired = usage.time - self._last.time > 1000 * self._prices.cache_seconds
            if expired or usage.model != self._last.model:
                self._cached = 0
        self._last = usage or self._last

    def edit(self, reusable: int) -> None:
        """The history has changed, and the provider finds only this much of it again."""
        self.bill.shakes += 1
        self._cached = min(self._cached, reusable)

    def send(self, size: int) -> int:
        """Bill a request, and tell its size. A history that has outgrown the model's window would have been
        compacted, so the excess is left out.
        """
        prices = self._prices
        sent = min(size, prices.window or size)
        written = min(sent, max(0, size - self._cached))
        cost = prices.cache_write * written + prices.cache_read * (sent - written)
        self.bill.cost += cost
        self.bill.tokens += sent
        if self.bill.dollars is not None:
            self.bill.dollars += prices.dollars(cost, sent) or 0
        self._cached = size
        return sent
