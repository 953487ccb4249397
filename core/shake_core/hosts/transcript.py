"""The half of the host seam that concerns one log: records in, context out, and a change back to records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from shake_core.log.file import LogFile, Place
from shake_core.model.callbacks import Progress
from shake_core.model.context import Context, Mark, Message, Role
from shake_core.model.errors import LogError
from shake_core.model.fragments import Ledger, Stamp
from shake_core.model.records import Record
from shake_core.model.request import Request
from shake_core.model.text import one_line

MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, RecursionError, msgspec.ValidationError)
"""What code raises on a record that is JSON but not of the shape that it expects."""


class Transcript(ABC):
    """Fed one record at a time, so that it can follow a growing log. It keeps the places of all records,
    but the text only of those that may still be in the context.
    """

    def __init__(self, log: LogFile, folder: Path) -> None:
        self.log = log
        self.folder = folder
        """The user's own folder for this host, wherever the log lies."""
        self.ledger = Ledger()
        self.session_id = ""
        self.title = ""
        self.cwd = ""
        self.in_turn = False
        self.read_only = ""
        """Why this log cannot be written, and what to do about it."""
        self.notice = ""
        self.left_request: Request | None = None
        """A request that another tool left pending in the log."""
        self.records = 0
        self.live_leaf: str | None = None
        """The record that a running host says it is at, where that need not be the file's last."""
        self.epoch = 0
        self.before_rewrite: Callable[[], None] | None = None
        """Called while `context()` still gives the history that is about to be rewritten."""

    def read(self, progress: Progress | None = None) -> None:
        self.take(self.log.read(progress))

    def take(self, records: Iterable[tuple[Record, Place]]) -> None:
        feed = self._feed
        for record, place in records:
            try:
                feed(record, place)
            except MISSHAPEN as error:
                raise misshapen(place, error) from None
            self.records += 1

    def position(self, *, in_turn: bool) -> int:
        """The number that the refs of the next change will carry."""
        return len({fragment.operation for fragment in self.ledger.fragments.values()}) + 1

    @abstractmethod
    def _feed(self, record: Record, place: Place) -> None: ...

    @abstractmethod
    def context(self) -> Context: ...

    @abstractmethod
    def versions(self, key: str) -> Iterator[Record]:
        """Every version of a record that the log holds, newest first."""

    def current(self, key: str) -> Record:
        """The version of a record that is in the context."""
        return next(self.versions(key))

    def _rewriting(self) -> None:
        """To be called before taking in a compaction, or a record of shake's that changes the history."""
        if self.before_rewrite:
            self.before_rewrite()
        self.epoch += 1

    def _stamp(self, record: Record) -> Stamp | None:
        if stamp := Stamp.on(record):
            self.ledger.enter(stamp.carried + stamp.fragments, stamp.restored)
        return stamp

    def _name_after(self, message: Message) -> None:
        """A session with no title goes by the first thing that the user said."""
        if not self.title and message.role is Role.USER and not message.mark:
            self.title = one_line(message.text)


def misshapen(place: Place, error: Exception) -> LogError:
    detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    if isinstance(error, TypeError | AttributeError | IndexError):
        detail = "a field holds the wrong kind of value"
    return place.log.error(place.line, f"is not a record that shake understands ({one_line(detail)})")


def broken_chain(first: Place) -> str:
    return f"The record before line {first.line:,} is not in this file, so the context starts there."


def stamped(message: Message, stamp: Stamp | None) -> Message:
    if stamp is None:
        return message
    carried = tuple(fragment.ref for fragment in stamp.carried)
    return msgspec.structs.replace(message, mark=stamp.mark, refs=stamp.refs, carried=carried)


def joined(rows: Sequence[Message]) -> Message:
    """One reply out of the several records that a host stores it in."""
    first = rows[0]
    if len(rows) == 1:
        return first
    marks = [row.mark for row in rows if row.mark]
    return Message(
        first.key,
        first.role,
        tuple([part for row in rows for part in row.parts]),
        mark=(Mark.RESTORED if Mark.RESTORED in marks else marks[0]) if marks else None,
        refs=tuple([ref for row in rows for ref in row.refs]) if marks else (),
        binding=first.binding,
        flight=next((row.flight for row in rows if row.flight), None),
        usage=next((row.usage for row in reversed(rows) if row.usage), None),
    )


def milliseconds(stamp: object) -> int:
    """An ISO time as milliseconds since the epoch, or 0 if it is none."""
    try:
        return round(datetime.fromisoformat(str(stamp)).timestamp() * 1000)
    except ValueError:
        return 0


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
