"""Keys take effect in the order in which they were typed, and on the screen that they were meant for."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import TypeVar

from textual import events
from textual.app import App
from textual.screen import Screen
from textual.widgets import Input

_Result = TypeVar("_Result")
_PATIENCE = 2
"""Seconds to wait for a widget, which may close before it answers."""


class TypeaheadApp(App[_Result]):
    """Textual sends letters, bindings and priority bindings along paths of different lengths, so in a burst
    one overtakes another. Here a key is delivered only once the one before it has had its effect.
    """

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[events.Event] = deque()
        self._in_flight: asyncio.Task[None] | None = None
        self._held = False

    @property
    def typing(self) -> bool:
        """Whether keys are held or still on their way."""
        return bool(self._held or self._in_flight or self._waiting)

    def on_load(self) -> None:
        self.screen_change_signal.subscribe(self, self._release_once_drawn)

    def hold_keys(self) -> None:
        """Until the next screen is up. Otherwise `/tests` typed quickly would run t, e and s as commands."""
        self._held = True

    def release_keys(self) -> None:
        """A text field gets what was typed meanwhile. Anywhere else it could answer a question unread."""
        if self._held:
            self._held = False
            if not isinstance(self.focused, Input):
                self._waiting.clear()
            self.call_later(self._deliver)

    async def on_event(self, event: events.Event) -> None:
        typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if typed and getattr(event, "key", "") != "ctrl+c":
            self._waiting.append(event)
            await self._deliver()
        else:
            await super().on_event(event)

    async def _deliver(self) -> None:
        if self._waiting and not (self._held or self._in_flight) and self.screen_stack:
            await super().on_event(self._waiting.popleft())
            self._in_flight = asyncio.create_task(self._follow_key())

    async def _follow_key(self) -> None:
        # Twice up from the focus: behind the key, and then behind the messages that its action sent.
        for _ in range(2):
            for node in (self.focused or self.screen).ancestors_with_self if self.screen_stack else ():
                passed = asyncio.Event()
                if node.call_later(passed.set):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(passed.wait(), _PATIENCE)
        self._in_flight = None
        self.call_later(self._deliver)

    def _release_once_drawn(self, screen: Screen[object]) -> None:
        screen.call_after_refresh(self.release_keys)
