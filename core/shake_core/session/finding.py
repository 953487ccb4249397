"""Looking for plain text in all that a session has had removed."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from shake_core.model.errors import Refused
from shake_core.model.fragments import Fragment, Kind
from shake_core.model.language import tr
from shake_core.model.text import clip
from shake_core.rules.tools import short_name

MAX_MATCHES = 20
MAX_QUERY = 500

_EXCERPTS = 6000
"""The characters that an answer's excerpts share. With few matches, each may well hold the answer."""
_SHORTEST_EXCERPT, _LONGEST_EXCERPT = 120, 1500
_LABEL_WIDTH = 100

Texts = Callable[[Sequence[Fragment]], Iterable[tuple[Fragment, str]]]
"""Reads these fragments, and leaves out any whose original is lost."""


class Match(Struct, frozen=True):
    ref: str
    label: str
    offset: int
    """Where the match starts in its fragment, in code points."""
    excerpt: str


class Found(Struct, frozen=True):
    matches: Sequence[Match]
    more: int
    """How many matches are left out."""


def fold_case(text: str) -> str:
    """The text without case, and with every character in its place, so that offsets carry over."""
    if text.isascii():
        return text.lower()
    # Lowering makes two characters of İ, and gives Σ one of two forms, depending on what follows it.
    return text.replace("İ", "i").lower().replace("ς", "σ")


def matches_in(text: str, query: str) -> Iterator[tuple[int, int]]:
    """Where each match starts and ends, by the rule that `shake_find` goes by."""
    if query:
        yield from ((start, start + len(query)) for start in _offsets(_searchable(text), _searchable(query)))


class Finder:
    """Keeps the caseless text of each fragment that it has searched, which makes later searches quick."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self._folded: dict[str, bytes] = {}
        """By checksum. As UTF-8, since a single emoji would make a string four times as large."""

    def find(self, fragments: Sequence[Fragment], query: str, limit: int) -> Found:
        """Where not all matches fit, each fragment gets one before any gets two, the newest first."""
        if not query.strip() or len(query) > MAX_QUERY:
            raise Refused(tr("Give from 1 to {most} characters of text to look for.", most=MAX_QUERY))
        fragments = [fragment for fragment in fragments if fragment.kind is not Kind.IMAGE]
        new = [fragment for fragment in fragments if fragment.checksum not in self._folded]
        self._folded |= {fragment.checksum: _searchable(text) for fragment, text in self._texts(new)}

        spellings, total = _spellings(query), 0
        cursors: dict[Fragment, Iterator[int]] = {}
        newest_first = fragments[::-1]
        for fragment in sorted(newest_first, key=_repeats_others):
            folded = self._folded.get(fragment.checksum, b"")
            for needle in spellings if fragment.kind is Kind.CALL else spellings[:1]:
                # Looking for one byte is many times quicker, and rules out most texts of another script.
                if needle[0] in folded and (count := folded.count(needle)):
                    total += count
                    cursors.setdefault(fragment, _offsets(folded, needle))
        chosen = list(islice(_in_turn(cursors), limit))
        width = max(_SHORTEST_EXCERPT, min(_LONGEST_EXCERPT, _EXCERPTS // max(1, len(chosen))))
        texts = dict(self._texts(list(dict(chosen))))
        order = {fragment: position for position, fragment in enumerate(cursors)}
        matches: list[Match] = []
        shown: dict[Fragment, int] = {}  # How far each fragment's excerpts reach.
        for fragment, offset in sorted(chosen, key=lambda hit: (order[hit[0]], hit[1])):
            if fragment in texts:
                # A match that an earlier excerpt shows gets a short one, not the same text again.
                own = _SHORTEST_EXCERPT // 2 if offset < shown.get(fragment, 0) else width
                matches.append(_match(fragment, texts[fragment], offset, len(query), own))
                shown[fragment] = max(shown.get(fragment, 0), offset + own // 2)
        return Found(matches, total - len(matches))

    def newest(self, fragments: Sequence[Fragment]) -> Found:
        """The fragments last removed, each by its start."""
        shown = fragments[::-1][:MAX_MATCHES]
        texts = dict(self._texts([fragment for fragment in shown if fragment.kind is not Kind.IMAGE]))
        matches = [_match(fragment, texts.get(fragment, ""), 0, 0, _SHORTEST_EXCERPT) for fragment in shown]
        return Found(matches, len(fragments) - len(matches))


def _repeats_others(fragment: Fragment) -> bool:
    """An earlier digest, or what the model once read back, says little that its source does not."""
    tool = short_name(fragment.label.partition(" ")[0])
    return fragment.kind is Kind.DIGEST or tool in ("shake_read", "shake_find")


def _searchable(text: str) -> bytes:
    return fold_case(text).encode("utf-8", "surrogatepass")


def _spellings(query: str) -> list[bytes]:
    """The query, and then as it would stand in a call's arguments, which are JSON."""
    escaped = (json.dumps(query, ensure_ascii=ascii_only)[1:-1] for ascii_only in (False, True))
    return list(dict.fromkeys(map(_searchable, (query, *escaped))))


def _offsets(folded: bytes, needle: bytes) -> Iterator[int]:
    offset = counted = searched = 0
    while (at := folded.find(needle, searched)) >= 0:
        offset += len(folded[counted:at].decode("utf-8", "surrogatepass"))
        counted, searched = at, at + len(needle)
        yield offset


def _in_turn(cursors: dict[Fragment, Iterator[int]]) -> Iterator[tuple[Fragment, int]]:
    waiting = list(cursors)
    for fragment in waiting:
        if (offset := next(cursors[fragment], None)) is not None:
            yield fragment, offset
            waiting.append(fragment)


def _match(fragment: Fragment, text: str, offset: int, length: int, width: int) -> Match:
    start = max(0, offset - width // 3)
    return Match(
        fragment.ref, clip(fragment.label, _LABEL_WIDTH), offset, text[start : start + length + width]
    )
