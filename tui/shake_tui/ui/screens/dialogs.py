"""Small modal questions."""

from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Static

from shake_core import tr
from shake_tui.format.columns import wrap
from shake_tui.ui.widgets.cells import literal

_TEXT_WIDTH = 70
"""What the stylesheet leaves for a question's text."""


def dialog(title: str, keys: str = "", classes: str = "") -> Vertical:
    box = Vertical(classes=f"dialog {classes}")
    box.border_title, box.border_subtitle = literal(title), literal(keys)
    return box


class Confirm(ModalScreen[bool]):
    AUTO_FOCUS = "#no"
    BINDINGS = [
        Binding("y", "dismiss(True)", "yes"),
        Binding("n,escape,q", "dismiss(False)", "cancel"),
        Binding("left,right,h,l", "app.focus_next", "other button", show=False),
    ]

    def __init__(self, title: str, paragraphs: Sequence[str], yes: str, no: str = "") -> None:
        super().__init__()
        self.question, self.text = title, "\n\n".join(filter(None, paragraphs))
        self._answers = yes, no or tr("Cancel")

    def compose(self) -> ComposeResult:
        with dialog(self.question):
            # Textual would break a Chinese sentence only at its few spaces.
            lines = (line for paragraph in self.text.split("\n") for line in wrap(paragraph, _TEXT_WIDTH))
            yield Static(literal("\n".join(lines)))
            with Horizontal(classes="buttons"):
                yield Button(f"{self._answers[1]} (n)", id="no", compact=True)
                yield Button(f"{self._answers[0]} (y)", id="yes", compact=True)

    @on(Button.Pressed)
    def _answer(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")


class Ask(ModalScreen[str | None]):
    BINDINGS = [Binding("escape", "dismiss(None)", "cancel")]

    def __init__(self, title: str, value: str = "") -> None:
        super().__init__()
        self._question, self._value = title, value

    def compose(self) -> ComposeResult:
        with dialog(self._question, tr("enter accepts · esc cancels")):
            yield Input(self._value, compact=True)

    @on(Input.Submitted)
    def _answer(self, event: Input.Submitted) -> None:
        self.dismiss(event.value or None)


class Sheet(ModalScreen[None]):
    """Something to read and close."""

    BINDINGS = [
        Binding("escape,q,question_mark,b", "dismiss", "close"),
        Binding("j", "scroll(1)", "down", show=False),
        Binding("k", "scroll(-1)", "up", show=False),
    ]

    def __init__(self, title: str, content: Widget) -> None:
        super().__init__()
        self._title, self._content = title, content

    def compose(self) -> ComposeResult:
        with dialog(self._title, tr("↑↓ scroll · esc closes"), "sheet"), VerticalScroll():
            yield self._content

    def action_scroll(self, by: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=by, animate=False)
