"""A screen that follows one session: it reads the log away from the screen's thread, again and again."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from textual.widgets import Static

from shake_core import Progress, Session, Settings, explain, is_optional, tr
from shake_tui.ui.background import Abandoned, Background
from shake_tui.ui.review import Review, Standing, load_review
from shake_tui.ui.screens.base import Page
from shake_tui.ui.widgets.cells import literal, progress_text

_Result = TypeVar("_Result")
POLL_SECONDS = 0.7


class Following(Page[Path | None]):
    """Its result is the log to resume, if the user asked for that."""

    def __init__(
        self, open_session: Callable[[Progress], Session], *, deep: bool, demo: bool, large: bool
    ) -> None:
        """A log that is not `large` is likely to open sooner than a progress bar is drawn."""
        super().__init__()
        self._open_session, self._large = open_session, large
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
        """How many of those `review` takes in."""
        self._reading = asyncio.Lock()
        self.curtain = Static(self._progress_text(), id="curtain")

    def draw(self, review: Review, *, fresh: bool) -> None:
        """Show a review. It is `fresh` unless only choices have changed."""
        raise NotImplementedError

    def draw_work(self) -> None:
        """Show what `doing` says, or that it has ended."""
        raise NotImplementedError

    async def on_mount(self) -> None:
        self._ticker = self.set_interval(0.1, self._show_progress)
        self.keep_polling(POLL_SECONDS, self._poll)
        if self._large:  # Reading while the first frames are drawn would make the first key wait for both.
            self.set_timer(0.05, partial(self.start, self.reload))
            return
        opening = asyncio.create_task(self.reload())
        self.start(lambda: opening)
        await asyncio.wait([opening], timeout=0.2)

    def on_unmount(self) -> None:
        self.background.close()

    async def reload(self) -> None:
        """Bring the screen up to date with the log, the request and the user's wishes."""
        async with self._reading:
            try:
                review = await self._read_until_current()
            except Abandoned:
                return
            except Exception as error:
                self.review = None
                self._draw_curtain(f"{explain(error)}\n\n{tr('esc goes back, q quits')}")
                return
            if review is not self.review:
                self._draw_curtain("")
                self.review = review
                self.draw(review, fresh=True)

    def replan(self, *, settings: Settings | None = None, deep: bool | None = None) -> None:
        self.settings, self.deep = settings or self.settings, self.deep if deep is None else deep
        self._wishes += 1
        self.start(self.reload)

    def choose(self, choices: Mapping[str, bool]) -> None:
        """Keep or remove messages, here and in every later plan. The choice of a turn or a paste is for the
        next shake from this screen alone, so that no other can take the user's own words.
        """
        assert self.session and self.review and self._choices is not None
        self._choices.update(choices)
        if lasting := _lasting(choices):
            saving = self.background.run(partial(self.session.remember, lasting))
            self.start(lambda: saving)
        if self.review.plan.deep or any(map(is_optional, self._choices)):
            self.replan()
        else:
            self._shown += self._shown == self._wishes
            self._wishes += 1
            self.review = self.review.choose(choices)
            self.draw(self.review, fresh=False)

    def forget_turns_and_pastes(self) -> None:
        self._choices = self._choices and _lasting(self._choices)

    async def work(self, doing: str, job: Callable[[], _Result]) -> _Result:
        """Run a job on the session, say so meanwhile, and show what it has changed."""
        self.doing = doing
        self.app.release_keys()
        self.draw_work()
        try:
            return await self.background.run(job)
        finally:
            self.doing = ""
            if self.is_attached:
                await self.reload()
                self.draw_work()

    async def _read_until_current(self) -> Review:
        while True:
            wishes = self._wishes
            choices = None if self._choices is None else dict(self._choices)
            shown = self.review if wishes == self._shown else None
            review = await self.background.run(partial(self._read, shown, choices))
            if wishes == self._wishes:
                self._shown = wishes
                return review

    def _read(self, shown: Review | None, choices: Mapping[str, bool] | None) -> Review:
        progress = self.background.progress
        session = self.session = self.session or self._open_session(progress)
        if self._choices is None:
            choices = self._choices = session.choices()
            self.settings = session.settings
        session.refresh(progress)
        if shown and shown.plan.context is session.context:
            standing = Standing.of(session)
            if standing.status.request == shown.status.request:
                return shown if standing == shown.standing else replace(shown, standing=standing)
        return load_review(session, self.settings, self.deep, dict(choices or {}), progress)

    def _poll(self) -> None:
        # Also before the session has opened, since a log that could not be read may come back.
        if not self._reading.locked() and not self.doing:
            self.start(self.reload, "poll")

    def _show_progress(self) -> None:
        self.curtain.update(self._progress_text(), layout=False)

    def _progress_text(self) -> str:
        stage = tr("Counting tokens") if self.session else tr("Reading the log")
        return progress_text(stage, self.background.share)

    def _draw_curtain(self, text: str) -> None:
        self._ticker.stop()
        if text or self.curtain.display:
            self.curtain.update(literal(text))
            self.curtain.display = bool(text)


def _lasting(choices: Mapping[str, bool]) -> dict[str, bool]:
    return {key: remove for key, remove in choices.items() if not is_optional(key)}
