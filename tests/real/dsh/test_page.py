"""The page of `dsh web`, as a user sees it."""

import pytest

import shake_core as core
from tests.real.conftest import on
from tests.support.agents.agent import until
from tests.support.story import STORY, Run, Say

pytestmark = pytest.mark.real_host


@on("dsh")
def test_receipts_failures_and_the_figure_can_be_seen(dsh):
    dsh.play(STORY)
    with dsh.interactive() as ui:
        assert "can go" in ui.figure()
        assert "4 results removed" in ui.shake()[0]
        assert len(ui.turn("Go on.")[0].refs) == 4
        assert "put back" in ui.shake("undo")[0]

        # DSH folds what happened within a turn away, but not these.
        core.schedule(dsh.session())
        assert ui.turn("Work.", [Run("a.txt", "A")], [Say("Worked.")])[0].refs
        until(lambda: len(ui.lines()) == 3 and "results removed" in ui.lines()[-1])
        core.undo(dsh.session())
        dsh.session().slot.path.write_text("damaged")
        assert ui.turn("Work on.", [Run("a.txt", "A")], [Say("Worked.")])[0].refs
        until(lambda: "Failed" in ui.lines()[-1])
        core.Home.default().config_file.write_text("protectedTokens = 0")

        ui.page.set_viewport_size({"width": 640, "height": 700})
        assert "cannot undo" in ui.shake("deep")[0]
        assert not ui.is_cut_off()
