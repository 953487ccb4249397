"""The standard and the deep plan, side by side."""

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Static

from shake_core import Plan
from shake_core.model.context import Thinking
from shake_core.model.text import plural
from shake_tui.format import plans as phrases
from shake_tui.format.numbers import percent
from shake_tui.ui.screens.dialogs import dialog
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.canvas import Canvas, Lines
from shake_tui.ui.widgets.cells import left, literal, right

_ABOUT = {
    False: ("Large old results and code", "blocks become placeholders."),
    True: ("Old steps become digests: the", "prose, and a line for each call."),
}


def _undoable(plan: Plan) -> str:
    traits = plan.context.traits
    if plan.deep and not traits.unfolds:
        return "no"
    return "not its thinking" if traits.thinking in (Thinking.DROP_ALL, Thinking.DROP_LATER) else "yes"


class PlanCard(Canvas, can_focus=True):
    def __init__(self, plan: Plan) -> None:
        super().__init__(self._lines, id="deep" if plan.deep else "standard")
        self.plan = plan
        self.on_blur()

    def on_blur(self) -> None:
        self.border_title = "Deep" if self.plan.deep else "Standard"

    def on_focus(self) -> None:
        self.border_title = "▶ Deep" if self.plan.deep else "▶ Standard"

    def on_click(self, _: events.Click) -> None:
        self.screen.dismiss(self.plan.deep)

    def _lines(self, width: int, _: int, ink: Ink) -> Lines:
        plan = self.plan
        going = round(width * plan.saved / (plan.total or 1))
        figures = {
            "Frees": f"~{plan.saved:,} ({percent(plan.saved, plan.total)})",
            "Leaves": f"~{plan.total - plan.saved:,}",
            "To cache again": f"~{plan.recache:,}",
            "Pays back after": f"~{plural(plan.payback, 'request')}" if plan.saved else "–",
            "Can be undone": _undoable(plan),
        }
        return [
            *([Segment(line, ink.muted)] for line in _ABOUT[plan.deep]),
            [],
            [Segment("█" * (width - going), ink.faint), Segment("▓" * going, ink.go)],
            [],
            *(
                [left(name, 16, ink.muted), right(value, width - 15, ink.strong)]
                for name, value in figures.items()
            ),
        ]


class Compare(ModalScreen[bool | None]):
    """Its result says whether to review the deep plan."""

    BINDINGS = [
        Binding("left,h", "app.focus('standard')", "standard"),
        Binding("right,l", "app.focus('deep')", "deep"),
        Binding("enter", "pick", "review this plan"),
        Binding("escape,q", "dismiss(None)", "close"),
    ]

    def __init__(self, standard: Plan, deep: Plan, host: str, deep_now: bool) -> None:
        super().__init__()
        self.plans = standard, deep
        self._note = deep.refusal or phrases.no_way_back(deep, host)
        self._other = "#standard" if deep_now else "#deep"

    def compose(self) -> ComposeResult:
        with dialog(
            f"Two ways to shake ~{self.plans[0].total:,} tokens", "←→ choose · enter reviews it · esc closes"
        ):
            with Horizontal(id="plans"):
                yield from map(PlanCard, self.plans)
            yield Static(
                literal(f"Either way, all that leaves can be read back. {self._note}"), classes="note"
            )

    def on_mount(self) -> None:
        self.query_one(self._other).focus()

    def action_pick(self) -> None:
        self.dismiss(isinstance(self.focused, PlanCard) and self.focused.plan.deep)
