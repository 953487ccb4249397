"""A screen with a text field that drives the list below it."""

from typing import TypeVar

from textual import on
from textual.binding import Binding
from textual.widgets import Input

from shake_tui.ui.screens.base import Page
from shake_tui.ui.widgets.rows import Rows

_Result = TypeVar("_Result")


class Finder(Page[_Result]):
    """Typing goes to the field while the arrows move in the list. Tab gives the list all its keys."""

    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("down,ctrl+n", "rows('step(1)')", "down", show=False, tooltip="Move down"),
        Binding("up", "rows('step(-1)')", "up", show=False, tooltip="Move up"),
        Binding("pagedown", "rows('page(1)')", "page down", show=False, tooltip="Move down a page"),
        Binding("pageup", "rows('page(-1)')", "page up", show=False, tooltip="Move up a page"),
        Binding("enter", "rows('open')", "open", priority=True, tooltip="Open this row"),
        Binding("f1", "help", "help", tooltip="Show these keys"),
    ]

    async def action_rows(self, action: str) -> None:
        await self.query_one(Rows).run_action(action)

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        self.narrow(event.value)

    def narrow(self, query: str) -> None:
        """Bring the list into line with what is typed."""
        raise NotImplementedError
