"""Choosing among this machine's sessions."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from rich.segment import Segment
from textual import on
from textual.app import ComposeResult
from textual.widgets import Footer, Input, Static

from shake_core import Listing, Progress, Session, list_sessions, searched_folders, tr, tr_count, tr_later
from shake_tui.format.numbers import age
from shake_tui.format.reports import figures
from shake_tui.format.sessions import DAMAGED, PENDING, RUNNING, Entry, here_first
from shake_tui.ui.background import Abandoned, Background
from shake_tui.ui.keys import key
from shake_tui.ui.screens.finder import Finder
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.cells import left, literal, right
from shake_tui.ui.widgets.rows import HEADING, Rows

LIST_SECONDS = 2
_FIRST_BATCH = 60
_REST_SECONDS = 15
"""A log that keeps growing is measured again no more often than this."""
_STATE_INKS = {PENDING: "go", RUNNING: "removed", DAMAGED: "error"}


class PickerScreen(Finder[None]):
    GROUP = tr_later("Sessions")
    BINDINGS = [
        key("ctrl+t", "demo", tr_later("Try the demo"), tr_later("demo")),
        key("escape,q", "back", tr_later("Clear the filter, or quit"), tr_later("quit")),
    ]

    def __init__(
        self, open_session: Callable[[Path, Progress], Session], review: Callable[[Path | None], None]
    ) -> None:
        """`review` opens a log, or with None the demo."""
        super().__init__()
        self._open_session, self._review = open_session, review
        self._background = Background()
        self._listing = self._measuring = False
        self._measured: dict[Path, tuple[Listing, float]] = {}
        """What each log was like when it was last measured, and when that was."""
        self.entries: list[Entry] = []
        self.shown: list[Entry] = []
        self.rows = Rows(self._row)
        self.filter = Input(placeholder=tr("Type to filter by title, project, host or id"))
        self.curtain = Static(id="curtain", classes="-hidden")

    def compose(self) -> ComposeResult:
        yield self.filter
        yield self.rows
        yield self.curtain
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.rows.border_title = tr("Sessions")
        self.start(partial(self._list, first=True))
        self.keep_polling(LIST_SECONDS, lambda: self.start(self._list, "poll"))
        self.keep_polling(0.3, self._measure_visible)

    def on_unmount(self) -> None:
        self._background.close()

    def on_screen_resume(self) -> None:
        self._measured.clear()

    async def _list(self, *, first: bool = False) -> None:
        """Take in the sessions that have come, changed or gone."""
        if self._listing:
            return
        self._listing = True
        try:
            listings = await asyncio.to_thread(list_sessions)
            if first and len(listings) > _FIRST_BATCH:  # The newest need not wait for the rest to be read.
                await self._take(listings[:_FIRST_BATCH], keep_cursor=False)
            await self._take(listings, keep_cursor=not first)
        finally:
            self._listing = False
        self._show_curtain()
        self._measure_visible()
        await self.end_filling()

    async def _take(self, listings: Sequence[Listing], *, keep_cursor: bool) -> None:
        entries = await asyncio.to_thread(_entries, listings, self.entries, self._background.progress)
        self.entries = entries
        self._arrange(self.shown[self.rows.cursor].listing.path if keep_cursor and self.shown else None)

    def _show_curtain(self) -> None:
        if not self.entries:
            text = tr(
                "No agent sessions found. shake looked in\n\n{folders}\n\n"
                "Press enter to try the demo, or run: shake PATH-TO-LOG",
                folders="\n".join(map(str, searched_folders())),
            )
            self.curtain.update(literal(text))
        self.curtain.set_class(bool(self.entries), "-hidden")

    def narrow(self, query: str) -> None:
        self._arrange(None)

    def _arrange(self, current: Path | None) -> None:
        words = self.filter.value.casefold().split()
        self.shown = [entry for entry in self.entries if _matches(entry, words)]
        self.rows.empty = tr("No session matches; esc clears the filter.") if words else ""
        title = tr_count("{count} session", "{count} sessions", len(self.entries))
        self.rows.border_title = f"{len(self.shown):,} / {title}" if words else title
        cursor = next((at for at, entry in enumerate(self.shown) if entry.listing.path == current), 0)
        self.rows.set_rows(len(self.shown), cursor)

    def _measure_visible(self) -> None:
        async def measure() -> None:
            try:
                while self.is_current and (entry := next(self._unmeasured(), None)):
                    self._measured[entry.listing.path] = entry.listing, time.monotonic()
                    await self._background.run(partial(self._measure, entry))
                    self.rows.refresh()
            finally:
                self._measuring = False

        if not self._measuring and next(self._unmeasured(), None):
            self._measuring = True
            self.start(measure)

    def _unmeasured(self) -> Iterator[Entry]:
        for entry in (self.shown[position] for position in self.rows.visible_rows):
            listing, when = self._measured.get(entry.listing.path, (None, 0))
            if listing is None or (listing != entry.listing and time.monotonic() - when > _REST_SECONDS):
                yield entry

    def _measure(self, entry: Entry) -> None:
        progress = self._background.progress
        try:
            entry.measure(self._open_session(entry.listing.path, progress), progress)
        except Abandoned:
            raise
        except Exception:  # Opening it says what is wrong.
            entry.state, entry.standard, entry.deep = DAMAGED, None, None

    def _row(self, position: int, width: int, ink: Ink) -> list[Segment]:
        place, host = (20, 12) if width > 100 else (10, 7)
        flags = 10 if any(self.shown[row].state for row in self.rows.visible_rows) else 0
        sizes = (width - place - host - flags - 29, place, host, 7, flags, 8, 7, 7)
        if position == HEADING:
            cells = (
                tr("title"),
                tr("project"),
                tr("host"),
                tr("age"),
                "",
                tr("~tokens"),
                tr("frees"),
                tr("deep"),
            )
            tones = ["faint"] * 8
        else:
            entry = self.shown[position]
            listing, (size, standard, deep) = entry.listing, figures(entry)
            cells = (
                entry.title or listing.session_id,
                entry.project,
                listing.host.name if width > 100 else listing.host.name.partition("-")[0],
                age(time.time() - listing.modified),
                entry.state and tr(entry.state),
                size or ("–" if entry.state else "…"),
                standard,
                deep,
            )
            state = _STATE_INKS.get(entry.state, "muted")
            savings = ("go" if "−" in saving else "faint" for saving in (standard, deep))
            tones = ["plain", "protected", "muted", "muted", state, "plain", *savings]
        columns = zip((left, left, left, *[right] * 5), cells, sizes, tones, strict=True)
        return [align(text, size, ink[tone]) for align, text, size, tone in columns if size]

    async def move(self, action: str) -> None:
        if action == "open" and not self.entries:
            self.action_demo()
        await super().move(action)

    @on(Rows.Opened)
    def _open(self) -> None:
        if self.app.screen is self and self.shown:  # Not for an Enter that was still on its way.
            self._review(self.shown[self.rows.cursor].listing.path)

    def action_demo(self) -> None:
        if self.app.screen is self:
            self._review(None)

    def action_back(self) -> None:
        if self.filter.value and self.entries:
            self.filter.clear()
        else:
            self.app.exit()


def _entries(listings: Sequence[Listing], old: Sequence[Entry], progress: Progress) -> list[Entry]:
    """Only a log that is new, or had no title and has grown, is read."""
    known = {entry.listing.path: entry for entry in old}
    entries = []
    for listing in listings:
        progress(0)
        entry = known.get(listing.path)
        if entry is None or (not entry.title and entry.listing != listing):
            entry = Entry.glanced(listing)
        entry.listing = listing
        entries.append(entry)
    return here_first(entries)


def _matches(entry: Entry, words: Sequence[str]) -> bool:
    text = f"{entry.title} {entry.cwd} {entry.listing.host.name} {entry.listing.session_id}".casefold()
    return all(word in text for word in words)
