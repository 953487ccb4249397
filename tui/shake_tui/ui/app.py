"""The Textual app. It only wires screens together."""

import asyncio
import os
import signal
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from textual.binding import Binding

from shake_core import Progress, Session, Settings, explain, tr, tr_later
from shake_tui.ui.keys import key
from shake_tui.ui.opening import Opener, is_large
from shake_tui.ui.screens.base import KeyCommands
from shake_tui.ui.screens.palette import Palette
from shake_tui.ui.theme import DARK, LIGHT
from shake_tui.ui.typeahead import TypeaheadApp
from shake_tui.ui.widgets.cells import literal


class ShakeApp(TypeaheadApp[Path]):
    """Its result is the log to resume, if the user asked for that."""

    TITLE = "shake"
    CSS_PATH = "shake.tcss"
    COMMANDS = {KeyCommands}
    BINDINGS = [
        key("T", "toggle_dark", tr_later("Switch between the light and the dark theme")),
        Binding(
            "ctrl+p",
            "command_palette",
            "palette",
            show=False,
            priority=True,
            tooltip=tr_later("Open the command palette"),
        ),
        Binding("ctrl+c", "quit", "quit", show=False, priority=True),
    ]

    def __init__(self, log: Path | None, opener: Opener, *, demo: bool = False, deep: bool = False) -> None:
        super().__init__()
        self._first_log, self._opener = log, opener
        self._demo, self._deep = demo, deep
        self._scratch = ExitStack()
        self.animation_level = "none"
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
        self.theme = LIGHT.name if light or os.environ.get("SHAKE_THEME") == "light" else DARK.name

    def on_mount(self) -> None:
        # A thread that reads a log gives up the interpreter this often, which bounds the wait of a key.
        sys.setswitchinterval(0.0005)
        if os.name == "posix" and not self.is_headless:
            signal.signal(signal.SIGHUP, self._hang_up)
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        if self._first_log or self._demo:
            self.review(self._first_log)
        else:
            from shake_tui.ui.screens.picker import PickerScreen

            self.hold_keys()
            self.push_screen(PickerScreen(self._opener.open, self.review))

    def on_unmount(self) -> None:
        self._scratch.close()

    def review(self, log: Path | None) -> None:
        """Open a log, or with None the demo."""
        from shake_tui.ui.screens.review import ReviewScreen

        opening = partial(self._opener.open, log) if log else self._open_demo
        screen = ReviewScreen(opening, deep=self._deep, demo=log is None, large=is_large(log))
        self.push_screen(screen, self._reviewed)

    def action_command_palette(self) -> None:
        if not isinstance(self.screen, Palette):
            self.push_screen(Palette(placeholder=tr("Search the commands…"), id="--command-palette"))

    def action_toggle_dark(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def _hang_up(self, number: int, _: object) -> None:
        """An orderly exit could wait for the lost terminal forever, and a cut-off write is harmless."""
        self._scratch.close()
        os._exit(128 + number)

    def _fatal_error(self) -> None:
        """Textual's traceback would print local variables, and so log text. It has no public hook."""
        self.panic(literal(f"shake: {explain(self._exception or RuntimeError())}"))

    def _reviewed(self, to_resume: Path | None) -> None:
        if to_resume or self._first_log or self._demo:
            self.exit(to_resume)

    def _open_demo(self, _: Progress) -> Session:
        from shake_tui.demo import create_demo

        folder = self._scratch.enter_context(
            TemporaryDirectory(prefix="shake-demo-", ignore_cleanup_errors=True)
        )
        return create_demo(Path(folder), Settings().updated(self._opener.overrides), self._opener.count)
