"""What a shake may remove, and what would stand in its place."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from shake_core.model.context import Part
from shake_core.model.fragments import Kind, Piece, make_ref, placeholder
from shake_core.model.text import utf16_length
from shake_core.rules.blocks import Block
from shake_core.rules.reasons import Reason

OPERATION_DIGITS = 6
"""An operation's id is all digits, so that every id costs the same two tokens."""

Template = tuple[str | int, ...]
"""Text in which each number stands for the ref of that cut."""

_BEFORE_REF, _AFTER_REF = placeholder("\0").split("\0")


class Cut(Struct, frozen=True, gc=False):
    """A fragment to be."""

    kind: Kind
    label: str
    pieces: tuple[Piece, ...]
    tokens: int


class Candidate(Struct, frozen=True, gc=False):
    """One message to edit, or one run of messages to fold."""

    key: str
    """What a choice calls it: the key of its first message, or that of a turn or a paste."""
    kind: Kind
    label: str
    reason: Reason
    start: int
    stop: int
    """It covers `context.messages[start:stop]`."""
    tokens: int
    cuts: tuple[Cut, ...]
    texts: tuple[tuple[Part | None, Template], ...]
    """The new text of each part that changes. A digest belongs to no part."""
    kept: int = 0
    """The tokens of the parts that do not change."""
    saved: int = 0

    @property
    def folds(self) -> bool:
        return self.kind is Kind.STEPS

    def render(self, refs: Sequence[str]) -> list[str]:
        return [
            "".join([refs[item] if isinstance(item, int) else item for item in template])
            for _, template in self.texts
        ]

    def preview(self, seq: int, first: int) -> list[str]:
        """The new texts, with stand-in refs that cost what the real ones will.

        Digits are counted in threes, so one stand-in serves a thousand refs, and its count is cached.
        """
        operation, position = "0" * OPERATION_DIGITS, _zeros(seq)
        indexes = range(first, first + len(self.cuts))
        return self.render([make_ref(operation, position, _zeros(index)) for index in indexes])


def _zeros(number: int) -> str:
    return "000" * ((len(str(number)) + 2) // 3)


def covered(candidates: Iterable[Candidate]) -> dict[int, Candidate]:
    """Each candidate, by the index of each message that it covers."""
    return {index: each for each in candidates for index in range(each.start, each.stop)}


def placeholder_template(cut: int) -> Template:
    return _BEFORE_REF, cut, _AFTER_REF


def cut_blocks(part: Part, blocks: Sequence[tuple[Block, int]], cuts: list[Cut]) -> Template:
    """The part's text with placeholders for these blocks, given with their tokens. Adds to `cuts`."""
    template: list[str | int] = []
    position = units = 0
    for block, tokens in blocks:
        before, body = part.text[position : block.start], part.text[block.start : block.end]
        start = units + utf16_length(before)
        units, position = start + utf16_length(body), block.end
        template += before, *placeholder_template(len(cuts))
        piece = Piece(part.record, part.path, span=(start, units))
        cuts.append(Cut(block.kind, block_label(block), (piece,), tokens))
    return *template, part.text[position:]


def block_label(block: Block) -> str:
    """Labels are stored in the log and shown to the model, so they stay in English."""
    if block.kind is Kind.PROMPT:
        return f"paste: {block.name}"
    return f"<{block.name[:40]}> block" if block.kind is Kind.XML else f"{block.name[:40] or 'code'} block"
