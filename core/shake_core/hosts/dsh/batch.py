"""Numbering events, and keeping the messages that are only there for the log away from the model.

A control record and a silent digest are user messages, and some providers refuse an empty one, so they have a
few words. Once they are in the log, an empty developer message takes their place: DSH sends no such message.
It accepts one only inside a step, though, and a running DSH takes a shake between two steps.
"""

from collections.abc import Sequence
from uuid import uuid4

from shake_core.hosts.dsh import events
from shake_core.hosts.dsh.meter import message_tokens
from shake_core.model.records import Record

NEXT_STEP = "nextStep"
"""On the last event of a batch for a running DSH: what the bridge appends once a step has begun. A format-1
bridge passes over this key, and its model gets the few words.
"""


class Batch:
    def __init__(self, first_seq: int, time: int) -> None:
        self.events: list[Record] = []
        self._first_seq = first_seq
        self._time = time

    def add(self, kind: str, data: Record, **placement: object) -> Record:
        seq = self._first_seq + len(self.events)
        self.events.append({"type": kind, "seq": seq, "time": self._time, "data": data, **placement})
        return self.events[-1]

    def replace(self, old: Sequence[Record], kind: str, data: Record, *also_cited: int) -> Record:
        """Put a message in the place of a run of events. DSH's meter goes by the price in the prune."""
        seqs = [event["seq"] for event in old]
        price = {
            "shadowedRange": {"start": seqs[0], "end": seqs[-1]},
            "shadowedSeqs": seqs,
            "shadowedTokenCount": sum(message_tokens(events.body_of(event)) for event in old),
        }
        self.add("compaction/prune", price)
        place = {"op": "replace", "startSeq": seqs[0], "endSeq": seqs[-1]}
        return self.add(kind, data, sourceEventSeqs=[*seqs, *also_cited], surfaceOp=place)

    def blank(self, old: Sequence[Record], turn: int, tokens: dict[str, int]) -> None:
        """`tokens`, by ref, rides along because the plugin's schema has no room for it."""
        source = {"kind": events.BLANK, "format": 1} | ({"tokens": tokens} if tokens else {})
        message = {"id": str(uuid4()), "role": "developer", "content": [], "source": source}
        self.replace(old, "developer/message", {"turn": turn, "step": 1, "message": message})
