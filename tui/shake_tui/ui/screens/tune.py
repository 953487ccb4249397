"""Trying the window and the thresholds while the plan behind follows."""

from collections.abc import Callable

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Input, Label, Static

from shake_core import Refused, Settings, tr, tr_later
from shake_tui.ui.screens.dialogs import dialog
from shake_tui.ui.widgets.cells import literal

_FIELDS = {
    "protectedTokens": tr_later("Protect the newest"),
    "toolTextMinTokens": tr_later("Remove tool results from"),
    "assistantBlockMinTokens": tr_later("Remove reply blocks from"),
}


class Tune(ModalScreen[bool | None]):
    """Its result says whether to save the values; None takes them back."""

    BINDINGS = [
        Binding("ctrl+s", "finish(True)", "save"),
        Binding("escape", "dismiss(None)", "revert"),
        Binding("down", "app.focus_next", "next field"),
        Binding("up", "app.focus_previous", "previous field"),
    ]

    def __init__(self, settings: Settings, try_out: Callable[[Settings], None]) -> None:
        super().__init__()
        self._settings, self._try_out = settings, try_out
        self.problem = ""

    @staticmethod
    def values(settings: Settings) -> dict[str, int]:
        return {key: value for key, value in settings.as_dict().items() if key in _FIELDS}

    def compose(self) -> ComposeResult:
        with dialog(tr("Window and thresholds"), tr("enter keeps for now · ctrl+s saves · esc reverts")):
            for key, value in self.values(self._settings).items():
                with Horizontal(classes="field"):
                    yield Label(tr(_FIELDS[key]), classes="name")
                    yield Input(str(value), id=key, compact=True)
                    yield Label(tr("tokens ({key})", key=key), classes="note")
            yield Static(id="problem")

    @on(Input.Changed)
    def _try(self) -> None:
        typed = {field.id or "": field.value.strip() for field in self.query(Input)}
        try:
            settings = self._settings.updated(
                {
                    key: int(text) if text.isdecimal() and len(text) < 20 else text
                    for key, text in typed.items()
                }
            )
        except Refused as error:
            self.problem = str(error)
        else:
            self.problem = ""
            if settings != self._settings:
                self._settings = settings
                self._try_out(settings)
        self.query_one("#problem", Static).update(literal(self.problem))

    @on(Input.Submitted)
    def _keep(self) -> None:
        self.action_finish(save=False)

    def action_finish(self, save: bool) -> None:
        if not self.problem:
            self.dismiss(save)
