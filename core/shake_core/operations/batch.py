"""From a request to bytes on disk: draft, rehearse, save the originals, append, confirm."""

from collections.abc import Sequence

from msgspec import Struct

from shake_core.hosts.transcript import MISSHAPEN, Transcript
from shake_core.log.replacing import unwritable
from shake_core.model.change import Change
from shake_core.model.errors import Held, Refused, Unconfirmed
from shake_core.model.language import tr
from shake_core.model.records import Record, encode_lines
from shake_core.model.request import Action, Request
from shake_core.operations.drafting import draft, total_tokens
from shake_core.operations.rehearsal import rehearse
from shake_core.session.discovery import drop_unneeded_copies
from shake_core.session.session import Session


class Batch(Struct, frozen=True):
    change: Change
    records: Sequence[Record]
    copy: tuple[str, bytes]
    before: int
    after: int
    rehearsed: Transcript
    """The session as it will be once the records are in the log."""


def prepare(session: Session, request: Request, *, in_turn: bool = False) -> Batch:
    before = session.context
    try:
        drafted = draft(session, request, in_turn=in_turn)
        records = session.host.records_for(session.transcript, drafted.change)
        lines = encode_lines(records)
    except MISSHAPEN as error:
        raise Refused(
            tr(
                "A record of this log cannot be written again ({cause}), so nothing was written.",
                cause=repr(error),
            )
        ) from None
    with session.scratch() as transcript:
        after = total_tokens(session, rehearse(transcript, before, drafted.change, lines))
    if after > drafted.before and request.action in (Action.SHAKE, Action.DEEP):
        raise Refused(tr("This shake would make the context bigger, so nothing was written."))
    return Batch(drafted.change, records, drafted.copy, drafted.before, after, transcript)


def save_originals(session: Session, batch: Batch) -> None:
    """This comes before the records reach the log, whoever puts them there."""
    if batch.copy[0]:
        try:
            session.vault.keep(*batch.copy, session.path)
        except OSError as error:
            raise unwritable(session.home.originals(session.host.name), error) from None


def append(session: Session, batch: Batch, *, asked: bool = False) -> None:
    """Write the batch while holding the host off. It returns once the change is on disk and in force.

    `asked` means that the running host has asked for the write, and will read the log afterwards.
    """
    if not batch.records:
        return
    save_originals(session, batch)
    if not asked:
        session.host.require_stopped(batch.rehearsed, session.home)
    batch.rehearsed.log.commit()
    session.adopt(batch.rehearsed)
    if (not asked and _has_started(session, batch)) or _was_overtaken(session, batch):
        raise Unconfirmed(
            tr(
                "{host} opened the session during the write and may carry on without it; "
                "the records were appended and the log is sound, so quit it and check with `shake plan`.",
                host=session.host.title,
            )
        )
    if not asked:  # A running host is waiting, and the sweep may have to search every log.
        drop_unneeded_copies(session.home)


def _has_started(session: Session, batch: Batch) -> bool:
    """Where there is no lock, the host may have started and read the log just before the write."""
    try:
        session.host.require_stopped(batch.rehearsed, session.home)
    except Held:
        return True
    return False


def _was_overtaken(session: Session, batch: Batch) -> bool:
    """Whether the host has added records that carry on from before the batch."""
    return session.refresh() and not _is_live(session, batch)


def _is_live(session: Session, batch: Batch) -> bool:
    standing = {ref for message in session.context.messages for ref in message.refs}
    placed = {
        fragment.ref for fragment in batch.change.fragments if fragment not in batch.change.thinking_fragments
    }
    return standing >= placed and standing.isdisjoint(batch.change.restored)
