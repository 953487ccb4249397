"""How Codex shortens a tool's output. The log holds it whole, and Codex cuts it each time it loads the
record.

It does not cut what stands in a replacement history, so a shake has to put the cut form there.
"""

from typing import NamedTuple

from shake_core.model.families import Family, identify
from shake_core.model.records import Record

OUTPUTS = ("function_call_output", "custom_tool_call_output")
LIMIT_KEY = "fallback_token_limit_override"
BYTES_PER_TOKEN = 4


class Limit(NamedTuple):
    amount: int
    in_tokens: bool

    @property
    def bytes(self) -> int:
        return self.amount * BYTES_PER_TOKEN if self.in_tokens else self.amount

    def cost(self, size: int) -> int:
        return -(-size // BYTES_PER_TOKEN) if self.in_tokens else size


CATALOGUED = Limit(12_000, in_tokens=True)
UNCATALOGUED = Limit(12_000, in_tokens=False)
"""An older Codex recorded no limit. The model that the thread is resumed with then decides between these."""


def limit_of_model(model: str) -> Limit:
    return CATALOGUED if not model or identify(model).family is Family.GPT else UNCATALOGUED


def recorded_limit(entry: Record) -> Limit | None:
    tokens = (entry.get("metadata") or {}).get(LIMIT_KEY)
    return None if tokens is None else Limit(int(tokens), in_tokens=True)


def cut(item: Record, limit: Limit) -> Record:
    """The item as it is sent: the very same object if Codex changes nothing."""
    if item["type"] not in OUTPUTS:
        return item
    output = item["output"]
    sent = _cut_text(output, limit) if isinstance(output, str) else _cut_blocks(output, limit)
    return item if sent == output else {**item, "output": sent}


def output_bytes(item: Record) -> int:
    """A limit of this many bytes, in either unit, cuts nothing from the output."""
    output = item["output"]
    texts = [output] if isinstance(output, str) else [block.get("text", "") for block in output]
    return sum(len(_utf8(text)) + BYTES_PER_TOKEN for text in texts)


def _cut_blocks(blocks: list[Record], limit: Limit) -> list[Record]:
    """Text blocks share the limit in their order. Images cost nothing."""
    sent, omitted = [], 0
    for block in blocks:
        if block["type"] != "input_text":
            sent.append(block)
        elif block["text"] and not limit.amount:
            omitted += 1
        elif text := block["text"]:
            sent.append({**block, "text": _cut_text(text, limit)})
            limit = Limit(max(0, limit.amount - limit.cost(len(_utf8(text)))), limit.in_tokens)
    if omitted:
        sent.append({"type": "input_text", "text": f"[omitted {omitted} text items ...]"})
    return sent


def _cut_text(text: str, limit: Limit) -> str:
    """Half of the limit goes to each end. A character that an edge falls into is left out."""
    if len(text) * 4 <= limit.bytes or len(data := _utf8(text)) <= limit.bytes:
        return text
    half = limit.bytes // 2
    head = data[:half].decode(errors="ignore")
    tail = data[len(data) - (limit.bytes - half) :].decode(errors="ignore")
    if limit.in_tokens:
        return f"{head}…{limit.cost(len(data) - limit.bytes)} tokens truncated…{tail}"
    return f"{head}…{len(text) - len(head) - len(tail)} chars truncated…{tail}"


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
