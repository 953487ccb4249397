"""The rules by which DSH refuses a log, as far as shake's own events can break them.

A refused log never opens again, and a running DSH does not apply all these rules when it appends.
"""

from collections.abc import Sequence

from shake_core.hosts.dsh.events import body_of
from shake_core.hosts.dsh.transcript import DshTranscript
from shake_core.model.errors import Refused
from shake_core.model.language import tr
from shake_core.model.records import Record

_KEYS = {"type", "seq", "time", "data", "surfaceOp", "sourceEventSeqs"}
_ROLES = {"user/message": "user", "tool/result": "tool", "developer/message": "developer"}
_TYPES = {*_ROLES, "turn/start", "turn/end", "step/start", "step/end", "compaction/prune"}


def check_batch(transcript: DshTranscript, batch: Sequence[Record]) -> None:
    reader = _StrictReader(transcript)
    for seq, event in enumerate(batch, transcript.next_seq):
        _require(event["type"] in _TYPES and event.keys() <= _KEYS, "an unknown event type or key")
        _require(event["seq"] == seq, "a gap in the seqs")
        reader.take(event)
    reader.finish()


class _StrictReader:
    """Carries on from the end of a log as DSH would."""

    def __init__(self, transcript: DshTranscript) -> None:
        self._transcript = transcript
        self._surface = transcript.surface.copy()
        self._turn, self._in_turn = transcript.turns, transcript.in_turn
        self._step: Record | None = None
        self._pruned: list[int] | None = None
        """What the event just before has announced as replaced."""

    def take(self, event: Record) -> None:
        kind, data = event["type"], event["data"]
        pruned, self._pruned = self._pruned, None
        _require(("surfaceOp" in event) == (kind in _ROLES), "a message without a place, or the reverse")
        replaced = self._take_message(event) if kind in _ROLES else None
        _require(replaced == pruned, "a prune that does not match the next replacement")
        if kind == "compaction/prune":
            self._pruned = seqs = data["shadowedSeqs"]
            _require(data["shadowedRange"] == {"start": seqs[0], "end": seqs[-1]}, "a prune with two ranges")
        elif kind == "turn/start":
            _require(not self._in_turn and data["turn"] == self._turn + 1, "a turn out of order")
            self._in_turn, self._turn = True, self._turn + 1
        elif kind == "turn/end":
            _require(self._in_turn and not self._step and data["turn"] == self._turn, "a misplaced turn end")
            self._in_turn = False
        elif kind == "step/start":
            _require(self._in_turn and data == {"turn": self._turn, "step": 1}, "a step out of order")
            self._step = data
        elif kind == "step/end":
            _require(data == self._step, "the end of a step that is not open")
            self._step = None

    def finish(self) -> None:
        closed = not self._pruned and not self._step and self._in_turn == self._transcript.in_turn
        _require(closed, "an unfinished batch")

    def _take_message(self, event: Record) -> list[int] | None:
        """Returns what the message replaces."""
        kind, data, message = event["type"], event["data"], body_of(event)
        _require(message["role"] == _ROLES[kind] and message["source"]["kind"] != "plugin", "a wrong source")
        if kind == "developer/message":
            _require({"turn": data["turn"], "step": data["step"]} == self._step, "a message outside its step")
        if event["surfaceOp"] == "append":
            _require(kind == "user/message", "an added message that is not in the user's role")
            self._surface.append(event["seq"])
            return None
        place, sources = event["surfaceOp"], event.get("sourceEventSeqs", [])
        try:
            span = self._surface.replace(place["startSeq"], place["endSeq"], event["seq"])
        except ValueError as error:
            raise _refusal(str(error)) from None
        _require(set(sources) >= set(span), "a replaced event that is not cited")
        _require(
            len(set(sources)) == len(sources) and max(sources) < event["seq"], "a repeated or later source"
        )
        first = next(self._transcript.versions(str(span[0])), {})
        _require(first.get("type") != "system/message", "a replaced system prompt")
        if kind == "tool/result":
            _require(self._in_turn, "a tool result outside a turn")
            _require(len(span) == 1 and first.get("type") == kind, "a tool result in another's place")
            _require(_but_content(first) == _but_content(event), "a result that differs beyond its content")
        return span


def _but_content(event: Record) -> Record:
    return {**event["data"], "message": {**event["data"]["message"], "content": None}}


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise _refusal(otherwise)


def _refusal(problem: str) -> Refused:
    """The problem is for the bug report, so it stays in English."""
    return Refused(
        tr(
            "DSH would not accept this change ({problem}), so nothing was written; please report it.",
            problem=problem,
        )
    )
