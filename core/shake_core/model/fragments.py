"""Removed text, its address, and the stamp by which a record shows what left it."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from shake_core.model.context import Mark
from shake_core.model.errors import LogError
from shake_core.model.language import tr
from shake_core.model.records import JsonPath, Record, as_text, dig
from shake_core.model.text import utf16_slice

STAMP_KEY = "shakeStamp"
STAMP_FORMAT = 2
"""Format 2 has more kinds of fragment, and digests that are results or are not sent at all."""


class Kind(StrEnum):
    TOOL_TEXT = "tool-text"
    CODE = "assistant-code"
    XML = "assistant-xml"
    THINKING = "thinking"
    CALL = "call"
    IMAGE = "image"
    REPLY = "reply"
    """An old answer."""
    DIGEST = "digest"
    """An earlier digest, folded again."""
    PROMPT = "user-text"
    """A paste, or the prompt of a turn that the user took out."""
    STEPS = "steps"
    """Only of candidates: a run of steps, which leaves as many fragments."""


def make_ref(operation: str, seq: int | str, index: int | str) -> str:
    return f"shake:1:{operation}:{seq}:{index}"


def placeholder(ref: str) -> str:
    return f'[Removed text; shake_read ref="{ref}"]'


class Piece(Struct, frozen=True, gc=False, array_like=True, omit_defaults=True):
    """A stretch of one record."""

    record: str
    path: JsonPath
    heading: str = ""
    span: tuple[int, int] | None = None
    """In UTF-16 units; the whole value if absent."""
    crc: int | None = None
    """Tells which version of the record is meant, where the log may hold several."""

    def text_in(self, record: Record) -> str:
        text = as_text(dig(record, self.path))
        if self.span:
            text = utf16_slice(text, *self.span)
        return f"[{self.heading}]\n{text}\n" if self.heading else text


class Fragment(Struct, frozen=True, gc=False, omit_defaults=True):
    ref: Annotated[str, Meta(pattern=r"^shake:1:[\w-]+:\d+:\d+$")]
    kind: Kind
    label: str
    length: int
    """In code points."""
    checksum: str
    pieces: tuple[Piece, ...]
    time: int
    """When it was removed, in milliseconds since the epoch."""
    tokens: int | None = None
    copy: str = ""
    """Names the saved copy of the original records, on hosts that may drop them."""

    @property
    def operation(self) -> str:
        return self.ref.split(":")[2]


class Stamp(Struct, frozen=True, gc=False, omit_defaults=True):
    """Rides on a record that shake wrote. Each says all there is to say about its record, because a host's
    fork may keep only the newest version.
    """

    format: int
    key: str = ""
    """The record's key, where its own id cannot serve."""
    mark: Mark | None = None
    fragments: tuple[Fragment, ...] = ()
    restored: tuple[str, ...] = ()
    folded: tuple[str, ...] = ()
    """The keys of the records that this digest stands for."""
    carried: tuple[Fragment, ...] = ()
    """The fragments whose placeholders stand in those records."""
    withheld: bool = False
    """Thinking was taken out of this record."""

    @classmethod
    def parse(cls, data: Any) -> "Stamp":
        if data["format"] > STAMP_FORMAT:
            raise LogError(tr("A newer shake has changed this session; upgrade shake to open it."))
        return msgspec.convert(data, cls)

    @classmethod
    def on(cls, record: Record) -> "Stamp | None":
        return cls.parse(record[STAMP_KEY]) if STAMP_KEY in record else None

    def dump(self) -> Record:
        data: Record = msgspec.to_builtins(self)
        return data

    @property
    def refs(self) -> tuple[str, ...]:
        """The refs that stand in the record's text."""
        return tuple(
            fragment.ref
            for fragment in self.fragments
            if fragment.ref not in self.restored and (self.folded or fragment.kind is not Kind.THINKING)
        )


BLANK_STAMP = Stamp(STAMP_FORMAT)


class Ledger:
    """Every fragment that a log shows was really replaced, in order."""

    def __init__(self) -> None:
        self.fragments: dict[str, Fragment] = {}
        self.restored: set[str] = set()
        self._abandoned: set[str] = set()

    def enter(self, fragments: Iterable[Fragment], restored: Iterable[str] = ()) -> None:
        self.fragments.update((fragment.ref, fragment) for fragment in fragments)
        self.restored.update(restored)

    def follow(self, branch: Iterable[Stamp]) -> None:
        """Go by one branch's stamps alone. Fragments of other branches stay readable, but are not listed."""
        stamps = list(branch)
        self.restored = {ref for stamp in stamps for ref in stamp.restored}
        self._abandoned = self.fragments.keys() - {
            each.ref for stamp in stamps for each in stamp.fragments + stamp.carried
        }

    def removed(self) -> list[Fragment]:
        """Those not put back, oldest shake first."""
        unlisted = self.restored | self._abandoned
        fragments = [fragment for fragment in self.fragments.values() if fragment.ref not in unlisted]
        # The records of one shake may carry different times, so each shake goes by its earliest.
        began: dict[str, int] = {}
        for fragment in fragments:
            began[fragment.operation] = min(fragment.time, began.get(fragment.operation, fragment.time))
        return sorted(fragments, key=lambda each: (began[each.operation], int(each.ref.rpartition(":")[2])))
