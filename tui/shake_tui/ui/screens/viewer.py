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
from shake_core import Fragment, Kind, Refused, Session, Settings, clip, page_of, tr, tr_later
from shake_tui.ui.highlighting import language_of
from shake_tui.ui.keys import HELP, key
from shake_tui.ui.screens.base import Page
from shake_tui.ui.screens.dialogs import Ask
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
    undoable: bool = False

    @classmethod
    def of_fragment(cls, session: Session, fragment: Fragment, undoable: bool) -> "Document":
        ref = fragment.ref
        language = {Kind.CODE: "markdown", Kind.XML: "xml"}.get(fragment.kind) or language_of(fragment.label)
        image = partial(session.image, ref) if fragment.kind is Kind.IMAGE else None
        size = session.settings.read_default_limit
        read, whole = partial(session.read, ref), partial(session.text, ref)
        return cls(fragment.label, language, size, read, whole, ref, image, undoable)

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
            about = tr("An image ({kind}). In the viewer, w saves it to a file.", kind=self.title)
            return [Passage(about, ink="muted")]
        return [Passage(page.text, self.language, match=match)]


class ViewerScreen(Page[Undo | None]):
    GROUP = tr_later("Viewer")
    BINDINGS = [
        key("n,right,l,space", "turn(1)", tr_later("Next page"), tr_later("next")),
        key("p,left,h", "turn(-1)", tr_later("Previous page"), tr_later("prev")),
        key("g,home", "end(-1)", tr_later("First page"), tr_later("first")),
        key("G,end", "end(1)", tr_later("Last page"), tr_later("last")),
        key("colon", "go_to", tr_later("Go to a page")),
        key("slash", "find", tr_later("Find text across the pages"), tr_later("find")),
        key("enter", "again(1)", tr_later("Next match")),
        key("N", "again(-1)", tr_later("Previous match")),
        key("y", "copy", tr_later("Copy the whole text"), tr_later("copy")),
        key("r", "copy_ref", tr_later("Copy the ref")),
        key("w", "save", tr_later("Save to a file"), tr_later("save")),
        key("u", "undo", tr_later("Put this fragment back"), tr_later("undo")),
        HELP,
        key("escape,q", "dismiss(None)", tr_later("Go back"), tr_later("back")),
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
        return {"undo": self.document.undoable, "copy_ref": bool(self.document.ref)}.get(action, True)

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
            found = tr("match {number}/{count} (⏎)", number=self._match + 1, count=len(self._matches)) + " · "
        self.pane.border_subtitle = found + tr(
            "page {number} of {pages} · offset {offset:,} · length {length:,} of {total:,}",
            number=number + 1,
            pages=self.pages,
            offset=page.offset,
            length=len(page.text),
            total=page.total_length,
        )
        self.pane.show(partial(self.document.passages, page, match))

    def action_turn(self, by: int) -> None:
        self.start(partial(self._show, self.number + by))

    def action_end(self, side: int) -> None:
        self.start(partial(self._show, side * self.pages))

    def action_go_to(self) -> None:
        async def go_to() -> None:
            question = Ask(tr("Go to page (1 to {pages})", pages=self.pages))
            if answer := await self.app.push_screen_wait(question):
                if not (answer.strip().isdecimal() and 1 <= int(answer) <= self.pages):
                    problem = tr(
                        "There is no page {page}; give a number from 1 to {pages}.",
                        page=answer,
                        pages=self.pages,
                    )
                    raise Refused(problem)
                await self._show(int(answer) - 1)

        self.converse(go_to)

    def action_find(self) -> None:
        async def find() -> None:
            if query := await self.app.push_screen_wait(Ask(tr("Find"), self._query)):
                await self._find(query)

        self.converse(find)

    async def _find(self, query: str) -> None:
        self._query, here = query, self.number * self.document.page_size
        self._matches = await asyncio.to_thread(lambda: list(core.matches_in(self.document.whole(), query)))
        self._match = next((number for number, (start, _) in enumerate(self._matches) if start >= here), 0)
        if not self._matches:
            self.tell(tr("“{query}” is not in this text.", query=query))
        await self._show(
            self._matches[self._match][0] // self.document.page_size if self._matches else self.number
        )

    def action_again(self, by: int) -> None:
        if self._matches:
            self._match = (self._match + by) % len(self._matches)
            self.start(partial(self._show, self._matches[self._match][0] // self.document.page_size))

    def action_copy(self) -> None:
        async def copy() -> None:
            text = await asyncio.to_thread(self.document.whole)
            self._copy(text, tr("Sent the whole text to the terminal's clipboard."))

        self.start(copy)

    def action_copy_ref(self) -> None:
        self._copy(self.document.ref, tr("Sent the ref to the terminal's clipboard."))

    def _copy(self, text: str, receipt: str) -> None:
        self.app.copy_to_clipboard(text.encode("utf-8", "replace").decode())
        self.tell(receipt)

    def action_save(self) -> None:
        async def save() -> None:
            document = self.document
            suffix = (mimetypes.guess_extension(document.title) or ".bin") if document.image else ".txt"
            stem = "".join(letter if letter.isalnum() else "-" for letter in document.ref) or "message"
            if name := await self.app.push_screen_wait(Ask(tr("Save as"), stem + suffix)):
                self.tell(tr("Saved {path}.", path=await asyncio.to_thread(_save, document, name)))

        self.converse(save)

    def action_undo(self) -> None:
        self.dismiss(Undo([self.document.ref]))


def _save(document: Document, name: str) -> Path:
    path = Path(name).expanduser().absolute()
    data = document.image() if document.image else document.whole().encode("utf-8", "surrogatepass")
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise Refused(tr("{path} exists already; nothing was saved.", path=path)) from None
    return path
