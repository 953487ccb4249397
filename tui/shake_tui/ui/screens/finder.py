"""A screen with a text field that drives the list below it."""

from typing import TypeVar

from textual import on
from textual.binding import Binding
from textual.widgets import Input

from shake_core import tr_later
from shake_tui.ui.keys import key
from shake_tui.ui.screens.base import Page
from shake_tui.ui.widgets.rows import Rows

_Result = TypeVar("_Result")


class Finder(Page[_Result]):
    """Typing goes to the field while the arrows move in the list. Tab gives the list all its keys."""

    AUTO_FOCUS = "Input"
    BINDINGS = [
        key("down,ctrl+n", "rows('step(1)')", tr_later("Move down")),
        key("up", "rows('step(-1)')", tr_later("Move up")),
        key("pagedown", "rows('page(1)')", tr_later("Move down a page")),
        key("pageup", "rows('page(-1)')", tr_later("Move up a page")),
        Binding("enter", "rows('open')", tr_later("open"), priority=True, tooltip=tr_later("Open this row")),
        key("f1", "help", tr_later("Show these keys"), tr_later("help")),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._early: list[str] | None = []
        """While the list is being filled, the moves that wait for it."""

    def begin_filling(self) -> None:
        self._early = []

    async def end_filling(self) -> None:
        early, self._early = self._early, None
        for action in early or ():
            await self.move(action)
            if action == "open":
                break

    async def action_rows(self, action: str) -> None:
        if self._early is None:
            await self.move(action)
        else:
            self._early.append(action)

    async def move(self, action: str) -> None:
        await self.query_one(Rows).run_action(action)

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        if self._early:
            self._early.clear()
        self.narrow(event.value)

    def narrow(self, query: str) -> None:
        """Bring the list into line with what is typed."""
        raise NotImplementedError
