"""What the review screen's keys set off where that changes something: a request, the log or a host."""

from collections.abc import Callable
from functools import partial

import shake_core as core
from shake_core import Outcome, Refused, Result, Session, tr, tr_count
from shake_tui.format import plans
from shake_tui.ui.review import Review
from shake_tui.ui.screens.dialogs import Confirm
from shake_tui.ui.screens.following import Following
from shake_tui.ui.screens.viewer import Undo
from shake_tui.ui.widgets.timeline import Timeline


class Flows:
    def __init__(self, screen: Following, session: Session, timeline: Timeline) -> None:
        self._screen, self._session, self._timeline = screen, session, timeline
        self._ask = screen.app.push_screen_wait

    @property
    def _review(self) -> Review:
        if self._screen.review is None:
            raise Refused(tr("The session cannot be read at the moment."))
        return self._screen.review

    async def schedule(self) -> None:
        await self._screen.reload()
        review = self._review
        losses = plans.losses(review.plan, review.host)
        if losses and review.plan.saved and not (review.status.request or review.read_only):
            question = Confirm(tr("Schedule the shake?"), [plans.price(review.plan), *losses], tr("Schedule"))
            if not await self._ask(question):
                return
        await self._schedule(review)

    async def _schedule(self, review: Review) -> None:
        outcome = await self._write(tr("Scheduling…"), partial(core.schedule, self._session, review.plan))
        if outcome.result is not Result.NOTHING and review.status.activity.running:
            await self._offer_install(
                tr("The shake is scheduled, but nothing will happen until shake is installed.")
            )

    async def cancel(self) -> None:
        await self._write(tr("Cancelling…"), partial(core.cancel, self._session))

    async def apply(self) -> None:
        await self._screen.reload()
        review = self._review
        plan, status = review.plan, review.status
        # A running host takes the shake itself, since only it knows when its log may change.
        handed_over = status.activity.running
        worth_asking = not handed_over if status.request else plan.saved
        if worth_asking and not review.read_only:
            paragraphs = [*_consequences(review), status.timing if handed_over else ""]
            if not await self._ask(Confirm(tr("Apply now?"), paragraphs, tr("Apply"))):
                self._screen.tell(tr("Not applied; nothing changed."))
                return
        if handed_over:
            await self._schedule(review)
            return
        outcome = await self._write(tr("Applying…"), partial(core.apply, self._session, plan))
        if outcome.result is Result.APPLIED:
            await self._offer_install(tr("The shake is done, but the model cannot read what left yet."))

    async def undo(self, what: Undo | None = None) -> None:
        if what is None:
            index = self._timeline.index
            what = Undo(() if index is None else self._review.messages[index].refs)
        plan = await self._screen.background.run(
            partial(core.plan_undo, self._session, what.refs, operation=what.operation)
        )
        if not plan.fragments:
            self._screen.tell(tr("Nothing to undo."))
            return
        if what.refs:
            title = tr("Put it back?")
        else:
            title = tr("Undo this shake?") if what.operation else tr("Undo the last shake?")
        extent = tr_count(
            "This puts back {label}: {size:,} characters.",
            "This puts back {count} fragments, {label} among them: {size:,} characters.",
            len(plan.fragments),
            label=core.clip(plan.fragments[0].label, 60),
            size=sum(each.length for each in plan.fragments),
        )
        if await self._ask(Confirm(title, [extent, *plan.caveats], tr("Undo"))):
            refs = [each.ref for each in plan.fragments]
            await self._write(tr("Undoing…"), partial(core.undo, self._session, refs))

    async def undo_last(self) -> None:
        await self.undo(Undo())

    async def install(self) -> None:
        if self._review.status.installed:
            self._screen.tell(tr("shake is already installed in {host}.", host=self._review.host))
        await self._offer_install("")

    async def resume(self) -> None:
        if self._screen.demo:
            self._screen.tell(
                tr("The demo has no agent to start. On a real session, R runs what is pending and starts it.")
            )
            return
        launch = await self._screen.background.run(partial(core.launcher, self._session))
        review = self._review
        if review.status.request:
            first = tr("The pending request runs first.")
        else:
            first = tr("Nothing is pending, so nothing is removed; s schedules.")
        if await self._ask(
            Confirm(
                tr("Leave shake and start {host}?", host=review.host), [launch.warning, first], tr("Resume")
            )
        ):
            self._screen.dismiss(self._session.path)

    async def _offer_install(self, reason: str) -> None:
        review, session = self._review, self._session
        if review.status.installed:
            return
        self._screen.app.clear_notifications()
        what = tr(
            "Installing gives {host} the `{command}` command, and the model tools to read back. It edits "
            "{host}'s own settings; `shake uninstall {name}` takes it out again.",
            host=review.host,
            command=session.host.command,
            name=session.host.name,
        )
        title = tr("Install shake into {host}?", host=review.host)
        if await self._ask(Confirm(title, [reason, what], tr("Install"), tr("Not now"))):
            self._screen.tell(await self._screen.work(tr("Installing…"), session.setup.install))

    async def _write(self, doing: str, operation: Callable[[], Outcome]) -> Outcome:
        outcome = await self._screen.work(doing, operation)
        if outcome.result in (Result.APPLIED, Result.SCHEDULED):
            self._screen.forget_turns_and_pastes()
        self._screen.tell(outcome.message)
        return outcome


def _consequences(review: Review) -> list[str]:
    """What the user should know before `a` goes ahead."""
    plan, request = review.plan, review.status.request
    if request and not review.frozen:
        return [plans.pending(request, 0), tr("This runs it.")]
    extent = tr_count(
        "{count} candidate: {totals}.",
        "{count} candidates: {totals}.",
        len(plan.selected),
        totals=plans.totals(plan),
    )
    if plans.no_way_back(plan, review.host):
        way_back = ""
    elif plans.thinking(plan):
        way_back = tr("The rest stays readable, and U puts it back.")
    else:
        way_back = tr("All of it stays readable, and U puts it back.")
    return [extent, plans.price(plan), *plans.losses(plan, review.host), way_back]
