"""Reading fragments back. A ref is an address; the permission is what the session's own log shows."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from shake_core.hosts.transcript import MISSHAPEN, Transcript
from shake_core.model.errors import LogError, Refused
from shake_core.model.fragments import Fragment, Piece
from shake_core.model.language import tr
from shake_core.model.records import Record
from shake_core.model.settings import Settings
from shake_core.model.text import checksum, one_line
from shake_core.store.originals import Vault


class Page(Struct, frozen=True, rename="camel"):
    """Offsets and lengths count Unicode code points."""

    text: str
    offset: int
    total_length: int
    next_offset: int | None
    done: bool


def page_of(text: str, offset: Any, limit: Any, settings: Settings) -> Page:
    """`offset` and `limit` may come straight from a model."""
    limit = settings.read_default_limit if limit is None else limit
    if type(offset) is not int or not 0 <= offset <= len(text):
        raise Refused(
            tr("offset must be a whole number from 0 to {length}, the fragment's length.", length=len(text))
        )
    if type(limit) is not int or not 1 <= limit <= settings.read_max_limit:
        raise Refused(tr("limit must be a whole number from 1 to {most}.", most=settings.read_max_limit))
    end = min(len(text), offset + limit)
    done = end == len(text)
    return Page(text[offset:end], offset, len(text), None if done else end, done)


def find_fragment(transcript: Transcript, ref: Any) -> Fragment:
    if not isinstance(ref, str) or ref not in transcript.ledger.fragments:
        raise Refused(
            tr(
                "This session has no fragment {ref}; give a ref exactly as it stands.",
                ref=one_line(repr(ref), 80),
            )
        )
    return transcript.ledger.fragments[ref]


def fragment_text(transcript: Transcript, vault: Vault | None, fragment: Fragment) -> str:
    return required_texts(transcript, vault, [fragment])[fragment.ref]


def required_texts(
    transcript: Transcript, vault: Vault | None, fragments: Sequence[Fragment]
) -> dict[str, str]:
    """Like `fragment_texts`, but it fails unless every one can be read."""
    texts = fragment_texts(transcript, vault, fragments)
    for fragment in fragments:
        if fragment.ref not in texts:
            raise LogError(
                tr(
                    "The original of {ref} is missing or fails its checksum, so it cannot be read.",
                    ref=fragment.ref,
                )
            )
    return texts


def fragment_texts(
    transcript: Transcript, vault: Vault | None, fragments: Iterable[Fragment]
) -> dict[str, str]:
    """The text of each fragment that can be read, by ref. No version of a record is parsed twice."""
    fragments = list(fragments)
    found = _in_log(transcript, [piece for fragment in fragments for piece in fragment.pieces])
    if vault:
        _add_from_copies(vault, fragments, found)
    texts = {}
    for fragment in fragments:
        text = "".join([found.get(piece, "") for piece in fragment.pieces])
        if checksum(text) == fragment.checksum:
            texts[fragment.ref] = text
    return texts


def crc(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "surrogatepass"))


def _in_log(transcript: Transcript, pieces: Iterable[Piece]) -> dict[Piece, str]:
    """It goes back one version of all the records at a time, since a host may keep them all in one line."""
    found: dict[Piece, str] = {}
    wanted: dict[str, list[Piece]] = {}
    for piece in pieces:
        wanted.setdefault(piece.record, []).append(piece)
    searches = [(transcript.versions(key), its_pieces) for key, its_pieces in wanted.items()]
    while searches:
        searches = [
            (versions, missing)
            for versions, its_pieces in searches
            if (record := next(versions, None)) is not None and (missing := _take(record, its_pieces, found))
        ]
    return found


def _add_from_copies(vault: Vault, fragments: Iterable[Fragment], found: dict[Piece, str]) -> None:
    wanted: dict[tuple[str, str], list[Piece]] = {}
    for fragment in fragments:
        for piece in fragment.pieces:
            if fragment.copy and piece not in found:
                wanted.setdefault((fragment.copy, piece.record), []).append(piece)
    for copy, key in sorted(wanted):
        if record := vault.record(copy, key):
            _take(record, wanted[copy, key], found)


def _take(record: Record, pieces: Iterable[Piece], found: dict[Piece, str]) -> list[Piece]:
    """Note the text of the pieces that this version holds, and return the others."""
    missing = []
    for piece in pieces:
        try:
            text: str | None = piece.text_in(record)
        except MISSHAPEN:
            text = None
        if text is not None and piece.crc in (None, crc(text)):
            found[piece] = text
        else:
            missing.append(piece)
    return missing
