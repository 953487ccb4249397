"""The top of the review screen: the totals, the map of the whole context, and where it went."""

from bisect import bisect_right
from itertools import groupby

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.message import Message

from shake_core import Activity
from shake_core.rules.tools import short_name
from shake_tui.format.numbers import percent, short
from shake_tui.ui.review import Review, State
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.canvas import Canvas, Lines
from shake_tui.ui.widgets.cells import fit

_ACTIVITY = {
    Activity.STOPPED: ("stopped", "muted"),
    Activity.IDLE: ("running, idle", "removed"),
    Activity.BUSY: ("running, busy", "go"),
    Activity.UNKNOWN: ("idle or stopped", "muted"),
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
        self.index: int | None = None

    def show(self, review: Review, index: int | None) -> None:
        self.review, self.index = review, index
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if self.review and self.review.messages and (at := event.get_content_offset(self)) and at.y in (1, 2):
            self.post_message(self.Pointed(_index_at(self.review, at.x, self.size.width)))

    def _lines(self, width: int, _: int, ink: Ink) -> Lines:
        if (review := self.review) is None:
            return []
        return [
            _headline(review, width, ink),
            _map(review, width, ink),
            _pointer(review, self.index, width, ink),
            _spread(
                _legend(review, "  " if width < 90 else "   ", ink), _reported(review, width, ink), width
            ),
            _shares(review, width, ink),
        ]


def _spread(start: list[Segment], end: list[Segment], width: int) -> list[Segment]:
    gap = width - Segment.get_line_length([*start, *end])
    return [*start, Segment(" " * gap), *end] if gap > 0 else start


def _headline(review: Review, width: int, ink: Ink) -> list[Segment]:
    plan = review.plan
    totals = [Segment(f"~{plan.total:,}", ink.strong)]
    if plan.saved:
        totals += Segment(" → ", ink.muted), Segment(f"~{plan.total - plan.saved:,}", ink.strong)
    totals.append(Segment(" tokens", ink.muted))
    if plan.saved:
        totals.append(Segment(f" −{percent(plan.saved, plan.total)}", ink.strong + ink.go))
    activity, tone = _ACTIVITY[review.status.activity]
    standing = [Segment(f" · {review.host} · ", ink.muted), Segment(activity, ink[tone])]
    room = width - Segment.get_line_length([*totals, *standing]) - 2
    return _spread([Segment(fit(review.title, room), ink.strong), *standing], totals, width)


def _index_at(review: Review, cell: int, width: int) -> int:
    position = (cell + 0.5) * review.spans[-1] / width
    return min(bisect_right(review.spans, position) - 1, len(review.messages) - 1)


def _map(review: Review, width: int, ink: Ink) -> list[Segment]:
    indexes = (_index_at(review, cell, width) for cell in range(width if review.messages else 0))
    states = (
        State.REMOVED if review.was[at] > review.plan.tokens[at] else review.state(at) for at in indexes
    )
    return [Segment(state.shade * len(list(run)), ink[state.ink]) for state, run in groupby(states)]


def _pointer(review: Review, index: int | None, width: int, ink: Ink) -> list[Segment]:
    if index is None or not review.spans[-1]:
        return []
    start, end = (
        min(width - 1, round(at * width / review.spans[-1])) for at in review.spans[index : index + 2]
    )
    return [Segment(" " * start), Segment("▲".center(max(1, end - start), "▔"), ink.plain)]


def _legend(review: Review, gap: str, ink: Ink) -> list[Segment]:
    plan = review.plan
    amounts = {
        State.KEPT: max(0, plan.total - plan.protected - plan.saved),
        State.GO: plan.saved,
        State.REMOVED: review.spans[-1] - plan.total,
        State.PROTECTED: plan.protected,
    }
    return [
        segment
        for state, tokens in amounts.items()
        for segment in (
            Segment(gap * (state is not State.KEPT) + state.shade, ink[state.ink]),
            Segment(f" {state.title} ", ink.muted),
            Segment(short(tokens), ink.plain),
        )
    ]


def _reported(review: Review, width: int, ink: Ink) -> list[Segment]:
    usage = review.plan.context.usage
    return (
        [
            Segment("provider " if width < 100 else "provider's last count ", ink.muted),
            Segment(short(usage), ink.plain),
        ]
        if usage
        else []
    )


def _shares(review: Review, width: int, ink: Ink) -> list[Segment]:
    """The largest users of the context, with tools named one by one."""
    others = {
        kind: tokens
        for kind, tokens in review.by_kind.items()
        if kind not in ("tool results", "tool calls", "images")
    }
    segments = [Segment("Went to ", ink.muted)]
    room = width - 8
    for name, tokens in sorted([*review.by_tool.items(), *others.items()], key=lambda share: -share[1])[:10]:
        label, share = f" {fit(short_name(name), 16)} ", percent(tokens, review.plan.total)
        if (room := room - cell_len(label + share) - 1) < 0 or share == "0%":
            break
        segments += Segment(label, ink.plain), Segment(f"{share} ", ink.muted)
    return segments
