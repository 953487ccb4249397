"""Searching the whole session."""

import asyncio
import time
from collections.abc import Iterator

from rich.segment import Segment
from textual import on, work
from textual.app import ComposeResult
from textual.widgets import Footer, Input

from shake_core import Session, explain, tr, tr_count, tr_later
from shake_tui.ui.keys import key
from shake_tui.ui.review import Review
from shake_tui.ui.screens.finder import Finder
from shake_tui.ui.searching import Hit, search
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.cells import fit, left, right
from shake_tui.ui.widgets.rows import HEADING, Rows


class SearchScreen(Finder[tuple[str, Hit] | None]):
    GROUP = tr_later("Find")
    BINDINGS = [key("escape", "dismiss(None)", tr_later("Go back"), tr_later("back"))]

    def __init__(self, session: Session, review: Review) -> None:
        super().__init__()
        self._session, self._review = session, review
        self._query = ""
        self.hits: list[Hit] = []
        self.rows = Rows(self._row)

    def compose(self) -> ComposeResult:
        yield Input(placeholder=tr("Find in the whole session, removed text included"))
        yield self.rows
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.narrow("")

    def narrow(self, query: str) -> None:
        self.begin_filling()
        self._search(query)

    @work(exclusive=True, group="search")
    async def _search(self, query: str) -> None:
        self._query, self.hits = query, []
        results, more = search(self._session, self._review, query), bool(query.strip())
        self._report(tr("Searching…") if more else tr("Type to search."))
        try:
            while more:
                hits, more = await asyncio.to_thread(_for_a_moment, results)
                self.hits += hits
                self._report(tr("Searching…") if more else tr("No match; try other words."))
        except Exception as error:  # Such as a log that has gone.
            self._report(explain(error))
            if self.hits:
                self.complain(error)
        await self.end_filling()

    def _report(self, empty: str) -> None:
        hits = tr_count("{count} hit", "{count} hits", sum(hit.count for hit in self.hits))
        found = tr_count("{hits} in {count} place", "{hits} in {count} places", len(self.hits), hits=hits)
        self.rows.empty, self.rows.border_title = empty, found if self.hits else tr("Find")
        self.rows.set_rows(len(self.hits), self.rows.cursor)

    def _row(self, position: int, width: int, ink: Ink) -> list[Segment]:
        name = min(40, width // 3)
        if position == HEADING:
            return [
                left("  " + tr("where (↩ removed)"), name + 2, ink.faint),
                right(tr("hits"), 6, ink.faint),
            ]
        hit = self.hits[position]
        before, match, after = (fit(text, width) for text in hit.snippet)
        return [
            left("↩" if hit.ref else "", 2, ink.removed),
            left(hit.label, name, ink.removed if hit.ref else ink.plain),
            right(f"{hit.count:,}", 6, ink.muted),
            Segment(f" {before}", ink.muted),
            Segment(match, ink.match),
            Segment(after, ink.muted),
        ]

    @on(Rows.Opened)
    def _open(self) -> None:
        if self.hits:
            self.dismiss((self._query, self.hits[self.rows.cursor]))


def _for_a_moment(results: Iterator[Hit | None]) -> tuple[list[Hit], bool]:
    """The hits of the next tenth of a second, and whether there is more to look at."""
    hits, deadline = [], time.monotonic() + 0.1
    for hit in results:
        hits += [hit] if hit else []
        if time.monotonic() > deadline:
            return hits, True
    return hits, False
