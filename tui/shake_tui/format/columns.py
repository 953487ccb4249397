"""Text measured in terminal cells, where a Chinese character takes two. Commands do not import Rich."""

import re
from collections.abc import Sequence
from unicodedata import combining, east_asian_width

from shake_core import printable

# A Chinese sentence has no spaces, so a line may end after any of its characters, but not before a stop.
_WORD = r"[\u2e80-\uffff][，。；：！？、）”]*\s*|[^\s\u2e80-\uffff]+[，。；：！？、）”]*\s*"


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(each) else 2 if east_asian_width(each) in "WF" else 1 for each in text)


def cut(text: str, width: int) -> str:
    """At most `width` cells, with an ellipsis if that is not all."""
    if cells(text) <= width:
        return text
    text = text[:width]
    while cells(text) >= width > 0:
        text = text[:-1]
    return text + "…"


def table(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """Lines in which the columns line up. `align` has a `<` or a `>` for each."""
    rows = [[printable(text) for text in row] for row in rows]
    widths = [max(map(cells, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, side: str, width: int) -> str:
        space = " " * (width - cells(text))
        return text + space if side == "<" else space + text

    return [
        "  ".join(padded(*cell) for cell in zip(row, align, widths, strict=True) if cell[2]).rstrip()
        for row in rows
    ]


def wrap(text: str, width: int, indent: int = 0) -> list[str]:
    """Lines of at most `width` cells, but for a longer word. The first has `indent` cells less."""
    lines, room = [""], width - indent
    for word in re.findall(_WORD, text):
        if lines[-1] and cells(word.rstrip()) > room:
            lines.append("")
            room = width
        lines[-1] += word
        room -= cells(word)
    return [line.rstrip() for line in lines]


def sentences(*parts: str) -> str:
    """Those that are not empty, in a row. A Chinese full stop brings its own space."""
    return " ".join(filter(None, parts)).replace("。 ", "。")
