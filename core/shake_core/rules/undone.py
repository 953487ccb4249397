"""What the user has put back, which an automatic shake must leave alone."""

from shake_core.model.context import Context, Mark
from shake_core.model.fragments import Ledger


def undone(context: Context, ledger: Ledger) -> set[str]:
    """The keys of the messages that an undo has restored. An unfolded one bears no mark, but its records
    are those that the restored fragments point to.
    """
    restored = [ledger.fragments[ref] for ref in ledger.restored if ref in ledger.fragments]
    records = {piece.record for fragment in restored for piece in fragment.pieces}
    return {
        message.key
        for message in context.messages
        if message.mark is Mark.RESTORED or (records and not records.isdisjoint(message.records))
    }
