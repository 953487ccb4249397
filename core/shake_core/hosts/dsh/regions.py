"""Working out what a replacement removed or put back.

DSH lets a replaced tool result differ in nothing but its content, so it can carry no stamp. The control
record before it lists the regions that were meant to go, and its text shows which of them did.
"""

import re

from msgspec.structs import replace

from shake_core.hosts.dsh.control import Operation, Region
from shake_core.model.context import Mark, Message, Part
from shake_core.model.fragments import Fragment, Kind, Ledger, Piece, make_ref, placeholder
from shake_core.model.records import Record
from shake_core.rules.blocks import find_blocks
from shake_core.rules.candidates import block_label
from shake_core.rules.tools import result_label

_PLACEHOLDER = re.compile(re.escape(placeholder("REF")).replace("REF", r"([\w:-]+)"))


class Regions:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._announced: dict[tuple[int, int], list[tuple[str, Region]]] = {}
        """With their refs, by the seqs of their request and of their message."""

    def announce(self, operation: Operation) -> None:
        for index, region in enumerate(operation.regions):
            ref = make_ref(operation.operation_id, operation.request_seq, index)
            self._announced.setdefault((operation.request_seq, region.event_seq), []).append((ref, region))

    def weigh(self, tokens: Record) -> None:
        """Take in the sizes, by ref, that were recorded after the replacements."""
        known = self._ledger.fragments
        self._ledger.enter(
            [replace(known[ref], tokens=int(size)) for ref, size in tokens.items() if ref in known]
        )

    def settle(self, event: Record, old: Message, new: Message, call: Part | None) -> Message:
        """Enter in the ledger what this replacement did, and return its message with the refs in it."""
        standing, old_seq = set(_PLACEHOLDER.findall(new.text)), int(old.key)
        request_seq = next(
            (seq for seq in event["sourceEventSeqs"] if seq != old_seq and type(seq) is int), -1
        )
        fragments = [
            Fragment(
                ref,
                region.kind,
                _label(region.kind, removed, call),
                len(removed),
                region.checksum,
                (Piece(old.key, old.parts[region.block_index].path, span=(region.start, region.end)),),
                int(event["time"]),
            )
            for ref, region in self._announced.pop((request_seq, old_seq), ())
            if ref in standing and (removed := region.text_in(old)) is not None
        ]
        restored = [ref for ref in old.refs if ref not in standing]
        self._ledger.enter(fragments, restored)
        refs = (*(ref for ref in old.refs if ref in standing), *(fragment.ref for fragment in fragments))
        mark = Mark.SHAKEN if fragments else Mark.RESTORED if restored else new.mark or old.mark
        # A failed command is known by its last line, which may have left with the text.
        return replace(new, mark=mark, refs=refs, error=old.error)


def _label(kind: Kind, text: str, call: Part | None) -> str:
    if kind is Kind.TOOL_TEXT:
        return result_label(call)
    return next(map(block_label, find_blocks(text)), "block")
