"""What the review screen's keys set off, where that takes a dialog, another screen or a write."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import shake_core as core
from shake_core import Outcome, Refused, Result, Session
from shake_core.model.text import plural
from shake_core.operations.resuming import launcher
from shake_core.store.config import save_settings
from shake_tui.format import messages as wording
from shake_tui.format import plans as phrases
from shake_tui.ui.review import Review
from shake_tui.ui.screens.compare import Compare
from shake_tui.ui.screens.dialogs import Confirm, Sheet
from shake_tui.ui.screens.fragments import FragmentsScreen
from shake_tui.ui.screens.review import ReviewScreen
from shake_tui.ui.screens.search import SearchScreen
from shake_tui.ui.screens.tune import Tune
from shake_tui.ui.screens.viewer import Document, Undo, ViewerScreen
from shake_tui.ui.widgets import preview
from shake_tui.ui.widgets.breakdown import Breakdown

_Result = TypeVar("_Result")


class Flows:
    def __init__(self, screen: ReviewScreen, session: Session) -> None:
        self._screen = screen
        self._session = session
        self._ask = screen.app.push_screen_wait

    @property
    def _review(self) -> Review:
        if self._screen.review is None:
            raise Refused("The session cannot be read at the moment.")
        return self._screen.review

    async def schedule(self) -> None:
        await self._screen.reload()
        review = self._review
        warning = phrases.no_way_back(review.plan, review.host)
        if warning and review.plan.saved and not (review.status.request or review.read_only):
            question = Confirm("Schedule the deep shake?", [phrases.cost(review.plan), warning], "Schedule")
            if not await self._ask(question):
                return
        outcome = await self._write("Scheduling…", partial(core.schedule, self._session, review.plan))
        if outcome.result is not Result.NOTHING and review.status.activity.running:
            await self._offer_install(
                "The shake is scheduled, but nothing will happen until shake is installed."
            )

    async def cancel(self) -> None:
        await self._write("Cancelling…", partial(core.cancel, self._session))

    async def apply(self) -> None:
        await self._screen.reload()
        review = self._review
        plan, status = review.plan, review.status
        if (plan.saved or status.request) and not (status.activity.running or review.read_only):
            if status.request and not review.frozen:
                paragraphs = [
                    f"This runs the pending undo of {plural(len(status.request.refs), 'fragment')}."
                ]
            else:
                but = ", all but the thinking" if plan.thinking else ""
                paragraphs = [
                    f"{plural(len(plan.selected), 'candidate')}: {phrases.totals(plan)}.",
                    phrases.cost(plan),
                    phrases.thinking(plan) if plan.thinking else "",
                    phrases.no_way_back(plan, review.host)
                    or f"The originals stay in the log, and U puts them back{but}.",
                ]
            if not await self._ask(Confirm("Apply now?", paragraphs, "Apply")):
                self._screen.tell("Not applied; nothing changed.")
                return
        outcome = await self._write("Applying…", partial(core.apply, self._session, plan))
        if outcome.result is Result.APPLIED:
            await self._offer_install(
                f"Freed ~{outcome.saved_tokens:,} tokens, but the model cannot read them back yet."
            )

    async def undo(self, what: Undo | None = None) -> None:
        if what is None:
            index = self._screen.timeline.index
            what = Undo(() if index is None else self._review.messages[index].refs)
        plan = await self._screen.background.run(
            partial(core.plan_undo, self._session, what.refs, operation=what.operation)
        )
        if not plan.fragments:
            self._screen.tell("Nothing to undo.")
            return
        count, size = plural(len(plan.fragments), "fragment"), sum(each.length for each in plan.fragments)
        subject = plan.fragments[0].label if len(plan.fragments) == 1 else count
        title = (
            "Put it back?" if what.refs else "Undo this shake?" if what.operation else "Undo the last shake?"
        )
        if await self._ask(
            Confirm(title, [f"This puts back {subject}: {size:,} characters.", *plan.caveats], "Undo")
        ):
            await self._write(
                "Undoing…", partial(core.undo, self._session, [each.ref for each in plan.fragments])
            )

    async def undo_last(self) -> None:
        await self.undo(Undo())

    async def install(self) -> None:
        if self._review.status.installed:
            self._screen.tell(f"shake is already installed in {self._review.host}.")
        await self._offer_install("")

    async def resume(self) -> None:
        if self._screen.demo:
            self._screen.tell(
                "The demo has no agent to start. On a real session, R runs what is pending and starts it."
            )
            return
        await self._screen.background.run(partial(launcher, self._session))
        review = self._review
        first = (
            "The pending request runs first."
            if review.status.request
            else "Nothing is pending, so nothing is removed; s schedules."
        )
        if await self._ask(Confirm(f"Leave shake and start {review.host}?", [first], "Resume")):
            self._screen.dismiss(self._session.path)

    async def compare(self) -> None:
        screen = self._screen
        if self._review.frozen:
            raise Refused("A shake is pending; c cancels it, and then you can choose between the two.")
        plan = partial(self._session.plan, settings=screen.settings, progress=screen.background.progress)
        standard, deep = await self._work("Planning both…", lambda: (plan(), plan(deep=True)))
        if (choice := await self._ask(Compare(standard, deep, self._review.host, screen.deep))) is not None:
            screen.replan(deep=choice)

    async def tune(self) -> None:
        screen, before = self._screen, self._screen.settings
        if self._review.frozen:
            raise Refused("The pending shake keeps its settings; c cancels it, and then you can try others.")
        save = await self._ask(Tune(before, lambda settings: screen.replan(settings=settings)))
        if save is None:
            screen.replan(settings=before)
        elif save:
            config = self._session.home.config_file
            await screen.background.run(partial(save_settings, config, Tune.values(screen.settings)))
            screen.tell(f"Saved to {config}.")

    async def break_down(self) -> None:
        await self._ask(Sheet("Where the context went", Breakdown(self._review)))

    async def browse(self, refs: Sequence[str] = ()) -> None:
        fragments = self._review.fragments
        shown = [fragments[ref] for ref in refs if ref in fragments] or list(fragments.values())
        if wish := await self._ask(FragmentsScreen(self._session, shown)):
            await self.undo(wish)

    async def open(self) -> None:
        review, index = self._review, self._screen.timeline.index
        if index is None:
            return
        if len(refs := review.messages[index].refs) > 1:
            await self.browse(refs)
        else:
            await self._view(review, index, refs[0] if refs else "")

    async def find(self) -> None:
        review = self._review
        if found := await self._ask(SearchScreen(self._session, review)):
            query, hit = found
            if (now := self._review.index_of.get(hit.key)) is not None:
                self._screen.timeline.go_to(now)
            await self._view(review, review.index_of.get(hit.key, 0), hit.ref, query)

    async def _view(self, review: Review, index: int, ref: str, query: str = "") -> None:
        if ref:
            document = Document.of_fragment(self._session, review.fragments[ref])
        else:
            text = await self._screen.background.run(partial(wording.body, review.messages[index]))
            title, language = preview.title_of(review, index), preview.language_at(review, index)
            document = Document.of_text(title, text, language, self._screen.settings)
        if wish := await self._ask(ViewerScreen(document, query)):
            await self.undo(wish)

    async def _offer_install(self, reason: str) -> None:
        review, session = self._review, self._session
        if review.status.installed:
            return
        self._screen.app.clear_notifications()
        what = (
            f"Installing gives {review.host} the shake_read tool and lets it run scheduled shakes. It edits "
            f"{review.host}'s own settings; `shake uninstall {session.host.name}` takes it out again."
        )
        if await self._ask(
            Confirm(f"Install shake into {review.host}?", [reason, what], "Install", "Not now")
        ):
            self._screen.tell(await self._work("Installing…", session.setup.install))

    async def _write(self, doing: str, operation: Callable[[], Outcome]) -> Outcome:
        outcome = await self._work(doing, operation)
        self._screen.tell(outcome.message)
        return outcome

    async def _work(self, doing: str, job: Callable[[], _Result]) -> _Result:
        screen = self._screen
        screen.doing = doing
        screen.app.release_keys()
        screen.next_step.show_work(doing)
        try:
            return await screen.background.run(job)
        finally:
            screen.doing = ""
            if screen.is_attached:
                await screen.reload()
                if screen.review:
                    screen.next_step.show(screen.review)
