"""Reading fragments back. A ref is an address; the permission is what the session's own log shows."""

import zlib
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from shake_core.hosts.transcript import MISSHAPEN, Transcript
from shake_core.model.errors import LogError, Refused
from shake_core.model.fragments import Fragment, Piece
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
        raise Refused(f"offset must be a whole number from 0 to {len(text)}, the fragment's length.")
    if type(limit) is not int or not 1 <= limit <= settings.read_max_limit:
        raise Refused(f"limit must be a whole number from 1 to {settings.read_max_limit}.")
    end = min(len(text), offset + limit)
    done = end == len(text)
    return Page(text[offset:end], offset, len(text), None if done else end, done)


def find_fragment(transcript: Transcript, ref: Any) -> Fragment:
    if not isinstance(ref, str) or ref not in transcript.ledger.fragments:
        raise Refused(
            f"This session has no fragment {one_line(repr(ref), 80)}; give a ref exactly as it stands."
        )
    return transcript.ledger.fragments[ref]


def fragment_text(transcript: Transcript, vault: Vault | None, fragment: Fragment) -> str:
    text = "".join(_piece_text(transcript, vault, fragment, piece) for piece in fragment.pieces)
    if checksum(text) != fragment.checksum:
        raise LogError(
            f"The original of {fragment.ref} is missing or fails its checksum, so it cannot be read."
        )
    return text


def crc(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "surrogatepass"))


def _piece_text(transcript: Transcript, vault: Vault | None, fragment: Fragment, piece: Piece) -> str:
    for record in _versions(transcript, vault, fragment, piece.record):
        try:
            text = piece.text_in(record)
        except MISSHAPEN:
            continue
        if piece.crc in (None, crc(text)):
            return text
    return ""


def _versions(transcript: Transcript, vault: Vault | None, fragment: Fragment, key: str) -> Iterator[Record]:
    yield from transcript.versions(key)
    if vault and fragment.copy and (record := vault.record(fragment.copy, key)):
        yield record
