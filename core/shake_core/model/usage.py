"""What a provider recorded about one request."""

from msgspec import Struct


class Usage(Struct, frozen=True, gc=False):
    """In the provider's tokens. Figures that shake wrote, and those of subagents, never become a `Usage`."""

    model: str
    time: int
    """When the reply was logged, in milliseconds since the epoch."""
    input: int
    """All that the request sent, cached or not."""
    output: int
    """All of the reply, reasoning included."""
    epoch: int
    """How often the history had been rewritten by then. Only a request of the context's own epoch was sent
    the messages before it as they stand now.
    """
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int | None = None
    """The part of `output` that was thinking, if the log tells."""
    cache_seconds: int | None = None
    """The cache's lifetime, if the log tells."""
