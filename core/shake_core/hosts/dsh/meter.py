"""DSH's own token estimate. Its running total goes by the counts in `compaction/prune`."""

from shake_core.model.records import Record, compact
from shake_core.model.text import utf16_length

_OVERHEAD = 4


def message_tokens(message: Record) -> int:
    if not message["content"] and message["role"] not in ("user", "tool"):
        return 0
    return _OVERHEAD + sum(_OVERHEAD + _block_tokens(block) for block in message["content"])


def _block_tokens(block: Record) -> int:
    if block["type"] in ("text", "reasoning"):
        return _quarter(block["text"])
    if block["type"] == "tool-call":
        return _quarter(block["name"]) + _quarter(block["arguments"])
    return _quarter(compact({key: value for key, value in block.items() if key != "offloaded"}))


def _quarter(text: str) -> int:
    return -(-utf16_length(text) // 4)
