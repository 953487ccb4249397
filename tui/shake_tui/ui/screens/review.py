"""The review screen: one session, followed live."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Footer, Static

from shake_core import Refused, Session, Settings, status
from shake_core.model.callbacks import Progress
from shake_core.model.errors import explain
from shake_tui.ui.background import Abandoned, Background
from shake_tui.ui.choosing import toggle
from shake_tui.ui.review import Review, load_review
from shake_tui.ui.screens.base import HELP, Page, key
from shake_tui.ui.widgets import preview
from shake_tui.ui.widgets.breakdown import Breakdown
from shake_tui.ui.widgets.cells import bar, literal
from shake_tui.ui.widgets.next_step import NextStep
from shake_tui.ui.widgets.overview import Overview
from shake_tui.ui.widgets.rows import Rows
from shake_tui.ui.widgets.text_pane import TextPane
from shake_tui.ui.widgets.timeline import FILTERS, Timeline

POLL_SECONDS = 0.7


class ReviewScreen(Page[Path | None]):
    """Its result is the log to resume, if the user asked for that."""

    GROUP = "Review"
    AUTO_FOCUS = "Timeline"
    BINDINGS = [
        key("s", "flow('schedule')", "Schedule the shake for the host's next safe moment", "schedule"),
        key("c", "flow('cancel')", "Cancel the pending request", "cancel"),
        key("a", "flow('apply')", "Apply now, to a stopped session", "apply"),
        key("space", "choose('one')", "Keep or remove this candidate", "keep"),
        key("A", "choose('all')", "Keep or remove all candidates"),
        key("t", "choose('tool')", "Keep or remove all results of this tool"),
        key("d", "flow('compare')", "Compare the standard and the deep shake", "deep"),
        key("w", "flow('tune')", "Try another window and thresholds"),
        key("u", "flow('undo')", "Undo this row's removal, or else the last shake"),
        key("U", "flow('undo_last')", "Undo the last shake"),
        key("r", "flow('browse')", "Browse the removed fragments", "removed"),
        key("slash", "flow('find')", "Find text, removed text included", "find"),
        key("n", "candidate(1)", "Jump to the next candidate"),
        key("N", "candidate(-1)", "Jump to the previous candidate"),
        key("o", "order", "Order by time or by size", "order"),
        key("f", "filter", "Filter by state"),
        key("b", "flow('break_down')", "Show where the context went, by kind and tool"),
        key("i", "flow('install')", "Install shake into this session's host"),
        key("R", "flow('resume')", "Resume: run what is pending, and start the host"),
        HELP,
        key("escape", "back", "Clear the filter, or go back"),
        key("q", "app.quit", "Quit", "quit"),
    ]
    LEGEND = (
        ("●", "will go; ◷ once scheduled"),
        ("○", "a candidate that is kept"),
        ("↩", "removed, and readable"),
        ("!", "an error result; always kept"),
        ("~", "an o200k_base estimate; “provider” is the last size on record"),
    )

    def __init__(
        self,
        open_session: Callable[[Progress], Session],
        *,
        deep: bool,
        demo: bool,
        large: bool,
        counted: bool,
    ) -> None:
        """A log that is not `large` and has been `counted` opens sooner than a progress bar is drawn."""
        super().__init__()
        self._open_session, self._large, self._counted = open_session, large, counted
        self.settings, self.deep, self.demo = Settings(), deep, demo
        self.background = Background()
        self.session: Session | None = None
        self.review: Review | None = None
        self.doing = ""
        """The operation under way, if any."""
        self._choices: dict[str, bool] | None = None
        self._wishes = 0
        """Counts the user's changes, so that a reading made before one of them is not shown."""
        self._shown = -1
        self._reading = asyncio.Lock()
        self._previewed: tuple[object, ...] = ()
        self.timeline, self.overview, self.next_step = Timeline(), Overview(), NextStep()
        self.preview, self.breakdown = TextPane(id="preview", delay=0.03), Breakdown()
        self.curtain = Static(self._progress_text(), id="curtain")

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

    async def on_mount(self) -> None:
        self._ticker = self.set_interval(0.1, self._show_progress)
        self.keep_polling(POLL_SECONDS, self._poll)
        if self._large:  # Reading while the first frames are drawn would make the first key wait for both.
            self.set_timer(0.05, partial(self.start, self.reload))
            return
        opening = asyncio.create_task(self.reload())
        self.start(lambda: opening)
        if self._counted:
            await asyncio.wait([opening], timeout=0.15)

    def on_unmount(self) -> None:
        self.background.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return parameters not in (("schedule",), ("cancel",)) or parameters[0] in self._request_keys()

    def _request_keys(self) -> tuple[str, ...]:
        """Cancel takes Schedule's place in the footer."""
        if not self.review or not ((standing := self.review.status).request or standing.failure):
            return ("schedule",)
        return ("cancel",) if standing.request and not standing.left_by_plugin else ("schedule", "cancel")

    def _poll(self) -> None:
        if self.session and not self._reading.locked() and not self.doing:
            self.start(self.reload, "poll")

    def _show_progress(self) -> None:
        self.curtain.update(self._progress_text(), layout=False)

    def _progress_text(self) -> str:
        stage = "Counting tokens" if self.session else "Reading the log"
        share = self.background.share
        return f"{stage}\n\n{bar(share, 36):─<36}\n{share:.0%}\n\nesc or q leaves"

    async def reload(self) -> None:
        """Bring the screen up to date with the log, the request and the user's wishes."""
        async with self._reading:
            try:
                while True:
                    wishes = self._wishes
                    choices = None if self._choices is None else dict(self._choices)
                    shown = self.review if wishes == self._shown else None
                    review = await self.background.run(partial(self._read, shown, choices))
                    if wishes == self._wishes:
                        break
            except Abandoned:
                return
            except Exception as error:
                self.review = None
                self._draw_curtain(f"{explain(error)}\n\nesc goes back, q quits")
                return
            self._shown = wishes
            if review is not self.review:
                self._draw_curtain("")
                self.timeline.show(review)
                keys = self._request_keys()
                self._show(review)
                if keys != self._request_keys():
                    self.refresh_bindings()

    def _read(self, shown: Review | None, choices: Mapping[str, bool] | None) -> Review:
        progress = self.background.progress
        session = self.session = self.session or self._open_session(progress)
        if self._choices is None:
            choices = self._choices = session.choices()
            self.settings = session.settings
        session.refresh(progress)
        if shown and shown.plan.context is session.context:
            standing = status(session)
            if standing.request == shown.status.request:
                return shown if standing == shown.status else replace(shown, status=standing)
        return load_review(session, self.settings, self.deep, dict(choices or {}), progress)

    def _draw_curtain(self, text: str) -> None:
        self._ticker.stop()
        if text or self.curtain.display:
            self.curtain.update(literal(text))
            self.curtain.display = bool(text)

    def _show(self, review: Review) -> None:
        self.review = self.timeline.review = review
        self.timeline.refresh()
        self.breakdown.show(review)
        if not self.doing:
            self.next_step.show(review)
        self._follow_cursor()

    def replan(self, *, settings: Settings | None = None, deep: bool | None = None) -> None:
        self.settings, self.deep = settings or self.settings, self.deep if deep is None else deep
        self._wishes += 1
        self.start(self.reload)

    @on(Rows.Moved)
    def _follow_cursor(self) -> None:
        if review := self.review:
            line, index = self.timeline.line, self.timeline.index
            self.overview.show(review, index)
            place = (line if index is None else review.messages[index].key,)
            self.preview.border_title = literal(preview.title_of(review, line))
            self.preview.show(partial(preview.passages, review, line), rewind=place != self._previewed)
            self._previewed = place

    @on(Overview.Pointed)
    def _point(self, event: Overview.Pointed) -> None:
        self.timeline.go_to(event.index)

    @on(Rows.Opened)
    def _open(self) -> None:
        self.action_flow("open")

    def action_flow(self, name: str) -> None:
        from shake_tui.ui.screens.flows import Flows

        if self.session and self.review:
            self.converse(getattr(Flows(self, self.session), name))

    @on(Rows.Flagged)
    def _flag(self) -> None:
        self.action_choose("one")

    def action_choose(self, scope: str) -> None:
        if (review := self.review) and not self.conversing:
            try:
                self._choose(review, toggle(review, self.timeline.index, scope))
            except Refused as reason:
                self.tell(str(reason))

    def _choose(self, review: Review, choices: Mapping[str, bool]) -> None:
        assert self.session and self._choices is not None
        self._choices.update(choices)
        saving = self.background.run(partial(self.session.remember, choices))
        self.start(lambda: saving)
        if review.plan.deep:
            self.replan()
        else:
            self._shown += self._shown == self._wishes
            self._wishes += 1
            self._show(review.choose(choices))

    def action_candidate(self, direction: int) -> None:
        if self.review and not self.timeline.next_candidate(direction):
            self.tell("There is no candidate in this list.")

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
            self.tell("q quits.")  # Esc is pressed once too often too easily.
        else:
            self.dismiss(None)
