"""Finding text in a session, removed text included."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from shake_core import Session, ShakeError
from shake_tui.format import messages as wording
from shake_tui.ui.review import Review

_BEFORE, _AFTER = 24, 240


@dataclass(frozen=True)
class Hit:
    """The first match in one message, or in the fragment `ref`."""

    key: str
    ref: str
    label: str
    count: int
    offset: int
    snippet: tuple[str, str, str]


def pattern_for(query: str) -> re.Pattern[str]:
    """Literal text. As in less with -i, case matters only if the query has a capital."""
    return re.compile(re.escape(query), 0 if query != query.lower() else re.IGNORECASE)


def search(session: Session, review: Review, query: str) -> Iterator[Hit | None]:
    """A hit or None for each text looked at, so that the caller can stop at any time."""
    pattern = pattern_for(query)
    elsewhere = dict(review.fragments)

    def in_fragment(key: str, ref: str) -> Hit | None:
        with suppress(ShakeError, KeyError):
            return _hit(pattern, session.text(ref), key, ref, elsewhere.pop(ref).label)
        return None

    for message, call in zip(review.messages, review.plan.context.calls, strict=True):
        name = wording.speaker(message, call) + (f" {wording.label(message, call)}" if call else "")
        yield _hit(pattern, wording.body(message), message.key, "", name)
        yield from (in_fragment(message.key, ref) for ref in message.refs)
    yield from (in_fragment("", ref) for ref in list(elsewhere))


def _hit(pattern: re.Pattern[str], text: str, key: str, ref: str, label: str) -> Hit | None:
    if not (found := pattern.search(text)):
        return None
    start, end = found.span()
    before, after = (
        text[max(0, start - _BEFORE) : start].rpartition("\n")[2],
        text[end : end + _AFTER].partition("\n")[0],
    )
    return Hit(key, ref, label, len(pattern.findall(text)), start, (before.lstrip(), found[0], after))
