"""What automatic shakes would have saved in this session."""

from functools import partial

from rich.segment import Segment
from textual.app import ComposeResult
from textual.widgets import Footer, Static

import shake_core as core
from shake_core import Replay, Session, explain, tr, tr_later
from shake_tui.format import replays
from shake_tui.format.columns import sentences, wrap
from shake_tui.ui.background import Abandoned, Background
from shake_tui.ui.keys import HELP, key
from shake_tui.ui.screens.base import Page
from shake_tui.ui.theme import Ink
from shake_tui.ui.widgets.canvas import Canvas, Lines
from shake_tui.ui.widgets.cells import fit, literal, progress_text
from shake_tui.ui.widgets.chart import Chart


class ReplayScreen(Page[None]):
    GROUP = tr_later("Replay")
    BINDINGS = [HELP, key("escape,q,p", "dismiss(None)", tr_later("Go back"), tr_later("back"))]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._background = session, Background()
        self.replay: Replay | None = None
        self.chart = Chart()
        self.curtain = Static(progress_text(tr("Replaying"), 0), id="curtain")

    def compose(self) -> ComposeResult:
        yield Canvas(self._verdict, id="verdict")
        yield self.chart
        yield Canvas(self._bills, id="bills")
        yield self.curtain
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.start(self._run)

    def on_unmount(self) -> None:
        self._background.close()

    async def _run(self) -> None:
        background = self._background
        ticker = self.set_interval(
            0.1, lambda: self.curtain.update(progress_text(tr("Replaying"), background.share), layout=False)
        )
        try:
            self.replay = await background.run(
                partial(core.replay, self._session, progress=background.progress)
            )
        except Abandoned:
            raise
        except Exception as error:
            self.curtain.update(literal(explain(error)))
            return
        finally:
            ticker.stop()
        self.curtain.display = False
        self.chart.show(self.replay.series)
        self.query(Canvas).refresh()

    def _verdict(self, width: int, _: int, ink: Ink) -> Lines:
        if (replay := self.replay) is None:
            return []
        return [[Segment(fit(replays.verdict(replay), width), ink.strong)]]

    def _bills(self, width: int, _: int, ink: Ink) -> Lines:
        if (replay := self.replay) is None or not replay.requests:
            return []
        heading, *bills = replays.bills(replay)
        notes = sentences(*replays.caveats(replay), tr("`shake auto on` turns them on."))
        return [
            [Segment(heading, ink.faint)],
            *(
                [Segment(line, ink.strong + ink.removed if policy is core.Policy.AUTO else ink.plain)]
                for policy, line in zip(replay.bills, bills, strict=True)
            ),
            *([Segment(line, ink.muted)] for line in wrap(notes, max(20, width))),
        ]
