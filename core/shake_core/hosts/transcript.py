"""The half of the host seam that concerns one log: records in, context out, and a change back to records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from shake_core.log.damage import Damage, LineError, describe
from shake_core.log.file import LogFile, Place
from shake_core.model.callbacks import Progress
from shake_core.model.context import Context, Mark, Message, Role
from shake_core.model.fragments import Fragment, Ledger, Stamp
from shake_core.model.language import tr
from shake_core.model.records import Record
from shake_core.model.request import Request
from shake_core.model.text import one_line

MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, RecursionError, msgspec.ValidationError)
"""What code raises on a record that is JSON but not of the shape that it expects."""


class Transcript(ABC):
    """Fed one record at a time, so that it can follow a growing log. It keeps the places of all records,
    but the text only of those that may still be in the context.
    """

    skips_damage = False
    """Whether the host, too, passes over a garbled line. Otherwise such a log is not written."""

    def __init__(self, log: LogFile, folder: Path) -> None:
        self._logs: list[LogFile] = []
        self.log = self._adopt(log)
        self.folder = folder
        """The user's own folder for this host, wherever the log lies."""
        self.ledger = Ledger()
        self.session_id = ""
        self.title = ""
        self.cwd = ""
        self.subagent = False
        """Whether a subagent wrote it, and not a session that the user started."""
        self.in_turn = False
        self._read_only = ""
        self.notice = ""
        self.left_request: Request | None = None
        """A request that another tool left pending in the log."""
        self.records = 0
        self.live_leaf: str | None = None
        """The record that a running host says it is at, where that need not be the file's last."""
        self.epoch = 0
        self.before_rewrite: Callable[[], None] | None = None
        """Called while `context()` still gives the history that is about to be rewritten."""

    @property
    def read_only(self) -> str:
        """Why this log cannot be written, and what to do about it."""
        for log in self._logs:
            for damage in log.damaged:
                if not (damage.garbled and self.skips_damage):
                    return tr(
                        "Line {line} of {path} {problem}, so shake cannot tell what the agent would send and "
                        "will not write to this session; what was removed can still be read back.",
                        line=f"{damage.line:,}",
                        path=log.path,
                        problem=damage.problem,
                    )
        return self._read_only

    @read_only.setter
    def read_only(self, why: str) -> None:
        self._read_only = why

    @property
    def notices(self) -> list[str]:
        """What is left out of the context, and why."""
        damage = [sentence for log in self._logs for sentence in describe(log.damaged, log.path)]
        return [*damage, self.notice] if self.notice else damage

    @staticmethod
    def mend(line: bytes) -> bytes:
        """What the host makes of a line before it parses it. It must leave a sound line as it is."""
        return line

    def read(self, progress: Progress | None = None) -> None:
        self.take(self.log.read(progress))

    def take(self, records: Iterable[tuple[Record, Place]]) -> None:
        feed = self._feed
        for record, place in records:
            try:
                feed(record, place)
            except LineError as error:
                self._leave_out(place, error)
            except MISSHAPEN as error:
                self._leave_out(place, misshapen(place, error))
            self.records += 1

    def _leave_out(self, place: Place, error: LineError) -> None:
        """Read on behind a misshapen record, unless it is the header or one that shake is about to write."""
        if not self.records or place.drafted:
            raise error from None
        place.log.damaged.append(Damage(place.line, error.problem, garbled=False))

    def _adopt(self, log: LogFile) -> LogFile:
        """Make a file part of this session, such as the log that a fork inherits from."""
        log.mend = self.mend
        self._logs.append(log)
        return log

    def context_or_nothing(self) -> Context:
        """The context, or an empty one if a record that was left out has made it impossible to tell."""
        try:
            return self.context()
        except MISSHAPEN:
            if not any(log.damaged for log in self._logs):
                raise
            self.notice = tr("Without that the context cannot be worked out, so none is shown.")
            return Context((), ())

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

    def as_sent(self, fragment: Fragment, text: str) -> str:
        """What an undo puts back: the fragment's text, unless the host never sent all of it."""
        return text

    def undo_obstacle(self, holder: Message) -> str:
        """Why the fragments whose refs stand in this message cannot be put back."""
        return ""

    def twin(self) -> "Transcript | None":
        """A copy to rehearse on, if making one is cheaper than reading the log again."""
        return None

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


def misshapen(place: Place, error: Exception) -> LineError:
    detail = tr("{field} is missing", field=error) if isinstance(error, KeyError) else str(error)
    if isinstance(error, TypeError | AttributeError | IndexError):
        detail = tr("a field holds the wrong kind of value")
    problem = tr("is not a record that shake understands ({detail})", detail=one_line(detail))
    return place.log.error(place.line, problem)


def broken_chain(first: Place) -> str:
    return tr(
        "The record before line {line} is not in this file, so the context starts there.",
        line=f"{first.line:,}",
    )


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
