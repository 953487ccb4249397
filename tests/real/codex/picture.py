"""Make screenshots/receipt-codex.png from the real Codex: `python -m tests.real.codex.picture`."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.real.pi.picture import ANSWER, MODULES, source
from tests.support.agents.agent import ROOT
from tests.support.agents.codex import CODE_MODE, Codex
from tests.support.pictures import terminal_to_png
from tests.support.story import Run, Say


def take(codex):
    codex.configure(model=CODE_MODE)
    codex.shake("install", "codex")
    reads = [[Run(f"{module}.py", source(module))] for module in reversed(MODULES)]
    with codex.interactive():  # The footer gives up on a first start that is slow.
        pass
    with codex.interactive(size=(110, 20)) as ui:
        ui.turn("Why is the upload test flaky?", *reads, [Say(ANSWER)])
        before = ui.until(
            lambda: "can go" in ui.screen() and ui.screen().rpartition("shake:")[2].split(",")[0]
        )
        ui.shake()
        ui.until(
            lambda: "shake:" in (footer := ui.screen().rpartition("Ask Codex")[2]) and before not in footer
        )
        terminal_to_png(ui.screen(colours=True), "codex", ROOT / "screenshots" / "receipt-codex.png")


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ.update(HOME=home, SHAKE_HOME=f"{home}/shake")
        with closing(Codex(Path(home))) as agent:
            take(agent)
