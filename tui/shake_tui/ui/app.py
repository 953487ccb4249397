"""The Textual app. It only wires screens together."""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from textual.binding import Binding

from shake_core import Home, Session, Settings
from shake_core.model.callbacks import Count, Progress
from shake_core.model.errors import explain
from shake_core.store.config import load_settings
from shake_core.store.journal import WRITING
from shake_tui.ui.screens.base import KeyCommands, key
from shake_tui.ui.theme import DARK, LIGHT
from shake_tui.ui.typeahead import TypeaheadApp
from shake_tui.ui.widgets.cells import literal


class ShakeApp(TypeaheadApp[Path]):
    """Its result is the log to resume, if the user asked for that."""

    TITLE = "shake"
    CSS_PATH = "shake.tcss"
    COMMANDS = {KeyCommands}
    BINDINGS = [
        key("T", "toggle_dark", "Switch between the light and the dark theme"),
        Binding(
            "ctrl+p",
            "command_palette",
            "palette",
            show=False,
            priority=True,
            tooltip="Open the command palette",
        ),
        Binding("ctrl+c", "quit", "quit", show=False, priority=True),
    ]

    def __init__(
        self,
        log: Path | None,
        home: Home,
        overrides: Mapping[str, int],
        count: Count,
        *,
        demo: bool = False,
        deep: bool = False,
    ) -> None:
        super().__init__()
        self._first_log, self._home, self._overrides, self._count = log, home, overrides, count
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

            self.push_screen(PickerScreen(self._open, self.review))

    def on_unmount(self) -> None:
        self._scratch.close()

    def review(self, log: Path | None) -> None:
        """Open a log, or with None the demo."""
        from shake_tui.ui.screens.review import ReviewScreen

        opener = partial(self._open, log) if log else self._open_demo
        large = bool(log and log.is_file() and log.stat().st_size > 8e6)
        counted = bool(log and self._home.token_cache(log).exists())
        screen = ReviewScreen(opener, deep=self._deep, demo=log is None, large=large, counted=counted)
        self.push_screen(screen, self._reviewed)

    def action_toggle_dark(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def _hang_up(self, number: int, _: object) -> None:
        """With the terminal gone, an orderly exit could wait for it forever. Only a write is waited for."""
        with WRITING:
            self._scratch.close()
            os._exit(128 + number)

    def _fatal_error(self) -> None:
        """Textual's traceback would print local variables, and so log text. It has no public hook."""
        self.panic(literal(f"shake: {explain(self._exception or RuntimeError())}"))

    def _reviewed(self, to_resume: Path | None) -> None:
        if to_resume or self._first_log or self._demo:
            self.exit(to_resume)

    def _open(self, log: Path, progress: Progress) -> Session:
        settings = load_settings(self._home.config_file).updated(self._overrides)
        return Session(log, home=self._home, settings=settings, count=self._count, progress=progress)

    def _open_demo(self, _: Progress) -> Session:
        from shake_tui.demo import create_demo

        folder = self._scratch.enter_context(
            TemporaryDirectory(prefix="shake-demo-", ignore_cleanup_errors=True)
        )
        return create_demo(Path(folder), Settings().updated(self._overrides), self._count)
