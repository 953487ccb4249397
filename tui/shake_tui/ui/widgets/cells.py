"""Drawing rows of columns. Log text passes through here, so it is never markup or an escape sequence."""

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from shake_core import printable, tr


def literal(text: str) -> Text:
    """Text that is shown as it is, whatever it holds."""
    return Text(printable(text))


def fit(text: str, width: int) -> str:
    """At most `width` cells."""
    text = printable(text[: width * 4]).replace("\n", " ").replace("\t", " ")
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…" if width > 0 else ""


def left(text: str, width: int, style: Style) -> Segment:
    """A column, with a cell of space after it."""
    return Segment(set_cell_size(fit(text, width - 1), max(0, width)), style)


def right(text: str, width: int, style: Style) -> Segment:
    return Segment(f"{' ' * (width - 1 - cell_len(text))}{text} ", style)


def ruled(title: str, width: int) -> str:
    """A dividing line with a title in it."""
    start = fit(f"── {title} ", width)
    return start + "─" * (width - cell_len(start))


def bar(share: float, width: int) -> str:
    whole, half = divmod(round(min(share, 1) * width * 2), 2)
    return "━" * whole + "╸" * half


def progress_text(stage: str, share: float) -> str:
    return f"{stage}\n\n{bar(share, 36):─<36}\n{share:.0%}\n\n{tr('esc or q leaves')}"
