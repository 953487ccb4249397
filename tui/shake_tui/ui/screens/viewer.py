"""The paginated viewer. A fragment's pages come from the same function as the model's."""

import asyncio
import mimetypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Footer

import shake_core as core
from shake_core import Fragment, Kind, Refused, Session, Settings
from shake_core.model.text import clip
from shake_core.session.reading import page_of
from shake_core.store.files import write_atomically
from shake_tui.ui.highlighting import language_of
from shake_tui.ui.screens.base import HELP, Page, key
from shake_tui.ui.screens.dialogs import Ask
from shake_tui.ui.searching import pattern_for
from shake_tui.ui.widgets.cells import literal
from shake_tui.ui.widgets.text_pane import Passage, TextPane


@dataclass(frozen=True)
class Undo:
    """A screen's wish to put back these refs, or one whole shake."""

    refs: Sequence[str] = ()
    operation: str | None = None


@dataclass(frozen=True)
class Document:
    title: str
    language: str
    page_size: int
    read: Callable[[int, int], core.Page]
    whole: Callable[[], str]
    ref: str = ""
    image: Callable[[], bytes] | None = None

    @classmethod
    def of_fragment(cls, session: Session, fragment: Fragment) -> "Document":
        ref = fragment.ref
        language = {Kind.CODE: "markdown", Kind.XML: "xml"}.get(fragment.kind) or language_of(fragment.label)
        image = partial(session.image, ref) if fragment.kind is Kind.IMAGE else None
        size = session.settings.read_default_limit
        return cls(
            fragment.label, language, size, partial(session.read, ref), partial(session.text, ref), ref, image
        )

    @classmethod
    def of_text(cls, title: str, text: str, language: str, settings: Settings) -> "Document":
        return cls(
            title,
            language,
            settings.read_default_limit,
            partial(page_of, text, settings=settings),
            lambda: text,
        )

    def passages(self, page: core.Page, match: tuple[int, int] | None = None) -> list[Passage]:
        if self.image:
            return [Passage(f"An image ({self.title}). In the viewer, w saves it to a file.", ink="muted")]
        return [Passage(page.text, self.language, match=match)]


class ViewerScreen(Page[Undo | None]):
    GROUP = "Viewer"
    BINDINGS = [
        key("n,right,l,space", "turn(1)", "Next page", "next"),
        key("p,left,h", "turn(-1)", "Previous page", "prev"),
        key("g,home", "end(-1)", "First page", "first"),
        key("G,end", "end(1)", "Last page", "last"),
        key("colon", "go_to", "Go to a page"),
        key("slash", "find", "Find text across the pages", "find"),
        key("enter", "again(1)", "Next match"),
        key("N", "again(-1)", "Previous match"),
        key("y", "copy", "Copy the whole text", "copy"),
        key("r", "copy_ref", "Copy the ref"),
        key("w", "save", "Save to a file", "save"),
        key("u", "undo", "Put this fragment back", "undo"),
        HELP,
        key("escape,q", "dismiss(None)", "Go back", "back"),
    ]

    def __init__(self, document: Document, query: str = "") -> None:
        super().__init__()
        self.document = document
        self.page: core.Page | None = None
        self.number = 0
        self.pane = TextPane(id="page")
        self._query = query
        self._matches: list[tuple[int, int]] = []
        self._match = 0

    @property
    def pages(self) -> int:
        return (
            max(1, -(-self.page.total_length // self.document.page_size))
            if self.page and not self.document.image
            else 1
        )

    def compose(self) -> ComposeResult:
        self.pane.border_title = literal(
            " · ".join(filter(None, (clip(self.document.title, 46), self.document.ref)))
        )
        yield self.pane
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.start(self._begin)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.document.ref) or action not in ("undo", "copy_ref")

    async def _begin(self) -> None:
        await self._show(0)
        if self._query:
            await self._find(self._query)

    async def _show(self, number: int) -> None:
        number = self.number = max(0, min(number, self.pages - 1))
        size = self.document.page_size
        page = await asyncio.to_thread(self.document.read, number * size, size)
        if number != self.number:
            return
        self.page, match, found = page, None, ""
        if self._matches:
            start, end = (at - page.offset for at in self._matches[self._match])
            match = (max(0, start), end) if end > 0 and start < size else None
            found = f"match {self._match + 1}/{len(self._matches)} (⏎) · "
        self.pane.border_subtitle = (
            f"{found}page {number + 1} of {self.pages} · offset {page.offset:,} · "
            f"length {len(page.text):,} of {page.total_length:,}"
        )
        self.pane.show(partial(self.document.passages, page, match))

    def action_turn(self, by: int) -> None:
        self.start(partial(self._show, self.number + by))

    def action_end(self, side: int) -> None:
        self.start(partial(self._show, side * self.pages))

    def action_go_to(self) -> None:
        async def go_to() -> None:
            if answer := await self.app.push_screen_wait(Ask(f"Go to page (1 to {self.pages})")):
                if not (answer.strip().isdecimal() and 1 <= int(answer) <= self.pages):
                    raise Refused(f"There is no page {answer}; give a number from 1 to {self.pages}.")
                await self._show(int(answer) - 1)

        self.converse(go_to)

    def action_find(self) -> None:
        async def find() -> None:
            if query := await self.app.push_screen_wait(Ask("Find", self._query)):
                await self._find(query)

        self.converse(find)

    async def _find(self, query: str) -> None:
        self._query, here = query, self.number * self.document.page_size
        self._matches = await asyncio.to_thread(
            lambda: [found.span() for found in pattern_for(query).finditer(self.document.whole())]
        )
        self._match = next((number for number, (start, _) in enumerate(self._matches) if start >= here), 0)
        if not self._matches:
            self.tell(f"“{query}” is not in this text.")
        await self._show(
            self._matches[self._match][0] // self.document.page_size if self._matches else self.number
        )

    def action_again(self, by: int) -> None:
        if self._matches:
            self._match = (self._match + by) % len(self._matches)
            self.start(partial(self._show, self._matches[self._match][0] // self.document.page_size))

    def action_copy(self) -> None:
        async def copy() -> None:
            self._copy(await asyncio.to_thread(self.document.whole), "the whole text")

        self.start(copy)

    def action_copy_ref(self) -> None:
        self._copy(self.document.ref, "the ref")

    def _copy(self, text: str, what: str) -> None:
        self.app.copy_to_clipboard(text.encode("utf-8", "replace").decode())
        self.tell(f"Sent {what} to the terminal's clipboard.")

    def action_save(self) -> None:
        async def save() -> None:
            document = self.document
            suffix = (mimetypes.guess_extension(document.title) or ".bin") if document.image else ".txt"
            stem = "".join(letter if letter.isalnum() else "-" for letter in document.ref) or "message"
            if name := await self.app.push_screen_wait(Ask("Save as", stem + suffix)):
                self.tell(f"Saved {await asyncio.to_thread(_save, document, name)}.")

        self.converse(save)

    def action_undo(self) -> None:
        self.dismiss(Undo([self.document.ref]))


def _save(document: Document, name: str) -> Path:
    path = Path(name).expanduser().absolute()
    if path.exists() or not path.parent.is_dir():
        raise Refused(
            f"{path} "
            f"{'exists already' if path.exists() else 'is in no folder that exists'}; nothing was saved."
        )
    write_atomically(
        path, document.image() if document.image else document.whole().encode("utf-8", "surrogatepass")
    )
    return path
