"""What the review screen's keys set off where that opens another view of the session."""

from collections.abc import Sequence
from functools import partial

from shake_core import Refused, save_settings, tr
from shake_tui.ui.review import Review
from shake_tui.ui.screens.compare import Compare
from shake_tui.ui.screens.dialogs import Sheet
from shake_tui.ui.screens.flows import Flows
from shake_tui.ui.screens.fragments import FragmentsScreen
from shake_tui.ui.screens.replay import ReplayScreen
from shake_tui.ui.screens.search import SearchScreen
from shake_tui.ui.screens.tune import Tune
from shake_tui.ui.screens.viewer import Document, ViewerScreen
from shake_tui.ui.widgets import preview
from shake_tui.ui.widgets.breakdown import Breakdown


class Views(Flows):
    """A view may end in the wish to undo, which is why these build on the flows."""

    async def compare(self) -> None:
        screen = self._screen
        if self._review.frozen:
            raise Refused(tr("A shake is pending; c cancels it, and then you can choose between the two."))
        plan = partial(
            self._session.plan,
            settings=screen.settings,
            choices=self._review.plan.choices,
            progress=screen.background.progress,
        )
        standard, deep = await screen.work(tr("Planning both…"), lambda: (plan(), plan(deep=True)))
        if (choice := await self._ask(Compare(standard, deep, self._review.host, screen.deep))) is not None:
            screen.replan(deep=choice)

    async def tune(self) -> None:
        screen, before = self._screen, self._screen.settings
        if self._review.frozen:
            raise Refused(
                tr("The pending shake keeps its settings; c cancels it, and then you can try others.")
            )
        save = await self._ask(Tune(before, lambda settings: screen.replan(settings=settings)))
        if save is None:
            screen.replan(settings=before)
        elif save:
            config = self._session.home.config_file
            await screen.background.run(partial(save_settings, config, Tune.values(screen.settings)))
            screen.tell(tr("Saved {path}.", path=config))

    async def break_down(self) -> None:
        await self._ask(Sheet(tr("Where the context went"), Breakdown(self._review)))

    async def replay(self) -> None:
        await self._ask(ReplayScreen(self._session))

    async def browse(self, refs: Sequence[str] = ()) -> None:
        review = self._review
        shown = [
            review.fragments[ref] for ref in refs if ref in review.fragments
        ] or review.fragments.values()
        if wish := await self._ask(FragmentsScreen(self._session, list(shown), review.can_undo)):
            await self.undo(wish)

    async def open(self) -> None:
        review, index = self._review, self._timeline.index
        if index is None:
            return
        if len(refs := [ref for ref in review.messages[index].refs if ref in review.fragments]) > 1:
            await self.browse(refs)
        else:
            await self._view(review, index, refs[0] if refs else "")

    async def find(self) -> None:
        review = self._review
        if found := await self._ask(SearchScreen(self._session, review)):
            query, hit = found
            if (now := self._review.index_of.get(hit.key)) is not None:
                self._timeline.go_to(now)
            await self._view(review, review.index_of.get(hit.key, 0), hit.ref, query)

    async def _view(self, review: Review, index: int, ref: str, query: str = "") -> None:
        if ref:
            document = Document.of_fragment(self._session, review.fragments[ref], review.can_undo([ref]))
        else:
            text = await self._screen.background.run(partial(preview.text_of, review, index))
            title, language = preview.title_of(review, index), preview.language_at(review, index)
            document = Document.of_text(title, text, language, self._screen.settings)
        if wish := await self._ask(ViewerScreen(document, query)):
            await self.undo(wish)
