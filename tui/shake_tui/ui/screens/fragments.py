"""Every removed fragment, grouped by shake."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from itertools import groupby

from rich.segment import Segment
from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.widgets import Footer

from shake_core import Fragment, Session
from shake_core.model.errors import explain
from shake_core.model.text import clip, plural
from shake_tui.ui.screens.base import HELP, Page, key
from shake_tui.ui.screens.viewer import Document, Undo, ViewerScreen
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.cells import left, literal, right
from shake_tui.ui.widgets.rows import HEADING, Rows
from shake_tui.ui.widgets.text_pane import Passage, TextPane


class FragmentsScreen(Page[Undo | None]):
    GROUP = "Removed"
    BINDINGS = [
        key("right,l", "open", "Read this fragment", "read"),
        key("u", "undo", "Put back this fragment, or this whole shake", "undo"),
        key("U", "undo_shake", "Put back this whole shake", "undo shake"),
        HELP,
        key("escape,q,left,h", "dismiss(None)", "Go back", "back"),
    ]

    def __init__(self, session: Session, fragments: Sequence[Fragment]) -> None:
        super().__init__()
        self._session = session
        shakes = [list(shake) for _, shake in groupby(fragments, lambda fragment: fragment.operation)]
        self.entries: list[Fragment | list[Fragment]] = []
        """Each shake, as its list of fragments, and then those fragments."""
        for shake in reversed(shakes):
            self.entries += [shake]
            self.entries += shake
        self.rows, self.pane = Rows(self._row), TextPane(id="preview", delay=0.03)

    def compose(self) -> ComposeResult:
        self.rows.border_title = "Removed fragments"
        self.rows.empty = "Nothing has been removed. Go back and press s or a."
        with Container(id="panes"):
            yield self.rows
            yield self.pane
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.rows.set_rows(len(self.entries), 1)

    def _row(self, position: int, width: int, ink: Ink) -> list[Segment]:
        if position == HEADING:
            return [left("", width - 11, ink.faint), right("characters", 11, ink.faint)]
        entry = self.entries[position]
        if isinstance(entry, list):
            size = right(f"{sum(fragment.length for fragment in entry):,}", 11, ink.strong)
            return [left(_shake_title(entry), width - 11, ink.strong), size]
        kind = entry.kind.removeprefix("assistant-").replace("tool-text", "result")
        return [
            left("↩", 2, ink.removed),
            left(kind, 9, ink.removed),
            left(clip(entry.label, width - 23), width - 22, ink.plain),
            right(f"{entry.length:,}", 11, ink.muted),
        ]

    @on(Rows.Moved)
    def _preview(self) -> None:
        if self.entries:
            entry = self.entries[self.rows.cursor]
            self.pane.border_title = literal("This shake" if isinstance(entry, list) else entry.ref)
            self.pane.show(partial(self._passages, entry))

    def _passages(self, entry: Fragment | list[Fragment]) -> list[Passage]:
        if isinstance(entry, list):
            return [Passage(_shake_title(entry), ink="strong"), Passage("u puts it all back.", ink="muted")]
        try:
            return Document.of_fragment(self._session, entry).passages(self._session.read(entry.ref))
        except Exception as error:
            return [Passage(explain(error), ink="error")]

    @on(Rows.Opened)
    def action_open(self) -> None:
        async def view(fragment: Fragment) -> None:
            if wish := await self.app.push_screen_wait(
                ViewerScreen(Document.of_fragment(self._session, fragment))
            ):
                self.dismiss(wish)

        if self.entries and isinstance(entry := self.entries[self.rows.cursor], Fragment):
            self.converse(partial(view, entry))

    def action_undo(self) -> None:
        if self.entries and isinstance(entry := self.entries[self.rows.cursor], Fragment):
            self.dismiss(Undo([entry.ref]))
        else:
            self.action_undo_shake()

    def action_undo_shake(self) -> None:
        if self.entries:
            entry = self.entries[self.rows.cursor]
            self.dismiss(Undo(operation=(entry[0] if isinstance(entry, list) else entry).operation))


def _shake_title(fragments: list[Fragment]) -> str:
    when = datetime.fromtimestamp(fragments[0].time / 1000)
    return f"Shake of {when:%Y-%m-%d %H:%M} · {plural(len(fragments), 'fragment')}"
