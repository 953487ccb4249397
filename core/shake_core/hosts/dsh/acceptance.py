"""The rules by which DSH refuses a log, as far as shake's own events can break them.

A refused log never opens again, and a running DSH does not apply all these rules when it appends.
"""

from collections.abc import Sequence

from shake_core.hosts.dsh.transcript import DshTranscript
from shake_core.model.errors import Refused
from shake_core.model.records import Record

_KEYS = {"type", "seq", "time", "data", "surfaceOp", "sourceEventSeqs"}
_MESSAGES = {"user/message", "tool/result"}
_TYPES = {*_MESSAGES, "turn/start", "turn/end", "compaction/prune"}


def check_batch(transcript: DshTranscript, batch: Sequence[Record]) -> None:
    in_turn, turn = transcript.in_turn, transcript.turns
    pruned: list[int] | None = None
    replaced: set[int] = set()
    for seq, event in enumerate(batch, transcript.next_seq):
        kind, data = event["type"], event["data"]
        _require(kind in _TYPES and event.keys() <= _KEYS, "an unknown event type or key")
        _require(event["seq"] == seq, "a gap in the seqs")
        _require(("surfaceOp" in event) == (kind in _MESSAGES), "a message without a place, or the reverse")
        if isinstance(event.get("surfaceOp"), dict):
            span = _check_replacement(transcript, event, in_turn=in_turn)
            _require(span == pruned, "a replacement that its prune does not announce")
            _require(replaced.isdisjoint(span), "an event replaced twice")
            replaced.update(span)
        else:
            _require(pruned is None, "a prune with no replacement")
        pruned = data["shadowedSeqs"] if kind == "compaction/prune" else None
        if pruned:
            _require(
                data["shadowedRange"] == {"start": pruned[0], "end": pruned[-1]},
                "a prune at odds with itself",
            )
        elif kind == "turn/start":
            _require(not in_turn and data["turn"] == turn + 1, "a turn out of order")
            in_turn, turn = True, turn + 1
        elif kind == "turn/end":
            _require(in_turn and data["turn"] == turn, "the end of a turn that is not open")
            in_turn = False
        elif kind == "user/message":
            _require(data["role"] == "user" and data["source"]["kind"] != "plugin", "a wrong role or source")
    _require(pruned is None and in_turn == transcript.in_turn, "an unfinished batch")


def _check_replacement(transcript: DshTranscript, event: Record, *, in_turn: bool) -> list[int]:
    try:
        span = transcript.surface.span(event["surfaceOp"]["startSeq"], event["surfaceOp"]["endSeq"])
    except ValueError as error:
        raise _refusal(str(error)) from None
    sources, original = event.get("sourceEventSeqs", []), transcript.current(str(span[0]))
    _require(set(sources) >= set(span), "a replaced event that is not cited")
    _require(len(set(sources)) == len(sources) and max(sources) < event["seq"], "a repeated or later source")
    _require(original["type"] != "system/message", "a replaced system prompt")
    if event["type"] == "tool/result":
        _require(in_turn, "a tool result outside a turn")
        _require(len(span) == 1 and original["type"] == "tool/result", "a tool result in another's place")
        _require(
            _but_content(original) == _but_content(event), "a tool result that differs beyond its content"
        )
    return span


def _but_content(event: Record) -> Record:
    return {**event["data"], "message": {**event["data"]["message"], "content": None}}


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise _refusal(otherwise)


def _refusal(problem: str) -> Refused:
    return Refused(f"DSH would not accept this change ({problem}), so nothing was written; please report it.")
