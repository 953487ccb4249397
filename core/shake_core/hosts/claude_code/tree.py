"""The tree of rows in a Claude Code log, and the leaf that Claude Code resumes from.

The last version of a repeated uuid wins. The leaf is the row that the latest `last-prompt` points at, unless
the row written last, be it a repeat, descends from that one. After a compaction that preserved rows, a
pointer counts only if it names a message that no other follows; else the row written last is the leaf. An
`explicit` pointer, which a rewind leaves, always counts until another row is written.

Preserved rows keep their old parents in the file. They are linked in again after the compaction's anchor, and
a later row may name either the anchor or the last of them as its parent.

A row whose parent is missing follows the row nearest before it in time, if that is within five seconds.
"""

from collections.abc import Container, Sequence

from msgspec import Struct

from shake_core.hosts.transcript import milliseconds
from shake_core.log.file import Place
from shake_core.model.language import tr

_MESSAGES = ("user", "assistant", "result")
_BRIDGE_MILLISECONDS = 5000


class Row(Struct, gc=False):
    uuid: str
    parent: str | None
    kind: str
    """The row's type, but `result` for a user row with tool results, `reminder` and `thinking_stripped` for
    those attachments, and `system` for one that is only shown.
    """
    reply: str
    """What the rows of one reply share."""
    timestamp: object
    place: Place
    earlier: "Row | None"
    """The version that this one replaces."""

    @property
    def is_message(self) -> bool:
        return self.kind in _MESSAGES

    @property
    def first_line(self) -> int:
        row = self
        while row.earlier:
            row = row.earlier
        return row.place.line


class Tree:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.explicit = False
        """Whether an explicit pointer is in force."""
        self.preserved: dict[str, str] = {}
        """In order, each row that the latest compaction preserved, with its new parent."""
        self._pointer: str | None = None
        self._has_pointers = False
        self._written_last: Row | None = None
        self._newest: Row | None = None
        """The last row that was no repeat."""
        self._notes: dict[str | None, list[Row]] = {}
        """By parent, the rows that are not messages."""
        self._anchor = ""
        self._last_preserved = ""
        self._to_preserve: dict[str, None] = {}
        self._horizon = 0
        """Once a compaction has preserved rows, all others before the line of the latest one are gone."""

    def add(self, row: Row) -> None:
        self.rows[row.uuid] = row
        self.explicit = False
        if not row.earlier or not self._is_gone(row):
            self._written_last = row
        if not row.earlier:
            self._newest = row
            if row.uuid in self._to_preserve:  # A fork has the preserved rows after the boundary.
                self._link_preserved()
        if not row.is_message:
            self._notes.setdefault(row.parent, []).append(row)

    def point(self, uuid: str | None, *, explicit: bool) -> None:
        """An explicit pointer at nothing is a rewind to before the first prompt."""
        self.explicit = explicit or (self.explicit and uuid == self._pointer)
        self._pointer, self._has_pointers = uuid, True

    def segment(self, head: str, tail: str) -> list[str]:
        """The rows from one to another, as the versions that list none name what they preserve."""
        uuids = [row.uuid for row in self._walk(tail)]
        return uuids[uuids.index(head) :] if head in uuids else []

    def compact(self, boundary: Place, anchor: str, preserved: Sequence[str]) -> None:
        self._pointer, self._anchor = None, anchor
        self._to_preserve = dict.fromkeys(uuid for uuid in preserved if uuid != anchor)
        if self._to_preserve or self._horizon:
            self._horizon = boundary.line
        self._link_preserved()

    def chain(self, leaf: str | None = None) -> list[Row]:
        """From the root to a leaf, by default the file's own, and on through the notes that trail it."""
        chain = self._walk(leaf) if leaf else self._to_leaf()
        if chain and self._last_preserved and chain[-1].uuid == self._anchor:
            chain = self._walk(self._last_preserved)
        return chain + self.trailing(chain[-1], ()) if chain else []

    def trailing(self, row: Row, excluded: Container[str]) -> list[Row]:
        """The rows that descend from this one with no message among them, in the order of writing."""
        if row.uuid not in self._notes and row.uuid != self._last_preserved:
            return []
        found: dict[str, Row] = {}
        parents = [row.uuid]
        while parents:
            parent = parents.pop()
            if parent == self._last_preserved:
                parents.append(self._anchor)
            for note in self._notes.get(parent, ()):
                uuid = note.uuid
                if uuid in excluded or uuid in found or uuid in self.preserved or self._is_gone(note):
                    continue
                if self.rows[uuid] is note:
                    found[uuid] = note
                    parents.append(uuid)
        return sorted(found.values(), key=lambda note: note.first_line)

    def _link_preserved(self) -> None:
        uuids = [uuid for uuid in self._to_preserve if uuid in self.rows]
        self.preserved = dict(zip(uuids, [self._anchor, *uuids], strict=False))
        self._last_preserved = uuids[-1] if uuids else ""

    def _to_leaf(self) -> list[Row]:
        if self.explicit and self._pointer is None:
            return []
        written = self._walk(self._leaf_by_writing())
        target = self.rows.get(self._pointer or "")
        if not target or self._is_gone(target):
            return written
        if not self.explicit:
            overtaken = any(row is target for row in written)
            if overtaken or (self._last_preserved and not self._is_tip(target)):
                return written
        return self._walk(target.uuid)

    def _leaf_by_writing(self) -> str | None:
        last = self._written_last
        # Old logs have no pointers, and there a repeated row does not cut off the turns after it.
        if last and last.earlier and not (self._has_pointers or self._last_preserved or self._is_tip(last)):
            last = self._newest
        return last.uuid if last else None

    def _is_tip(self, row: Row) -> bool:
        """Whether it is a message that no other follows."""
        ends = {row.uuid, *(each.uuid for each in self.trailing(row, ()))}
        return row.is_message and not any(
            self._parent(each) in ends and each.is_message and not self._is_gone(each)
            for each in self.rows.values()
        )

    def _is_gone(self, row: Row) -> bool:
        return row.first_line < self._horizon and row.uuid not in self._to_preserve

    def _parent(self, row: Row) -> str | None:
        if not self._last_preserved:
            return row.parent
        if row.uuid in self.preserved:
            return self.preserved[row.uuid]
        return self._last_preserved if row.parent == self._anchor else row.parent

    def _walk(self, leaf: str | None) -> list[Row]:
        chain: list[Row] = []
        row = self.rows.get(leaf) if leaf else None
        while row:
            chain.append(row)
            if len(chain) > len(self.rows):
                raise row.place.log.error(row.place.line, tr("is its own ancestor"))
            parent = self._parent(row)
            row = (self.rows.get(parent) or self._nearest_before(chain)) if parent else None
        return chain[::-1]

    def _nearest_before(self, walked: Sequence[Row]) -> Row | None:
        time, taken = milliseconds(walked[-1].timestamp), {row.uuid for row in walked}
        nearest, least = None, _BRIDGE_MILLISECONDS + 1
        for row in self.rows.values() if time else ():
            gap = time - milliseconds(row.timestamp)
            if 0 <= gap < least and row.uuid not in taken and not self._is_gone(row):
                nearest, least = row, gap
        return nearest
