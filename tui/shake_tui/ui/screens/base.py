"""What the full screens share: help and a palette made from their keys, and errors as messages."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

from textual import getters
from textual.binding import ActiveBinding, Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.dom import DOMNode
from textual.screen import Screen
from textual.worker import WorkType

from shake_core import explain, printable, tr
from shake_tui.ui.background import Abandoned
from shake_tui.ui.theme import ink_of
from shake_tui.ui.typeahead import TypeaheadApp
from shake_tui.ui.widgets.cells import literal

_Result = TypeVar("_Result")
_WIDTHS = [(0, "-narrow"), (110, "-wide")]
_HEIGHTS = [(0, "-low"), (36, "-tall")]


class Page(Screen[_Result]):
    GROUP = ""
    """Names this screen's commands in the palette."""
    LEGEND: tuple[tuple[str, str], ...] = ()
    HORIZONTAL_BREAKPOINTS = _WIDTHS
    VERTICAL_BREAKPOINTS = _HEIGHTS
    ALLOW_SELECT = False

    app = getters.app(TypeaheadApp)
    conversing = False

    def __init__(self) -> None:
        super().__init__()
        # Textual would set these only after the first layout, and then lay the screen out again.
        for size, breakpoints in zip(self.app.size, (_WIDTHS, _HEIGHTS), strict=True):
            self.add_class([name for least, name in breakpoints if least <= size][-1], update=False)

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        """With their words in the user's language, for the footer, the help and the palette."""
        return {
            key: active._replace(binding=_translated(active.binding))
            for key, active in super().active_bindings.items()
        }

    def keep_polling(self, seconds: float, callback: Callable[[], None]) -> None:
        """While this screen is on top. A timer that fires underneath makes Textual repaint the top one."""
        timer = self.set_interval(seconds, callback)
        self.app.screen_change_signal.subscribe(
            self, lambda top: timer.resume() if top is self else timer.pause()
        )

    def tell(self, message: str) -> None:
        self.app.clear_notifications()
        self.notify(printable(message), markup=False, timeout=3 + len(message) / 25)

    def complain(self, problem: Exception | str) -> None:
        self.app.clear_notifications()
        message = problem if isinstance(problem, str) else explain(problem)
        self.notify(printable(message), markup=False, severity="error", timeout=12)

    def start(self, job: Callable[[], Awaitable[object]], group: str = "flow") -> None:
        """Run something that waits for a thread."""

        async def guarded() -> None:
            try:
                await job()
            except Abandoned:
                pass
            except Exception as error:
                self.complain(error)

        self.run_worker(cast("WorkType[None]", guarded), group=group)

    def converse(self, flow: Callable[[], Awaitable[object]]) -> None:
        """Run something that may open another screen. Only one runs at a time."""

        async def alone() -> None:
            try:
                await flow()
            finally:
                self.conversing = False
                self.app.release_keys()

        if not self.conversing:
            self.conversing = True
            self.app.clear_notifications()
            self.app.hold_keys()
            self.start(alone)

    def keys(self) -> Iterator[tuple[DOMNode, list[Binding]]]:
        """The keys that work here and now, with those of one action together."""
        actions: dict[tuple[DOMNode, str], list[Binding]] = {}
        for node, binding, enabled, _ in self.active_bindings.values():
            if enabled and binding.tooltip and not binding.system:
                actions.setdefault((node, binding.action), []).append(binding)
        ours_first = sorted(actions.items(), key=lambda item: item[0][0] is not self)
        return ((node, bindings) for (node, _), bindings in ours_first)

    def action_help(self) -> None:
        from rich.table import Table
        from textual.widgets import Static

        from shake_tui.ui.screens.dialogs import Sheet

        table = Table.grid(padding=(0, 2))
        table.add_column(style=ink_of(self.app).go, no_wrap=True, justify="right")
        for _, bindings in self.keys():
            table.add_row(literal(" ".join(map(self.app.get_key_display, bindings))), bindings[0].tooltip)
        for sign, meaning in (("", ""), *self.LEGEND) if self.LEGEND else ():
            table.add_row(sign, meaning and tr(meaning))
        title = tr("Keys: {screen}", screen=tr(self.GROUP).lower())
        self.converse(partial(self.app.push_screen_wait, Sheet(title, Static(table))))


def _translated(binding: Binding) -> Binding:
    if not binding.tooltip:  # One of Textual's own, which is never shown.
        return binding
    return replace(binding, description=tr(binding.description), tooltip=tr(binding.tooltip))


class KeyCommands(Provider):
    """The palette offers what the keys do."""

    def _commands(self) -> Iterator[tuple[str, str, Callable[[], object]]]:
        if isinstance(screen := self.screen, Page):
            for node, (binding, *_) in self._keys:
                if node in (screen, self.app) and binding.action != "command_palette":
                    group = tr(screen.GROUP) if node is screen else "shake"
                    name = f"{group}: {binding.tooltip[0].lower()}{binding.tooltip[1:]}"
                    yield (
                        name,
                        tr("key: {key}", key=self.app.get_key_display(binding)),
                        partial(self.app.run_action, binding.action, node),
                    )

    async def startup(self) -> None:
        self._keys = list(self.screen.keys()) if isinstance(self.screen, Page) else []

    async def discover(self) -> Hits:
        for name, key, run in self._commands():
            yield DiscoveryHit(name, run, help=key)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for name, key, run in self._commands():
            if score := matcher.match(name):
                yield Hit(score, matcher.highlight(name), run, help=key)
