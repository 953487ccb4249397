"""What a shake may remove, and what would stand in its place."""

from collections.abc import Sequence

from msgspec import Struct

from shake_core.model.context import Part, PartKind
from shake_core.model.fragments import Kind, Piece, make_ref, placeholder
from shake_core.model.text import utf16_length
from shake_core.rules.blocks import Block
from shake_core.rules.reasons import Reason

IMAGE_TOKENS = 1200
"""A flat guess, about one screenshot. Providers price images by size, each in its own way."""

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
    """One message to edit, or one run of steps to fold."""

    key: str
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

    def render(self, refs: Sequence[str]) -> list[str]:
        return [
            "".join([refs[item] if isinstance(item, int) else item for item in template])
            for _, template in self.texts
        ]

    def preview(self, seq: int, first: int) -> list[str]:
        """The new texts, with stand-in refs that cost what the real ones will."""
        operation, position = "0" * OPERATION_DIGITS, "0" * len(str(seq))
        indexes = range(first, first + len(self.cuts))
        return self.render([make_ref(operation, position, "0" * len(str(index))) for index in indexes])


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
    return f"<{block.name[:40]}> block" if block.kind is Kind.XML else f"{block.name[:40] or 'code'} block"


def part_tokens(part: Part, counted: int) -> int:
    return IMAGE_TOKENS if part.kind is PartKind.IMAGE else counted
