"""The bill for a run of requests, against a prompt cache that holds the last of them."""

from collections.abc import Mapping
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

    def __init__(self, price_list: Mapping[str, Prices], model: str) -> None:
        self.bill = Bill()
        self.prices = price_list[model]
        """Those of the current request's model."""
        self._price_list = price_list
        self._cached = 0
        self._last: Usage | None = None

    def wait_for(self, usage: Usage | None) -> None:
        """Let the time pass until this request. Another model, like a long pause, finds nothing cached."""
        if not usage:
            return
        last = self._last or usage
        if usage.model != last.model or usage.time - last.time > 1000 * self.prices.cache_seconds:
            self._cached = 0
        self._last, self.prices = usage, self._price_list[usage.model]

    def edit(self, reusable: int) -> None:
        """The history has changed, and the provider finds only this much of it again."""
        self.bill.shakes += 1
        self._cached = min(self._cached, reusable)

    def send(self, size: int) -> int:
        """Bill a request, and tell its size. A history that has outgrown the model's window would have been
        compacted, so the excess is left out.
        """
        prices = self.prices
        sent = min(size, prices.window or size)
        written = min(sent, max(0, size - self._cached))
        cost = prices.cache_write * written + prices.cache_read * (sent - written)
        self.bill.cost += cost
        self.bill.tokens += sent
        if (dollars := prices.dollars(cost, sent)) is not None:
            self.bill.dollars = (self.bill.dollars or 0) + dollars
        self._cached = size
        return sent
