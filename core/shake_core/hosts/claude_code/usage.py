"""The provider's figures on a reply's rows, and the figure that shake puts in their place."""

from shake_core.hosts.transcript import milliseconds
from shake_core.model.records import Record
from shake_core.model.usage import Usage

PROVIDERS_USAGE = "shakeProviderUsage"
"""Where a row keeps the provider's figures once shake has written its own. A fork has no earlier version."""

_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_LIFETIMES = {"ephemeral_1h_input_tokens": 3600, "ephemeral_5m_input_tokens": 300}


def provider_usage(row: Record, epoch: int) -> Usage | None:
    counts = _last_request(row.get(PROVIDERS_USAGE) or row["message"].get("usage"))
    fresh, written, read = (_count(counts, name) for name in _INPUT_COUNTS)
    if not fresh + written:  # Every real request has something new in it; shake's figure has not.
        return None
    lifetimes = counts.get("cache_creation")
    return Usage(
        model=str(row["message"].get("model", "")),
        time=milliseconds(row.get("timestamp")),
        input=fresh + written + read,
        output=_count(counts, "output_tokens"),
        epoch=epoch,
        cache_read=read,
        cache_write=written,
        # Claude Code fills in a zero where the provider gave no figure.
        reasoning=_count(counts.get("output_tokens_details"), "thinking_tokens") or None,
        cache_seconds=next((time for name, time in _LIFETIMES.items() if _count(lifetimes, name)), None),
    )


def metered(row: Record) -> int:
    """The size that Claude Code's meter takes from this row, whoever wrote it."""
    counts = _last_request(row["message"].get("usage"))
    return sum(_count(counts, name) for name in _INPUT_COUNTS)


def set_meter(row: Record, tokens: int) -> None:
    """`/context` and auto-compaction go by the newest recorded usage."""
    if not (usage := row["message"].get("usage")):
        return
    row.setdefault(PROVIDERS_USAGE, usage)
    ours = dict.fromkeys(_INPUT_COUNTS, 0) | {"cache_read_input_tokens": tokens}
    row["message"]["usage"] = usage | ours
    if iterations := usage.get("iterations"):
        row["message"]["usage"]["iterations"] = [each | ours for each in iterations]


def _last_request(usage: object) -> Record:
    """A reply that used a server's tool or an advisor lists several requests, and sums them at the top."""
    if not isinstance(usage, dict):
        return {}
    for iteration in reversed(usage.get("iterations") or ()):
        if iteration.get("type", "message") == "message":
            return {**usage, **iteration}
    return usage


def _count(counts: object, name: str) -> int:
    count = counts.get(name) if isinstance(counts, dict) else 0
    return count if type(count) is int else 0
