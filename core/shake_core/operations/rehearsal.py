"""Reading a batch as if it had been appended, and refusing it unless it does exactly what was meant."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from shake_core.hosts.transcript import Transcript
from shake_core.model.change import Change
from shake_core.model.context import Context, Mark, Message, Part, PartKind, Role
from shake_core.model.errors import LogError, Refused
from shake_core.model.language import tr
from shake_core.session.reading import find_fragment, required_texts


class _Content(NamedTuple):
    """One part, as the model gets it."""

    kind: PartKind
    text: str
    call: str = ""
    role: Role | None = None
    """None for a digest, which each host carries in its own way."""
    error: bool = False


def rehearse(transcript: Transcript, before: Context, change: Change, lines: bytes) -> Context:
    """The context that the lines would leave. The transcript has taken them in afterwards."""
    damaged = len(transcript.log.damaged)
    try:
        transcript.take(transcript.log.rehearse(lines))
        after = transcript.context()
        required_texts(transcript, None, [find_fragment(transcript, each.ref) for each in change.fragments])
    except (LogError, Refused) as error:
        raise _refusal(str(error)) from None
    if len(transcript.log.damaged) > damaged:
        raise _refusal(tr("a new record could not be read again"))
    if not _is_as_meant(before, change, after):
        raise _refusal(tr("other messages would change"))
    if _unpaired(after) != _unpaired(before):
        raise _refusal(tr("a call would be parted from its result"))
    if {ref for message in after.messages for ref in message.refs}.intersection(change.restored):
        raise _refusal(tr("a placeholder would stay"))
    return after


def _is_as_meant(before: Context, change: Change, after: Context) -> bool:
    expected = list(_expected(before, change))
    found = [_content(message, part) for message in after.messages for part in _sent(message)]
    if not change.unfolds:
        return found == expected
    # Unfolded steps come back from their records, so around them the rest need only be there, in order.
    remaining = iter(found)
    return all(content in remaining for content in expected) and len(found) > len(expected)


def _expected(before: Context, change: Change) -> Iterator[_Content]:
    texts = {part: text for edit in change.edits for part, text in edit.texts.items()}
    images = {part for edit in change.edits for part in edit.blocks}
    digests = {fold.messages[0].key: fold.text for fold in change.folds}
    gone = {message.key for fold in change.folds for message in fold.messages}
    gone |= {unfold.digest.key for unfold in change.unfolds}
    dropped = set(change.thinking)
    for message in before.messages:
        if digest := digests.get(message.key):
            yield _Content(PartKind.TEXT, digest)
        for part in () if message.key in gone else _sent(message):
            if part in images:
                yield _content(message, part)._replace(kind=PartKind.IMAGE, text="")
            elif part in texts:
                kind = PartKind.TEXT if part.kind is PartKind.IMAGE else part.kind
                yield _content(message, part)._replace(kind=kind, text=texts[part])
            elif part not in dropped:
                yield _content(message, part)


def _sent(message: Message) -> list[Part]:
    """What shake adds for the host's sake, such as the call that a digest answers, is not compared."""
    if message.mark is Mark.CONTROL:
        return []
    return [part for part in message.parts if part.kind is not PartKind.WITHHELD]


def _content(message: Message, part: Part) -> _Content:
    if message.mark is Mark.DIGEST:
        return _Content(part.kind, part.text)
    role = Role.ASSISTANT if message.excerpt else message.role
    return _Content(part.kind, part.text, part.call_id or message.call_id, role, message.error)


def _unpaired(context: Context) -> dict[str, int]:
    balance = Counter(
        part.call_id for each in context.messages for part in each.parts if part.kind is PartKind.CALL
    )
    balance.subtract(message.call_id for message in context.messages if message.role is Role.TOOL)
    return {call: excess for call, excess in balance.items() if excess}


def _refusal(problem: str) -> Refused:
    return Refused(
        tr(
            "The change failed shake's own check ({problem}), so nothing was written; please report it.",
            problem=problem,
        )
    )
