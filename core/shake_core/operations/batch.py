"""From a request to bytes on disk: draft, rehearse, save the originals, append, confirm."""

from collections.abc import Sequence

from msgspec import Struct

from shake_core.hosts.transcript import MISSHAPEN, Transcript
from shake_core.model.change import Change
from shake_core.model.errors import Held, Refused, Unconfirmed
from shake_core.model.records import Record, encode_lines
from shake_core.model.request import Request
from shake_core.operations.drafting import Draft, total_tokens
from shake_core.operations.rehearsal import rehearse
from shake_core.session.discovery import drop_unneeded_copies
from shake_core.session.session import Session


class Batch(Struct, frozen=True):
    change: Change
    records: Sequence[Record]
    data: bytes
    offset: int
    """The log's length when it was read."""
    copy: tuple[str, bytes]
    before: int
    after: int
    rehearsed: Transcript


def prepare(session: Session, request: Request, *, in_turn: bool = False) -> Batch:
    before, log = session.context, session.transcript.log
    try:
        draft = Draft(session, request, in_turn=in_turn)
        records = session.host.records_for(session.transcript, draft.change)
        lines = encode_lines(records)
    except MISSHAPEN as error:
        raise Refused(
            f"A record of this log cannot be written again ({error!r}), so nothing was written."
        ) from None
    data = log.pack(lines)
    with session.scratch() as transcript:
        after = total_tokens(session, rehearse(transcript, before, draft.change, lines))
    return Batch(draft.change, records, data, log.end, draft.copy, draft.before, after, transcript)


def append(session: Session, batch: Batch) -> None:
    """Write the batch while holding the host off. It returns once the change is on disk and in force."""
    if not batch.records:
        return
    host, home = session.host, session.home
    if batch.copy[0]:
        session.vault.keep(*batch.copy, session.path)
    host.require_stopped(batch.rehearsed, home)
    session.journal.append(batch.offset, batch.data)
    try:
        # Where there is no lock, the host may have started and read the log just before the write.
        host.require_stopped(batch.rehearsed, home)
        disturbed = session.path.stat().st_size != batch.offset + len(batch.data) and not _is_live(
            session, batch
        )
    except Held:
        disturbed = True
    if disturbed:
        raise Unconfirmed(
            f"{host.title} opened the session during the write and may carry on without it; "
            "the records were appended and the log is sound, so quit it and check with `shake plan`."
        )
    drop_unneeded_copies(home)


def _is_live(session: Session, batch: Batch) -> bool:
    standing = {ref for message in session.context.messages for ref in message.refs}
    placed = {
        fragment.ref for fragment in batch.change.fragments if fragment not in batch.change.thinking_fragments
    }
    return standing >= placed and standing.isdisjoint(batch.change.restored)
