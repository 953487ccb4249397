"""The standard and the deep plan, side by side."""

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import ModalScreen
from textual.widgets import Static

from shake_core import Plan, tr, tr_count, tr_later
from shake_tui.format import plans
from shake_tui.format.columns import sentences, wrap
from shake_tui.format.numbers import dollars, percent
from shake_tui.ui.screens.dialogs import dialog
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.canvas import Canvas, Lines
from shake_tui.ui.widgets.cells import left, literal, right

_ABOUT = {
    False: tr_later("Large old results and code blocks become placeholders."),
    True: tr_later("Old steps become digests: the prose, and a line for each call."),
}


def _undoable(plan: Plan) -> str:
    if plans.no_way_back(plan, ""):
        return tr("no")
    return tr("not its thinking") if plan.thinking else tr("yes")


def _payback(plan: Plan) -> str:
    cost = plan.forecast.cost
    if not plan.saved:
        return "–"
    return (
        tr("free now")
        if cost.free
        else tr_count("{count} request", "~{count} requests", max(1, cost.payback))
    )


class PlanCard(Canvas, can_focus=True):
    def __init__(self, plan: Plan) -> None:
        super().__init__(self._lines, id="deep" if plan.deep else "standard")
        self.plan = plan
        self.on_blur()

    def on_blur(self) -> None:
        self.border_title = tr("Deep") if self.plan.deep else tr("Standard")

    def on_focus(self) -> None:
        self.border_title = f"▶ {tr('Deep') if self.plan.deep else tr('Standard')}"

    def on_click(self, _: events.Click) -> None:
        self.screen.dismiss(self.plan.deep)

    def _lines(self, width: int, _: int, ink: Ink) -> Lines:
        plan, forecast = self.plan, self.plan.forecast
        going = round(width * forecast.saved / (forecast.before or 1))
        figures = {
            tr("Frees"): f"~{forecast.saved:,} ({percent(forecast.saved, forecast.before)})",
            tr("Leaves"): f"~{forecast.after:,}",
            tr("To cache again"): f"~{forecast.cost.recache:,}",
            tr("Pays back after"): _payback(plan),
            tr("Can be undone"): _undoable(plan),
        }
        if (each := forecast.cost.dollars_saved) is not None:
            figures[tr("Saves a request")] = tr("~{amount} at list", amount=dollars(each))
        return [
            *([Segment(line, ink.muted)] for line in [*wrap(tr(_ABOUT[plan.deep]), width), ""][:2]),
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
        self._note = deep.refusal or sentences(*plans.losses(deep, host))
        self._other = "#standard" if deep_now else "#deep"

    def compose(self) -> ComposeResult:
        title = tr("Two ways to shake ~{tokens:,} tokens", tokens=self.plans[0].forecast.before)
        with dialog(title, tr("←→ choose · enter reviews it · esc closes")):
            with Horizontal(id="plans"):
                yield from map(PlanCard, self.plans)
            yield Static(
                literal(self._note or tr("Either way, all that leaves can be read back.")), classes="note"
            )

    def on_mount(self) -> None:
        self.query_one(self._other).focus()

    def action_pick(self) -> None:
        self.dismiss(isinstance(self.focused, PlanCard) and self.focused.plan.deep)
