"""Every removed fragment, grouped by shake."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from itertools import groupby

from rich.segment import Segment
from textual import on
from textual.app import ComposeResult
from textual.containers import Container
from textual.widgets import Footer

from shake_core import Fragment, Kind, Session, clip, tr, tr_count, tr_later
from shake_tui.ui.keys import HELP, key
from shake_tui.ui.screens.base import Page
from shake_tui.ui.screens.viewer import Document, Undo, ViewerScreen
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.cells import left, literal, right
from shake_tui.ui.widgets.rows import HEADING, Rows
from shake_tui.ui.widgets.text_pane import Passage, TextPane

_KINDS = {
    Kind.TOOL_TEXT: tr_later("result"),
    Kind.CODE: tr_later("code"),
    Kind.XML: "XML",
    Kind.THINKING: tr_later("thinking"),
    Kind.CALL: tr_later("call"),
    Kind.IMAGE: tr_later("image"),
    Kind.REPLY: tr_later("reply"),
    Kind.DIGEST: tr_later("digest"),
    Kind.PROMPT: tr_later("yours"),
}


class FragmentsScreen(Page[Undo | None]):
    GROUP = tr_later("Removed")
    BINDINGS = [
        key("right,l", "open", tr_later("Read this fragment"), tr_later("read")),
        key("u", "undo", tr_later("Put back this fragment, or this whole shake"), tr_later("undo")),
        key("U", "undo_shake", tr_later("Put back this whole shake"), tr_later("undo shake")),
        HELP,
        key("escape,q,left,h", "dismiss(None)", tr_later("Go back"), tr_later("back")),
    ]

    def __init__(
        self, session: Session, fragments: Sequence[Fragment], can_undo: Callable[[Sequence[str]], bool]
    ) -> None:
        super().__init__()
        self._session, self._can_undo = session, can_undo
        shakes = [list(shake) for _, shake in groupby(fragments, lambda fragment: fragment.operation)]
        self.entries: list[Fragment | list[Fragment]] = []
        """Each shake, as its list of fragments, and then those fragments."""
        for shake in reversed(shakes):
            self.entries += [shake]
            self.entries += shake
        self.rows, self.pane = Rows(self._row), TextPane(id="preview", delay=0.03)

    def compose(self) -> ComposeResult:
        self.rows.border_title = tr("Removed fragments")
        self.rows.empty = tr("Nothing has been removed. Go back and press a or s.")
        with Container(id="panes"):
            yield self.rows
            yield self.pane
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.rows.set_rows(len(self.entries), 1)

    def _row(self, position: int, width: int, ink: Ink) -> list[Segment]:
        if position == HEADING:
            return [left("", width - 11, ink.faint), right(tr("characters"), 11, ink.faint)]
        entry = self.entries[position]
        if isinstance(entry, list):
            size = right(f"{sum(fragment.length for fragment in entry):,}", 11, ink.strong)
            return [left(_shake_title(entry), width - 11, ink.strong), size]
        return [
            left("↩", 2, ink.removed),
            left(tr(_KINDS.get(entry.kind, entry.kind)), 9, ink.removed),
            left(clip(entry.label, width - 23), width - 22, ink.plain),
            right(f"{entry.length:,}", 11, ink.muted),
        ]

    @on(Rows.Moved)
    def _preview(self) -> None:
        if self.entries:
            entry = self.entries[self.rows.cursor]
            self.pane.border_title = literal(tr("This shake") if isinstance(entry, list) else entry.ref)
            self.pane.show(partial(self._passages, entry))
            self.refresh_bindings()

    def _passages(self, entry: Fragment | list[Fragment]) -> list[Passage]:
        if isinstance(entry, list):
            if self._can_undo([fragment.ref for fragment in entry]):
                advice = tr("u puts it back.")
            else:
                advice = tr("It cannot be undone, but all of it can be read.")
            return [Passage(_shake_title(entry), ink="strong"), Passage(advice, ink="muted")]
        return self._document(entry).passages(self._session.read(entry.ref))

    def _document(self, fragment: Fragment) -> Document:
        return Document.of_fragment(self._session, fragment, self._can_undo([fragment.ref]))

    def _shake(self) -> list[Fragment]:
        """The one that the cursor is in."""
        before = reversed(self.entries[: self.rows.cursor + 1])
        return next((entry for entry in before if isinstance(entry, list)), [])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("undo", "undo_shake"):
            return True
        entry = self.entries[self.rows.cursor] if self.entries and action == "undo" else None
        return self._can_undo(
            [each.ref for each in ([entry] if isinstance(entry, Fragment) else self._shake())]
        )

    @on(Rows.Opened)
    def action_open(self) -> None:
        async def view(fragment: Fragment) -> None:
            if wish := await self.app.push_screen_wait(ViewerScreen(self._document(fragment))):
                self.dismiss(wish)

        if self.entries and isinstance(entry := self.entries[self.rows.cursor], Fragment):
            self.converse(partial(view, entry))

    def action_undo(self) -> None:
        if self.entries and isinstance(entry := self.entries[self.rows.cursor], Fragment):
            self.dismiss(Undo([entry.ref]))
        else:
            self.action_undo_shake()

    def action_undo_shake(self) -> None:
        self.dismiss(Undo(operation=self._shake()[0].operation))


def _shake_title(fragments: list[Fragment]) -> str:
    when = datetime.fromtimestamp(fragments[0].time / 1000)
    return tr_count(
        "Shake of {when} · {count} fragment",
        "Shake of {when} · {count} fragments",
        len(fragments),
        when=f"{when:%Y-%m-%d %H:%M}",
    )
