"""What an undo can put back, what the user should know first, and the change that does it."""

import re
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.change import Change, Edit, Unfold
from shake_core.model.context import Binding, Mark, Message, Part, PartKind, Thinking
from shake_core.model.errors import LogError, Refused
from shake_core.model.fragments import STAMP_KEY, Fragment, Kind, Stamp, placeholder
from shake_core.model.language import tr
from shake_core.model.records import Record, parse_exactly
from shake_core.rules.thinking import ThinkingLoss, find_thoughts, thinking_loss
from shake_core.session.reading import find_fragment, fragment_texts, required_texts
from shake_core.session.session import Session
from shake_core.tokens.weights import weigh

_PLACEHOLDER = re.compile(re.escape(placeholder("REF")).replace("REF", '([^"]+)'))


class UndoPlan(Struct, frozen=True):
    fragments: Sequence[Fragment]
    caveats: Sequence[str]
    thinking: int = 0
    """The tokens of thinking that go for good, as they would after any edit."""


def plan_undo(session: Session, refs: Sequence[str] = (), *, operation: str | None = None) -> UndoPlan:
    """For these refs; or else for all that can come back of one shake, by default the last."""
    with session.lock:
        holders = {ref: message for message in session.context.messages for ref in message.refs}
        asked = _asked(session, refs, operation, holders)
        obstacles = {
            each.ref: why for each in asked if (why := _obstacle(session, each, holders.get(each.ref)))
        }
        possible = [each.ref for each in asked if each.ref not in obstacles]
        damage = _damage(session, possible, holders)
        chosen = set(possible) - damage.keys()
        if damage and (refs or not chosen):
            raise LogError(next(iter(damage.values())))
        if obstacles and (refs or not chosen):
            raise Refused(_refusal(next(iter(obstacles.values()))))
        messages = list({holders[ref].key: holders[ref] for ref in chosen}.values())
        whole = {ref for message in messages if message.mark is Mark.DIGEST for ref in message.refs}
        caveats = list(dict.fromkeys([*damage.values(), *obstacles.values()]))
        if whole - chosen:
            caveats.append(tr("A digest comes back whole, with all of its steps."))
        if any(message.excerpt for message in messages):
            caveats.append(
                tr(
                    "{host} cannot restore a reply's role: its text returns as a marked excerpt.",
                    host=session.host.title,
                )
            )
        loss, returning = undo_loss(session, chosen), chosen | whole
        fragments = [each for each in session.transcript.ledger.removed() if each.ref in returning]
        return UndoPlan(fragments, [*caveats, *loss.sentences()], loss.lost)


def undo_obstacle(session: Session, message: Message) -> str:
    """Why what was taken out of this message of the context cannot be put back, if it cannot."""
    context, host = session.context, session.host.title
    if obstacle := session.transcript.undo_obstacle(message):
        return obstacle
    if message.mark is Mark.DIGEST and not context.traits.unfolds:
        return tr("{host} cannot take folded steps back.", host=host)
    if not message.editable and message.mark is not Mark.DIGEST:
        return tr("{host} has altered that message since.", host=host)
    if context.traits.thinking is Thinking.BLOCKS and _has_bound_thinking_after(context.messages, message):
        return _blocked(host)
    return ""


def undo_loss(session: Session, refs: Collection[str]) -> ThinkingLoss:
    """What putting these fragments back does to thinking. It is refused if thinking stands in the way."""
    context = session.context
    touched = [index for index, each in enumerate(context.messages) if any(ref in refs for ref in each.refs)]
    if not touched:
        return ThinkingLoss()
    thoughts = find_thoughts(context, weigh(context, session.count), session.count)
    unfolds = any(context.messages[index].mark is Mark.DIGEST for index in touched)
    loss = thinking_loss(thoughts, context.traits.thinking, touched[0], unfolds=unfolds)
    if loss.blocked:
        raise Refused(_refusal(_blocked(session.host.title)))
    return loss


def restoring(session: Session, refs: set[str], change: Change) -> Change:
    """The change, with the edits and the unfolds that put these fragments back."""
    messages = [message for message in session.context.messages if refs.intersection(message.refs)]
    digests = [message for message in messages if message.mark is Mark.DIGEST]
    returning = {ref for message in messages for ref in message.refs if ref in refs}
    returning.update(ref for digest in digests for ref in digest.refs)
    fragments = [session.transcript.ledger.fragments[ref] for ref in returning]
    texts = required_texts(session.transcript, session.vault, fragments)  # Fails unless all are intact.
    originals = {
        each.ref: (each.kind, session.transcript.as_sent(each, texts[each.ref])) for each in fragments
    }
    return replace(
        change,
        edits=[_restore(each, originals) for each in messages if each.mark is not Mark.DIGEST],
        unfolds=[_unfold(session, digest) for digest in digests],
    )


