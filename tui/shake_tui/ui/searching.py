"""The places where a text is found: in the context, and through the core's search in all that has left it."""

from collections.abc import Iterator
from dataclasses import dataclass

from shake_core import Session, matches_in
from shake_tui.format import messages
from shake_tui.format.reports import snippet
from shake_tui.ui.review import Review


@dataclass(frozen=True)
class Hit:
    """The first match in one message, or in the fragment `ref`."""

    key: str
    ref: str
    label: str
    count: int
    snippet: tuple[str, str, str]


def search(session: Session, review: Review, query: str) -> Iterator[Hit | None]:
    """A hit or None for each text looked at, so that the caller can stop at any time."""
    # One search of everything reads the originals in a single pass, and often spares the rest.
    unsearched = dict(review.fragments) if session.find(query, limit=1).matches else {}

    def in_fragment(key: str, ref: str) -> Hit | None:
        if not unsearched.pop(ref, None) or not (found := session.find(query, ref, limit=1)).matches:
            return None
        return Hit(key, ref, found.matches[0].label, 1 + found.more, snippet(found.matches[0].excerpt, query))

    for message, call in zip(review.messages, review.plan.context.calls, strict=True):
        text = messages.body(message)
        if count := sum(1 for _ in matches_in(text, query)):
            name = messages.speaker(message, call) + (f" {messages.label(message, call)}" if call else "")
            yield Hit(message.key, "", name, count, snippet(text, query))
        yield None
        yield from (in_fragment(message.key, ref) for ref in message.refs)
    yield from (in_fragment("", ref) for ref in list(unsearched))
