"""The top of the review screen: the totals, the map of the whole context, and where it went."""

from bisect import bisect_right
from itertools import groupby

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.message import Message

from shake_core import Activity, short, short_name, tr, tr_later
from shake_tui.format import plans
from shake_tui.format.numbers import percent
from shake_tui.ui.review import CALLS, IMAGES, RESULTS, Review, State
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.canvas import Canvas, Lines
from shake_tui.ui.widgets.cells import fit

_ACTIVITY = {
    Activity.STOPPED: (tr_later("stopped"), "muted"),
    Activity.IDLE: (tr_later("running, idle"), "removed"),
    Activity.BUSY: (tr_later("running, busy"), "go"),
    Activity.UNKNOWN: (tr_later("idle or stopped"), "muted"),
}


class Overview(Canvas):
    class Pointed(Message):
        """The map was clicked."""

        def __init__(self, index: int) -> None:
            super().__init__()
            self.index = index

    def __init__(self) -> None:
        super().__init__(self._lines)
        self.review: Review | None = None
        self.span = range(0)
        """The messages that the cursor is on."""

    def show(self, review: Review, span: range) -> None:
        self.review, self.span = review, span
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if self.review and self.review.messages and (at := event.get_content_offset(self)) and at.y in (1, 2):
            self.post_message(self.Pointed(max(0, _index_at(self.review, at.x, self.size.width))))

    def _lines(self, width: int, _: int, ink: Ink) -> Lines:
        if (review := self.review) is None:
            return []
        window = [Segment(plans.window_share(review.plan), ink.muted)]
        return [
            _headline(review, width, ink),
            _map(review, width, ink),
            _pointer(review, self.span, width, ink),
            _legend(review, "  " if width < 90 else "   ", ink),
            _spread(_shares(review, width - window[0].cell_length - 1, ink), window, width),
        ]


def _spread(start: list[Segment], end: list[Segment], width: int) -> list[Segment]:
    gap = width - Segment.get_line_length([*start, *end])
    return [*start, Segment(" " * gap), *end] if gap > 0 else start


def _headline(review: Review, width: int, ink: Ink) -> list[Segment]:
    plan, forecast = review.plan, review.plan.forecast
    totals = [Segment(f"~{forecast.before:,}", ink.strong)]
    if plan.saved:
        totals += Segment(" → ", ink.muted), Segment(f"~{forecast.after:,}", ink.strong)
    totals.append(Segment(" " + (tr("tokens (rough)") if forecast.rough else tr("tokens")), ink.muted))
    if plan.saved:
        totals.append(Segment(f" −{percent(forecast.saved, forecast.before)}", ink.strong + ink.go))
    activity, tone = _ACTIVITY[review.status.activity]
    standing = [Segment(f" · {review.host} · ", ink.muted), Segment(tr(activity), ink[tone])]
    room = width - Segment.get_line_length([*totals, *standing]) - 2
    return _spread([Segment(fit(review.title, room), ink.strong), *standing], totals, width)


def _index_at(review: Review, cell: int, width: int) -> int:
    """The message at a cell of the map, or -1 for the fixed part."""
    position = (cell + 0.5) * review.spans[-1] / width
    return min(bisect_right(review.spans, position) - 1, len(review.messages) - 1)


def _map(review: Review, width: int, ink: Ink) -> list[Segment]:
    indexes = (_index_at(review, cell, width) for cell in range(width if review.messages else 0))
    states = (_shade(review, index) for index in indexes)
    return [Segment(state.shade * len(list(run)), ink[state.ink]) for state, run in groupby(states)]


def _shade(review: Review, index: int) -> State:
    if index < 0:
        return State.FIXED
    mostly_gone = 2 * review.was[index] > review.spans[index + 1] - review.spans[index]
    return State.REMOVED if mostly_gone else review.state(index)


def _pointer(review: Review, span: range, width: int, ink: Ink) -> list[Segment]:
    if not span or not review.spans[-1]:
        return []
    start, end = (
        min(width - 1, round(review.spans[at] * width / review.spans[-1])) for at in (span.start, span.stop)
    )
    return [Segment(" " * start), Segment("▲".center(max(1, end - start), "▔"), ink.plain)]


def _legend(review: Review, gap: str, ink: Ink) -> list[Segment]:
    forecast = review.plan.forecast
    # Thinking may leave from inside the window, which is then smaller than it was.
    protected = min(review.metered(review.plan.protected), forecast.after - forecast.overhead)
    amounts = {
        State.FIXED: forecast.overhead,
        State.KEPT: forecast.after - forecast.overhead - protected,
        State.GO: forecast.saved,
        State.REMOVED: review.spans[-1] - forecast.before,
        State.PROTECTED: protected,
    }
    return [
        segment
        for state, tokens in amounts.items()
        for segment in (
            Segment(gap * (state is not State.FIXED) + state.shade, ink[state.ink]),
            Segment(f" {tr(state.title)} ", ink.muted),
            Segment(short(tokens), ink.plain),
        )
    ]


def _shares(review: Review, width: int, ink: Ink) -> list[Segment]:
    """The largest users of the context, with tools named one by one."""
    others = {
        tr(kind): tokens
        for kind, tokens in review.by_kind.items()
        if kind not in (RESULTS, CALLS, IMAGES, State.FIXED.title)
    }
    segments = [Segment(tr("Went to") + " ", ink.muted)]
    room = width - segments[0].cell_length
    for name, tokens in sorted([*review.by_tool.items(), *others.items()], key=lambda share: -share[1])[:10]:
        label, share = f" {fit(short_name(name), 16)} ", percent(tokens, review.plan.forecast.before)
        if (room := room - cell_len(label + share) - 1) < 0 or share == "0%":
            break
        segments += Segment(label, ink.plain), Segment(f"{share} ", ink.muted)
    return segments