def _asked(
    session: Session, refs: Sequence[str], operation: str | None, holders: Mapping[str, Message]
) -> list[Fragment]:
    ledger = session.transcript.ledger
    if refs:
        asked = [find_fragment(session.transcript, ref) for ref in dict.fromkeys(refs)]
        return [fragment for fragment in asked if fragment.ref not in ledger.restored]
    operation = operation or _last_operation(session, holders)
    return [fragment for fragment in ledger.removed() if fragment.operation == operation]


def _last_operation(session: Session, holders: Mapping[str, Message]) -> str | None:
    """What damage has kept out of an earlier undo must not bar the way to the shakes before it."""
    ledger = session.transcript.ledger
    begun = {each.operation for each in ledger.fragments.values() if each.ref in ledger.restored}
    standing = [each for each in ledger.removed() if each.ref in holders]
    tried = [each.ref for each in standing if each.operation in begun]
    left_over = _damage(session, [ref for ref in tried if not undo_obstacle(session, holders[ref])], holders)
    candidates = [each for each in standing if each.ref not in left_over] or standing
    return candidates[-1].operation if candidates else None


def _damage(session: Session, refs: Sequence[str], holders: Mapping[str, Message]) -> dict[str, str]:
    """What to say of each of these refs that a lost original keeps out. A digest needs all of its own."""
    digests = {holders[ref].key: holders[ref] for ref in refs if holders[ref].mark is Mark.DIGEST}
    needed = dict.fromkeys([*refs, *(ref for digest in digests.values() for ref in digest.refs)])
    known = session.transcript.ledger.fragments
    texts = fragment_texts(session.transcript, session.vault, [known[ref] for ref in needed])
    damage = {
        ref: tr("The original of {ref} is missing or damaged, so it cannot be put back.", ref=ref)
        for ref in needed
        if ref not in texts
    }
    for digest in digests.values():
        lost = [ref for ref in digest.refs if ref in damage]
        if lost or not _has_its_records(session, digest):
            why = tr(
                "The digest that holds {ref} cannot be put back, since an original is missing or damaged.",
                ref=(lost or digest.refs)[0],
            )
            damage |= dict.fromkeys(digest.refs, why)
    return {ref: damage[ref] for ref in refs if ref in damage}


def _has_its_records(session: Session, digest: Message) -> bool:
    try:
        _unfold(session, digest)
    except LogError:
        return False
    return True


def _obstacle(session: Session, fragment: Fragment, holder: Message | None) -> str:
    if holder:
        return undo_obstacle(session, holder)
    if fragment.kind is Kind.THINKING:
        return tr("Thinking stays out, because the model would reject it.")
    return tr("Text whose placeholder has since been compacted or folded away cannot be put back.")


def _has_bound_thinking_after(messages: Sequence[Message], message: Message) -> bool:
    for later in reversed(messages):
        if later.key == message.key:
            break
        if later.binding is Binding.REJECTED and any(part.kind is PartKind.THINKING for part in later.parts):
            return True
    return False


def _blocked(host: str) -> str:
    return tr("The model would reject its later thinking, which {host} cannot take out.", host=host)


def _refusal(obstacle: str) -> str:
    return tr("{obstacle} Nothing changed, and the text can still be read back.", obstacle=obstacle)


def _restore(message: Message, originals: Mapping[str, tuple[Kind, str]]) -> Edit:
    restored = tuple(ref for ref in message.refs if ref in originals)
    waiting = {ref: originals[ref][1] for ref in restored}
    images = {placeholder(ref): waiting[ref] for ref in restored if originals[ref][0] is Kind.IMAGE}
    texts: dict[Part, str] = {}
    blocks: dict[Part, Record] = {}
    for part in message.parts:
        if part.kind is not PartKind.TEXT:
            continue
        if part.text in images:
            blocks[part] = parse_exactly(images[part.text])
        elif (
            text := _PLACEHOLDER.sub(lambda found: waiting.pop(found[1], found[0]), part.text)
        ) != part.text:
            texts[part] = text
    return Edit(message, texts, restored=restored, blocks=blocks)


def _unfold(session: Session, digest: Message) -> Unfold:
    stamp = Stamp.parse(session.transcript.current(digest.key)[STAMP_KEY])
    return Unfold(digest, {key: _folded_record(session, stamp, key) for key in stamp.folded})


def _folded_record(session: Session, digest: Stamp, key: str) -> Record:
    """The record as it was when this digest took its place. It may be an earlier digest."""
    if (copy := digest.fragments[0].copy) and (saved := session.vault.record(copy, key)):
        return saved
    for record in session.transcript.versions(key):
        stamp = Stamp.on(record)
        if not (stamp and stamp.fragments == digest.fragments):
            return record
    raise LogError(tr("The folded steps are neither in the log nor in shake's copy, so nothing was written."))
