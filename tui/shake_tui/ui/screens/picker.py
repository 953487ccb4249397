"""Choosing among this machine's sessions."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.segment import Segment
from textual import on
from textual.app import ComposeResult
from textual.widgets import Footer, Input, Static

from shake_core import Listing, Session, ShakeError, list_sessions, status
from shake_core.model.callbacks import Progress
from shake_core.model.text import plural
from shake_core.session.discovery import searched_folders
from shake_tui.format.numbers import age, file_size, percent, short
from shake_tui.format.reports import project
from shake_tui.ui.background import Abandoned, Background
from shake_tui.ui.screens.base import key
from shake_tui.ui.screens.finder import Finder
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.cells import left, literal, right
from shake_tui.ui.widgets.rows import HEADING, Rows

_FIRST_BATCH = 60


@dataclass
class Entry:
    """A listing, and what has been learnt about it so far."""

    listing: Listing
    title: str = ""
    cwd: str = ""
    state: str = ""
    frees: str = ""
    measured: bool = False

    def matches(self, words: Sequence[str]) -> bool:
        text = f"{self.title} {self.cwd} {self.listing.host.name} {self.listing.session_id}".casefold()
        return all(word in text for word in words)


class PickerScreen(Finder[None]):
    GROUP = "Sessions"
    BINDINGS = [
        key("ctrl+t", "demo", "Try the demo", "demo"),
        key("escape,q", "back", "Clear the filter, or quit", "quit"),
    ]

    def __init__(
        self, open_session: Callable[[Path, Progress], Session], review: Callable[[Path | None], None]
    ) -> None:
        """`review` opens a log, or with None the demo."""
        super().__init__()
        self._open_session, self._review = open_session, review
        self._background = Background()
        self._measuring = False
        self.entries: list[Entry] = []
        self.shown: list[Entry] = []
        self.rows = Rows(self._row)
        self.filter = Input(placeholder="Type to filter by title, project, host or id")

    def compose(self) -> ComposeResult:
        yield self.filter
        yield self.rows
        yield Static(id="curtain", classes="-hidden")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.rows.border_title = "Sessions"
        self.start(self._list)
        self.keep_polling(0.3, self._measure_visible)

    def on_unmount(self) -> None:
        self._background.close()

    def on_screen_resume(self) -> None:
        for entry in self.entries:
            entry.measured = False

    async def _list(self) -> None:
        entries = [Entry(listing) for listing in await asyncio.to_thread(list_sessions)]
        if not entries:
            folders = "\n".join(map(str, searched_folders()))
            curtain = self.query_one("#curtain", Static)
            curtain.update(
                literal(
                    f"No agent sessions found. shake looked in\n\n{folders}\n\nPress enter to try "
                    "the demo, or run: shake PATH-TO-LOG"
                )
            )
            curtain.remove_class("-hidden")
        # The newest are shown at once; the rest join them as their first lines are read.
        for batch in (entries[:_FIRST_BATCH], entries[_FIRST_BATCH:]):
            await asyncio.to_thread(_glance, batch, self._background.progress)
            here = str(Path.cwd())
            self.entries = sorted([*self.entries, *batch], key=lambda entry: entry.cwd != here)
            self._arrange(self.shown[self.rows.cursor] if self.rows.cursor else None)
        self._measure_visible()

    def narrow(self, query: str) -> None:
        self._arrange(None)

    def _arrange(self, current: Entry | None) -> None:
        words = self.filter.value.casefold().split()
        self.shown = [entry for entry in self.entries if entry.matches(words)]
        self.rows.empty = "No session matches; esc clears the filter." if words else ""
        self.rows.border_title = (f"{len(self.shown):,} of " if words else "") + plural(
            len(self.entries), "session"
        )
        self.rows.set_rows(
            len(self.shown), next((at for at, entry in enumerate(self.shown) if entry is current), 0)
        )

    def _measure_visible(self) -> None:
        async def measure() -> None:
            try:
                while self.is_current and (entry := next(waiting(), None)):
                    await self._background.run(partial(self._measure, entry))
                    self.rows.refresh()
            finally:
                self._measuring = False

        def waiting() -> Iterator[Entry]:
            return (
                self.shown[position]
                for position in self.rows.visible_rows
                if not self.shown[position].measured
            )

        if not self._measuring and next(waiting(), None):
            self._measuring = True
            self.start(measure)

    def _measure(self, entry: Entry) -> None:
        try:
            session = self._open_session(entry.listing.path, self._background.progress)
            standing, plan = status(session), session.plan(progress=self._background.progress)
        except Abandoned:
            raise
        except Exception:  # Opening it says what is wrong.
            entry.state, entry.frees = "damaged", "–"
        else:
            entry.title = session.transcript.title
            settled = "read only" if session.transcript.read_only or plan.refusal else ""
            entry.state = (
                "pending" if standing.request else "running" if standing.activity.running else settled
            )
            entry.frees = (
                f"~{short(plan.saved)} {percent(plan.saved, plan.total):>3}" if plan.saved else "nothing"
            )
        entry.measured = True

    def _row(self, position: int, width: int, ink: Ink) -> list[Segment]:
        place, host = (20, 12) if width > 100 else (10, 7)
        changed = 9 if width > 100 else 5
        flags = 10 if any(self.shown[row].state for row in self.rows.visible_rows) else 0
        name = width - place - host - changed - 8 - flags - 12
        if position == HEADING:
            cells = ("title", "project", "host", "age", "log", "", "would free")
            styles = (ink.faint,) * 7
        else:
            entry = self.shown[position]
            listing = entry.listing
            program = listing.host.name if width > 100 else listing.host.name.partition("-")[0]
            when, size = age(time.time() - listing.modified), file_size(listing.size)
            when = when if width > 100 else when.removesuffix(" ago").removeprefix("just ")
            cells = (
                entry.title or listing.session_id,
                project(entry.cwd),
                program,
                when,
                size,
                entry.state,
                entry.frees or "…",
            )
            state = {"pending": ink.go, "running": ink.removed, "damaged": ink.error}.get(
                entry.state, ink.muted
            )
            styles = (
                ink.plain,
                ink.protected,
                ink.muted,
                ink.muted,
                ink.muted,
                state,
                ink.go if "~" in entry.frees else ink.faint,
            )
        columns = zip(
            (left, left, left, right, right, right, right),
            cells,
            (name, place, host, changed, 8, flags, 12),
            styles,
            strict=True,
        )
        return [align(text, size, style) for align, text, size, style in columns if size]

    async def action_rows(self, action: str) -> None:
        if action == "open" and not self.query_one("#curtain").has_class("-hidden"):
            self.action_demo()
        await super().action_rows(action)

    @on(Rows.Opened)
    def _open(self) -> None:
        if self.app.screen is self:  # Not for an Enter that was still on its way.
            self._review(self.shown[self.rows.cursor].listing.path)

    def action_demo(self) -> None:
        if self.app.screen is self:
            self._review(None)

    def action_back(self) -> None:
        if self.filter.value and self.entries:
            self.filter.clear()
        else:
            self.app.exit()


def _glance(entries: Sequence[Entry], progress: Progress) -> None:
    for entry in entries:
        progress(0)
        with suppress(ShakeError, OSError):
            start = entry.listing.glance()
            entry.title, entry.cwd = start.title, start.cwd
