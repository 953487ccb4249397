"""What an undo can put back, and what the user should know first."""

from collections.abc import Sequence

from msgspec import Struct

from shake_core.model.context import Mark, Message, Thinking
from shake_core.model.errors import Refused
from shake_core.model.fragments import Fragment, Kind
from shake_core.rules.plan import find_thinkers
from shake_core.session.reading import find_fragment
from shake_core.session.session import Session


class UndoPlan(Struct, frozen=True):
    fragments: Sequence[Fragment]
    caveats: Sequence[str]


def plan_undo(session: Session, refs: Sequence[str] = (), *, operation: str | None = None) -> UndoPlan:
    """For these refs; or else for all that can come back of one shake, by default the last."""
    with session.lock:
        ledger = session.transcript.ledger
        holders = {ref: message for message in session.context.messages for ref in message.refs}
        if refs:
            asked = [find_fragment(session.transcript, ref) for ref in dict.fromkeys(refs)]
        else:
            removed = ledger.removed()
            operation = operation or next(
                (each.operation for each in removed[::-1] if each.ref in holders), None
            )
            asked = [fragment for fragment in removed if fragment.operation == operation]
        asked = [fragment for fragment in asked if fragment.ref not in ledger.restored]
        obstacles = {
            each.ref: why for each in asked if (why := _obstacle(session, each, holders.get(each.ref)))
        }
        if obstacles and (refs or len(obstacles) == len(asked)):
            raise Refused(
                f"{next(iter(obstacles.values()))}; nothing changed, and the text can still be read back."
            )
        messages = {holders[each.ref].key: holders[each.ref] for each in asked if each.ref not in obstacles}
        whole = {ref for message in messages.values() if message.mark is Mark.DIGEST for ref in message.refs}
        chosen = {fragment.ref for fragment in asked} - obstacles.keys()
        caveats = [f"{obstacle}." for obstacle in dict.fromkeys(obstacles.values())]
        if whole - chosen:
            caveats.append("A digest comes back whole, with all of its steps.")
        if any(message.excerpt for message in messages.values()):
            caveats.append(
                f"{session.host.title} cannot restore a reply's role: its text returns as a marked excerpt."
            )
        if (
            chosen
            and find_thinkers(session.context)
            and session.context.traits.thinking is not Thinking.BLOCKS
        ):
            caveats.append("As after any edit, this model's earlier thinking leaves the context.")
        return UndoPlan(
            [each for each in ledger.removed() if each.ref in chosen or each.ref in whole], caveats
        )


def _obstacle(session: Session, fragment: Fragment, holder: Message | None) -> str:
    if holder is None and fragment.kind is Kind.THINKING:
        return "Thinking stays out, because the model would reject it"
    if holder is None:
        return "Text whose placeholder has since been compacted or folded away cannot be put back"
    if holder.mark is Mark.DIGEST and not session.context.traits.unfolds:
        return f"{session.host.title} cannot take folded steps back"
    return "" if holder.editable else f"{session.host.title} has altered that message since"
