"""A scrolling pane of wrapped, highlighted log text."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import work
from textual.geometry import Size
from textual.strip import Strip

from shake_core import explain, tr_later
from shake_tui.ui.keys import key
from shake_tui.ui.theme import Ink, ink_of
from shake_tui.ui.widgets.cells import ruled
from shake_tui.ui.widgets.scroller import Scroller


@dataclass(frozen=True)
class Passage:
    text: str
    language: str = ""
    ink: str = ""
    """One style for all of it, instead of highlighting."""
    match: tuple[int, int] | None = None
    rule: bool = False
    """It is the title of a dividing line."""


class TextPane(Scroller, can_focus=True, inherit_bindings=False):
    BINDINGS = [
        key("down,j", "scroll(1)", tr_later("Scroll down")),
        key("up,k", "scroll(-1)", tr_later("Scroll up")),
        key("pagedown,ctrl+f", "page(1)", tr_later("Scroll down a screen")),
        key("pageup,ctrl+b", "page(-1)", tr_later("Scroll up a screen")),
    ]

    def __init__(self, *, id: str | None = None, delay: float = 0) -> None:
        """`delay` lets a held key pass over texts without laying each one out."""
        super().__init__(id=id)
        self._delay = delay
        self._source: Callable[[], Sequence[Passage]] = tuple
        self._rewind = False
        self.strips: list[Strip] = []

    @property
    def text(self) -> str:
        return "\n".join(strip.text for strip in self.strips)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._lay_out())

    def show(self, compose: Callable[[], Sequence[Passage]], *, rewind: bool = True) -> None:
        self._source, self._rewind = compose, self._rewind or rewind
        self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def action_scroll(self, by: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + by, animate=False, immediate=True)

    def action_page(self, by: int) -> None:
        self.action_scroll(by * max(1, self.size.height - 1))

    def render_line(self, y: int) -> Strip:
        line = self.scroll_offset.y + y
        strip = self.strips[line] if line < len(self.strips) else Strip([])
        return strip.apply_style(self.rich_style).adjust_cell_length(self.size.width, self.rich_style)

    @work(exclusive=True, group="layout")
    async def _lay_out(self) -> None:
        await asyncio.sleep(self._delay)
        if (width := self.size.width - 2) <= 0:
            return
        self.strips, marked = await asyncio.to_thread(_strips, self._source, width, ink_of(self.app))
        self.virtual_size = Size(1, len(self.strips))
        if self._rewind:
            self._rewind = False
            self.scroll_to(y=max(0, marked - self.size.height // 3), animate=False, force=True)
        self.refresh()


def _strips(compose: Callable[[], Sequence[Passage]], width: int, ink: Ink) -> tuple[list[Strip], int]:
    from shake_tui.ui.highlighting import lay_out

    strips: list[Strip] = []
    marked = 0
    try:
        passages = compose()
    except Exception as error:  # Such as a log that has gone.
        passages = [Passage(explain(error), ink="error")]
    for passage in passages:
        text = ruled(passage.text, width) if passage.rule else passage.text
        style = ink["faint" if passage.rule else passage.ink] if passage.rule or passage.ink else None
        lines, at = lay_out(text, passage.language, width, ink, passage.match, style)
        marked = len(strips) + at if passage.match else marked
        strips += lines
    return strips, marked
