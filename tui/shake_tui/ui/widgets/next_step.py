"""The two lines under the timeline: what is pending, or what a shake would cost and which key does it."""

import textwrap

from rich.segment import Segment

from shake_core import Activity
from shake_core.model.request import Action, Request
from shake_core.model.text import plural
from shake_tui.format import plans as phrases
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
        self.words = _words(review)
        self.refresh()

    def show_work(self, doing: str) -> None:
        self.words = ("WORKING", doing, "protected")
        self.refresh()

    def _lines(self, width: int, height: int, ink: Ink) -> Lines:
        badge, text, tone = self.words
        if not badge or width < 20:
            return []
        lead = len(badge) + 3
        first, *rest = textwrap.wrap(
            text, width, initial_indent=" " * lead, max_lines=max(1, height), placeholder=" …"
        )
        opening = [
            Segment(f" {badge} ", ink.match + ink[tone]),
            Segment(fit(first[lead - 1 :], width), ink.plain),
        ]
        return [opening, *([Segment(fit(line, width), ink.plain)] for line in rest)]


def _words(review: Review) -> tuple[str, str, str]:
    plan, status = review.plan, review.status
    notice = "".join(f"{notice} " for notice in review.notices)
    if status.request:
        return "PENDING", notice + _pending(review, status.request), "go"
    if status.failure:
        return "FAILED", f"c clears this, s schedules again. {status.failure}", "error"
    if reason := review.read_only or plan.refusal:
        return "READ ONLY", reason, "protected"
    if review.fragments and not plan.selected:
        return (
            "SHAKEN",
            f"{notice}Nothing more is selected. r reads what left, U undoes, R resumes.",
            "removed",
        )
    if not plan.saved:
        hint = "Space or A selects candidates" if plan.candidates else "w tries other thresholds"
        return "NO CLEANUP NEEDED", f"{notice}{hint}; d compares the two kinds of shake.", "removed"
    key = "s schedules" if status.activity is not Activity.STOPPED else "a applies"
    return key + " deep" * plan.deep, notice + phrases.cost(plan), "go"


def _pending(review: Review, request: Request) -> str:
    status = review.status
    if request.action is Action.UNDO:
        what = f"An undo of {plural(len(request.refs), 'fragment')}."
    else:
        what = f"A {'deep ' * review.plan.deep}shake of ~{review.plan.saved:,} tokens."
    keys = [
        "c cancels it",
        *["a applies it now"] * (not status.activity.running),
        *["i installs"] * (not status.installed),
    ]
    if status.left_by_plugin:
        return f"{what} dsh-shake left it in the log: s hands it to the bridge, {', '.join(keys)}."
    return f"{what} {status.timing} {', '.join(keys)}."
