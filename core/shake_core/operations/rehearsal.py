"""Reading a batch as if it had been appended, and refusing it unless it does exactly what was meant."""

from collections import Counter
from collections.abc import Iterable, Iterator

from shake_core.hosts.transcript import Transcript
from shake_core.model.change import Change
from shake_core.model.context import Context, Mark, Message, Part, PartKind, Role
from shake_core.model.errors import LogError, Refused
from shake_core.session.reading import find_fragment, fragment_text

_Content = tuple[PartKind, str, str]


def rehearse(transcript: Transcript, before: Context, change: Change, lines: bytes) -> Context:
    """The context that the lines would leave. The transcript is spent afterwards."""
    try:
        transcript.take(transcript.log.rehearse(lines))
        after = transcript.context()
        for fragment in change.fragments:
            fragment_text(transcript, None, find_fragment(transcript, fragment.ref))
    except (LogError, Refused) as error:
        raise _refusal(str(error)) from None
    expected = list(_expected(before, change))
    found = [content for message in after.messages for content in _contents(message, message.parts)]
    remaining = iter(found)
    # Unfolded steps come back from their records, so around them the rest need only be there, in order.
    if not (all(content in remaining for content in expected) if change.unfolds else found == expected):
        raise _refusal("other messages would change")
    if _unpaired(after) != _unpaired(before):
        raise _refusal("a call would be parted from its result")
    if {ref for message in after.messages for ref in message.refs}.intersection(change.restored):
        raise _refusal("a placeholder would stay")
    return after


def _expected(before: Context, change: Change) -> Iterator[_Content]:
    texts = {part: text for edit in change.edits for part, text in edit.texts.items()}
    digests = {fold.messages[0].key: fold.text for fold in change.folds}
    gone = {message.key for fold in change.folds for message in fold.messages}
    gone |= {unfold.digest.key for unfold in change.unfolds}
    dropped = set(change.thinking)
    for message in before.messages:
        if message.key in digests:
            yield PartKind.TEXT, digests[message.key], ""
        if message.key not in gone:
            parts = [part for part in message.parts if part not in dropped]
            for part, (kind, text, call) in zip(_sent(parts), _contents(message, parts), strict=False):
                yield kind, texts.get(part, text), call


def _sent(parts: Iterable[Part]) -> list[Part]:
    return [part for part in parts if part.kind is not PartKind.WITHHELD]


def _contents(message: Message, parts: Iterable[Part]) -> list[_Content]:
    if message.mark is Mark.CONTROL:
        return []
    return [(part.kind, part.text, part.call_id or message.call_id) for part in _sent(parts)]


def _unpaired(context: Context) -> dict[str, int]:
    balance = Counter(
        part.call_id for each in context.messages for part in each.parts if part.kind is PartKind.CALL
    )
    balance.subtract(message.call_id for message in context.messages if message.role is Role.TOOL)
    return {call: excess for call, excess in balance.items() if excess}


def _refusal(problem: str) -> Refused:
    return Refused(
        f"The change failed shake's own check ({problem}), so nothing was written; please report it."
    )
