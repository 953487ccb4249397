"""Keeping keys that are typed ahead away from the screen that is about to be covered."""

from typing import TypeVar

from textual import events
from textual.app import App
from textual.screen import Screen
from textual.widgets import Input

_Result = TypeVar("_Result")


class TypeaheadApp(App[_Result]):
    """Without this, `/tests` typed quickly would run t, e and s as commands before the search is up."""

    typed_ahead: str | None = None
    """What has been typed since `hold_keys`, while keys are held."""

    def on_load(self) -> None:
        self.screen_change_signal.subscribe(self, self._release_once_drawn)

    def hold_keys(self) -> None:
        self.typed_ahead = ""

    def release_keys(self) -> None:
        """A text field gets what was typed; anywhere else it is dropped."""
        text, self.typed_ahead = self.typed_ahead, None
        if text and isinstance(field := self.focused, Input):
            field.value = text + field.value
            field.cursor_position = len(field.value)

    def on_key(self, event: events.Key) -> None:
        if self.typed_ahead is not None:
            event.prevent_default()
            self.typed_ahead += (event.character or "") if event.is_printable else ""

    def _release_once_drawn(self, screen: Screen[object]) -> None:
        screen.call_after_refresh(self.release_keys)
