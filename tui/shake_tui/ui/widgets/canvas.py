"""A widget that is drawn whole, line by line, by a function."""

from collections.abc import Callable, Sequence

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from shake_tui.ui.theme import Ink, ink_of

Lines = Sequence[Sequence[Segment]]


class Canvas(Widget):
    """Its height is set by the stylesheet, so redrawing it never lays out the screen again."""

    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[int, int, Ink], Lines], *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw = draw
        self.lines: Lines = ()

    def render_lines(self, crop: Region) -> list[Strip]:
        self.lines = self._draw(self.size.width, self.size.height, ink_of(self.app))
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line = Strip(self.lines[y] if y < len(self.lines) else ())
        return line.apply_style(self.rich_style).adjust_cell_length(self.size.width, self.rich_style)
