"""A list with a cursor that draws only its visible lines, so that its length costs nothing."""

from collections.abc import Callable

from rich.segment import Segment
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from shake_core import tr_later
from shake_tui.ui.keys import key
from shake_tui.ui.theme import Ink, ink_of
from shake_tui.ui.widgets.cells import fit
from shake_tui.ui.widgets.scroller import Scroller

Draw = Callable[[int, int, Ink], list[Segment]]
"""From a row's position and the width to its segments."""

HEADING = -1
"""The position that stands for the line of column names."""


class Rows(Scroller, can_focus=True, inherit_bindings=False):
    BINDINGS = [
        key("down,j", "step(1)", tr_later("Move down")),
        key("up,k", "step(-1)", tr_later("Move up")),
        key("pagedown,ctrl+f", "page(1)", tr_later("Move down a page")),
        key("pageup,ctrl+b", "page(-1)", tr_later("Move up a page")),
        key("g,home", "end(-1)", tr_later("Go to the first row")),
        key("G,end", "end(1)", tr_later("Go to the last row")),
        key("enter", "open", tr_later("Open this row")),
    ]

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    class Flagged(Message):
        """A row's flag was clicked."""

    def __init__(self, draw: Draw, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw = draw
        self.count = 0
        self.cursor = 0
        self.empty = ""
        """Shown when there are no rows."""

    @property
    def page_size(self) -> int:
        return max(1, self.scrollable_content_region.height - 1)

    @property
    def visible_rows(self) -> range:
        top = self.scroll_offset.y
        return range(top, min(self.count, top + self.page_size))

    def set_rows(self, count: int, cursor: int) -> None:
        self.count = count
        self.virtual_size = Size(1, count + 1)
        before, self.cursor = self.cursor, max(0, min(cursor, count - 1))
        if before != self.cursor:
            self.call_after_refresh(self._reveal)
        self.refresh()
        self.post_message(self.Moved())

    def move_to(self, position: int) -> None:
        self.cursor = max(0, min(position, self.count - 1))
        self._reveal()
        self.refresh()
        self.post_message(self.Moved())

    def action_step(self, by: int) -> None:
        self.move_to(self.cursor + by)

    def action_page(self, by: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + by * self.page_size, animate=False, immediate=True)
        self.move_to(self.cursor + by * self.page_size)

    def action_end(self, side: int) -> None:
        self.move_to(side * self.count)

    def action_open(self) -> None:
        if self.count:
            self.post_message(self.Opened())

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and 0 < at.y <= self.count - self.scroll_offset.y:
            self.move_to(self.scroll_offset.y + at.y - 1)
            if at.x < 5:
                self.post_message(self.Flagged())
            elif event.chain == 2:
                self.action_open()

    def on_resize(self) -> None:
        self._reveal()

    def render_line(self, y: int) -> Strip:
        width, ink, base = self.scrollable_content_region.width, ink_of(self.app), self.rich_style
        position = self.scroll_offset.y + y - 1 if y else HEADING
        segments = [Segment(f" {fit(self.empty, width - 1)}", ink.muted)] if y == 2 and not self.count else []
        if position < self.count and self.count:
            current = position == self.cursor
            base += ink.cursor if current else None
            segments = [
                Segment("▌" if current else " ", ink.protected),
                *self._draw(position, width - 1, ink),
            ]
        return Strip(segments).apply_style(base).adjust_cell_length(width, base)

    def _reveal(self) -> None:
        margin = min(2, (self.page_size - 1) // 2)
        top = min(max(self.scroll_offset.y, self.cursor + margin + 1 - self.page_size), self.cursor - margin)
        if self.size.height and max(0, top) != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
