"""Which rows make up each reply, and which results answer it."""

from collections.abc import Mapping, Sequence

from shake_core.hosts.claude_code.tree import Row
from shake_core.model.context import Message


class Replies:
    """Claude Code writes a row for each block of a reply, and hangs each result off its own call's row.

    A mod that answers a compaction makes it write the kept rows again under new uuids. The copies keep their
    replies' ids, and their results still name the old rows as parents. So ids count only within the stretch
    between two compactions, and a result goes to the copy of its call.
    """

    def __init__(self, rows: Mapping[str, Row]) -> None:
        self._rows = rows
        self._members: dict[str, dict[str, None]] = {}
        self._results: dict[str | None, dict[str, None]] = {}
        self._boundary = 0
        self._calls_since_boundary: dict[str, str] = {}
        self._first_boundary: dict[str, int] = {}

    def compact(self, line: int) -> None:
        self._boundary = line
        self._calls_since_boundary.clear()

    def add_block(self, uuid: str, reply_id: str, messages: Sequence[Message]) -> str:
        """Enter a row of a reply, and return the name that the reply's rows share."""
        earlier = self._rows.get(uuid)
        name = _last_reply_name(earlier) or f"{reply_id}@{self._boundary}"
        self._first_boundary.setdefault(reply_id, self._boundary)
        self._members.setdefault(name, {})[uuid] = None
        if self._boundary and not earlier:
            calls = (part.call_id for message in messages for part in message.parts if part.call_id)
            self._calls_since_boundary.update(dict.fromkeys(calls, uuid))
        return name

    def is_copy(self, reply_id: str) -> bool:
        """Whether a reply with this id came before the latest compaction."""
        return self._first_boundary.get(reply_id, self._boundary) != self._boundary

    def add_result(self, uuid: str, parent: str | None, call_id: str) -> str | None:
        """Enter a row of results, and return the parent that Claude Code gives it."""
        if call := self._calls_since_boundary.get(call_id):
            named, earlier = self._rows.get(parent or ""), self._rows.get(uuid)
            is_new = not earlier or earlier.first_line > self._boundary
            if is_new and (not named or named.first_line < self._boundary):
                parent = call
        self._results.setdefault(parent, {})[uuid] = None
        return parent

    def members(self, row: Row) -> list[Row]:
        """The rows of this row's reply, less those that a digest has since taken the place of."""
        rows = self._rows
        return [rows[uuid] for uuid in self._members[row.reply] if rows[uuid].reply == row.reply]

    def results(self, members: Sequence[Row]) -> list[Row]:
        rows = self._rows
        results = [
            rows[uuid]
            for member in members
            for uuid in self._results.get(member.uuid, ())
            if rows[uuid].kind == "result" and rows[uuid].parent == member.uuid
        ]
        return sorted(results, key=lambda row: row.first_line) if len(results) > 1 else results


def _last_reply_name(row: Row | None) -> str:
    """A row keeps its reply through its versions, even if a digest has had its place for a while."""
    while row and not row.reply:
        row = row.earlier
    return row.reply if row else ""
