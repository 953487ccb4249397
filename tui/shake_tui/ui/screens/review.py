"""The review screen: its layout and its keys."""

from collections.abc import Callable
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Footer

from shake_core import Progress, Refused, Session, ShakeError, tr, tr_later
from shake_tui.ui.choosing import toggle, toggle_paste, toggle_turn
from shake_tui.ui.keys import HELP, key
from shake_tui.ui.review import Review
from shake_tui.ui.screens.following import Following
from shake_tui.ui.widgets import preview
from shake_tui.ui.widgets.breakdown import Breakdown
from shake_tui.ui.widgets.cells import literal
from shake_tui.ui.widgets.next_step import NextStep
from shake_tui.ui.widgets.overview import Overview
from shake_tui.ui.widgets.rows import Rows
from shake_tui.ui.widgets.text_pane import TextPane
from shake_tui.ui.widgets.timeline import FILTERS, Timeline


class ReviewScreen(Following):
    GROUP = tr_later("Review")
    AUTO_FOCUS = "Timeline"
    BINDINGS = [
        key("a", "flow('apply')", tr_later("Apply the shake now"), tr_later("apply")),
        key(
            "s",
            "flow('schedule')",
            tr_later("Schedule it for the host's next safe moment"),
            tr_later("schedule"),
        ),
        key("c", "flow('cancel')", tr_later("Cancel the pending request"), tr_later("cancel")),
        key(
            "space",
            "choose('one')",
            tr_later("Keep or remove this candidate, or this turn's"),
            tr_later("keep"),
        ),
        key("A", "choose('all')", tr_later("Keep or remove all candidates")),
        key("t", "choose('tool')", tr_later("Keep or remove all results of this tool")),
        key("x", "choose('whole turn')", tr_later("Take this whole turn out, or keep it")),
        key("v", "choose('paste')", tr_later("Take out the image or the long paste in this turn's prompt")),
        key("d", "flow('compare')", tr_later("Compare the standard and the deep shake"), tr_later("deep")),
        key("w", "flow('tune')", tr_later("Try another window and thresholds")),
        key("u", "flow('undo')", tr_later("Undo this row's removal, or else the last shake")),
        key("U", "flow('undo_last')", tr_later("Undo the last shake")),
        key("r", "flow('browse')", tr_later("Browse the removed fragments"), tr_later("removed")),
        key("slash", "flow('find')", tr_later("Find text, removed text included"), tr_later("find")),
        key(
            "p",
            "flow('replay')",
            tr_later("Replay: what automatic shakes would have saved"),
            tr_later("replay"),
        ),
        key("n", "candidate(1)", tr_later("Jump to the next candidate")),
        key("N", "candidate(-1)", tr_later("Jump to the previous candidate")),
        key("left,h", "turn(False)", tr_later("Close this turn")),
        key("right,l", "turn(True)", tr_later("Open this turn")),
        key("z", "turns", tr_later("Close or open all turns")),
        key("o", "order", tr_later("Order by time or by size")),
        key("f", "filter", tr_later("Filter by state")),
        key("b", "flow('break_down')", tr_later("Show where the context went, by kind and tool")),
        key("i", "flow('install')", tr_later("Install shake into this session's host")),
        key("R", "flow('resume')", tr_later("Resume: run what is pending, and start the host")),
        HELP,
        key("escape", "back", tr_later("Clear the filter, or go back")),
        key("q", "app.quit", tr_later("Quit"), tr_later("quit")),
    ]
    LEGEND = (
        ("●", tr_later("will go; ◷ once scheduled")),
        ("○", tr_later("a candidate that is kept")),
        ("↩", tr_later("removed, and readable")),
        ("!", tr_later("a call that failed")),
        ("~", tr_later("an estimate of what the provider counts")),
    )

    def __init__(
        self, open_session: Callable[[Progress], Session], *, deep: bool, demo: bool, large: bool
    ) -> None:
        super().__init__(open_session, deep=deep, demo=demo, large=large)
        self.timeline, self.overview, self.next_step = Timeline(), Overview(), NextStep()
        self.preview, self.breakdown = TextPane(id="preview", delay=0.03), Breakdown()
        self._previewed: object = None
        self._request_keys: tuple[str, ...] = ("schedule",)

    def compose(self) -> ComposeResult:
        yield self.overview
        with Container(id="panes"):
            yield self.timeline
            with Vertical(id="side"):
                yield self.preview
                yield self.breakdown
        yield self.next_step
        yield self.curtain
        yield Footer(compact=True, show_command_palette=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return parameters not in (("schedule",), ("cancel",)) or parameters[0] in self._request_keys

    def draw(self, review: Review, *, fresh: bool) -> None:
        if fresh:
            if (old := self.timeline.review) and not self.conversing and _has_run(old, review):
                sizes = {"before": old.plan.forecast.before, "after": review.plan.forecast.before}
                self.tell(tr("The request has run: ~{before:,} → ~{after:,} tokens.", **sizes))
            self.timeline.show(review)
        else:
            self.timeline.review = review
            self.timeline.refresh()
        self.breakdown.show(review)
        self.draw_work()
        self._follow_cursor()
        if (keys := _request_keys(review)) != self._request_keys:
            self._request_keys = keys
            self.refresh_bindings()

    def draw_work(self) -> None:
        if self.doing:
            self.next_step.show_work(self.doing)
        elif self.review:
            self.next_step.show(self.review)

    @on(Rows.Moved)
    def _follow_cursor(self) -> None:
        if review := self.review:
            line, index = self.timeline.line, self.timeline.index
            self.overview.show(review, self.timeline.span)
            place = line if index is None else review.messages[index].key
            self.preview.border_title = literal(preview.title_of(review, line))
            self.preview.show(partial(preview.passages, review, line), rewind=place != self._previewed)
            self._previewed = place

    @on(Overview.Pointed)
    def _point(self, event: Overview.Pointed) -> None:
        if self.review and event.index < len(self.review.messages):
            self.timeline.go_to(event.index)

    @on(Rows.Opened)
    def _open(self) -> None:
        if self.timeline.is_closed(self.timeline.turn):
            self.timeline.set_open(True)
        else:
            self.action_flow("open")

    @on(Rows.Flagged)
    def _flag(self) -> None:
        if turn := self.timeline.heading:
            self.timeline.set_open(self.timeline.is_closed(turn))
        else:
            self.action_choose("one")

    def action_flow(self, name: str) -> None:
        from shake_tui.ui.screens.views import Views  # With all its screens, it would delay the first frame.

        if self.session and self.review:
            self.converse(getattr(Views(self, self.session, self.timeline), name))

    def action_choose(self, scope: str) -> None:
        if (review := self.review) and not self.conversing:
            scope = "turn" if scope == "one" and self.timeline.heading else scope
            decide = {"whole turn": toggle_turn, "paste": toggle_paste}.get(
                scope, partial(toggle, scope=scope)
            )
            try:
                self.choose(decide(review, self.timeline.index))
            except Refused as reason:
                self.tell(str(reason))
            except ShakeError as error:  # Weighing a turn or a paste may have to count.
                self.complain(error)

    def action_candidate(self, direction: int) -> None:
        if self.review and not self.timeline.next_candidate(direction):
            self.tell(tr("There is no candidate in this list."))

    def action_turn(self, wanted: bool) -> None:
        self.timeline.set_open(wanted)

    def action_turns(self) -> None:
        self.timeline.toggle_all()

    def action_order(self) -> None:
        self.timeline.rearrange(by_size=not self.timeline.by_size, filter=self.timeline.filter)

    def action_filter(self) -> None:
        names = [*FILTERS, ""]
        self.timeline.rearrange(
            by_size=self.timeline.by_size, filter=names[names.index(self.timeline.filter) + 1]
        )

    def action_back(self) -> None:
        if self.timeline.filter:
            self.timeline.rearrange(by_size=self.timeline.by_size, filter="")
        elif self.review and len(self.app.screen_stack) <= 2:
            self.tell(tr("q quits."))  # Esc is pressed once too often too easily.
        else:
            self.dismiss(None)


def _has_run(old: Review, new: Review) -> bool:
    """Whether a host has carried out the pending request between two readings."""
    return (
        bool(old.status.request and not new.status.request) and old.fragments.keys() != new.fragments.keys()
    )


def _request_keys(review: Review) -> tuple[str, ...]:
    """Cancel takes Schedule's place in the footer."""
    status = review.status
    if not (status.request or status.failure):
        return ("schedule",)
    return ("cancel",) if status.request and not status.left_by_plugin else ("schedule", "cancel")
