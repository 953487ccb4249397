"""The two lines under the timeline: what is pending, or what a shake would cost and which key does it."""

from rich.cells import cell_len
from rich.segment import Segment

from shake_core import Activity, Request, tr
from shake_tui.format import plans
from shake_tui.format.columns import sentences, wrap
from shake_tui.ui.review import Review
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.canvas import Canvas, Lines
from shake_tui.ui.widgets.cells import fit


class NextStep(Canvas):
    def __init__(self) -> None:
        super().__init__(self._lines)
        self.words = ("", "", "plain")
        """A badge, the text and the badge's ink."""

    def show(self, review: Review) -> None:
        badge, text, tone = _words(review)
        self.words = badge, sentences(*review.standing.notices, text), tone
        self.refresh()

    def show_work(self, doing: str) -> None:
        self.words = (tr("WORKING"), doing, "protected")
        self.refresh()

    def _lines(self, width: int, height: int, ink: Ink) -> Lines:
        badge, text, tone = self.words
        if not badge or width < 20:
            return []
        lead = cell_len(badge) + 3
        first, *rest = wrap(text, width, lead)
        return [
            [
                Segment(f" {badge} ", ink.match + ink[tone]),
                Segment(f" {fit(first, width - lead)}", ink.plain),
            ],
            [Segment(fit(sentences(*rest), width), ink.plain)],
        ]


def _words(review: Review) -> tuple[str, str, str]:
    plan, status = review.plan, review.status
    if status.request:
        return tr("PENDING"), _pending(review, status.request), "go"
    if status.failure:
        return tr("FAILED"), sentences(tr("c clears this, s schedules again."), status.failure), "error"
    if reason := review.read_only or plan.refusal:
        return tr("READ ONLY"), reason, "protected"
    if plan.saved:
        if status.activity in (Activity.STOPPED, Activity.IDLE):
            badge = tr("a applies deep") if plan.deep else tr("a applies")
        else:
            badge = tr("s schedules deep") if plan.deep else tr("s schedules")
        return badge, plans.price(plan), "go"
    deeper = ""
    if review.deep_saving:
        deeper = tr("A deep shake would free ~{tokens:,} tokens; d shows it.", tokens=review.deep_saving)
    if review.fragments and not plan.selected:
        undo = tr("U undoes the last shake.") if review.can_undo_last else ""
        return tr("SHAKEN"), sentences(tr("r reads what left."), undo, deeper), "removed"
    hint = tr("Space or A selects candidates.") if plan.candidates else tr("w tries other thresholds.")
    if deeper:
        return tr("TRY DEEP"), sentences(deeper, hint if plan.candidates else ""), "go"
    return tr("NO CLEANUP NEEDED"), hint, "removed"


def _pending(review: Review, request: Request) -> str:
    status = review.status
    when = (
        tr("dsh-shake left it in the log; s hands it to shake.") if status.left_by_plugin else status.timing
    )
    return sentences(
        plans.pending(request, review.plan.forecast.saved),
        when,
        tr("c cancels it.") if status.activity.running else tr("c cancels it, a applies it now."),
        "" if status.installed else tr("i installs."),
    )
