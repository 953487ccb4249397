"""Make screenshots/receipt-dsh.png: `python -m tests.real.dsh.picture`."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.agents.agent import ROOT
from tests.support.agents.dsh import Dsh
from tests.support.story import Run, Say, bulk

TITLE = "Fix the flaky upload test"
FINDING = (
    "The retry starts before the first upload has released its lock, so the test fails whenever the server "
    "answers slowly. I now wait for the lock in `retry_upload`, and the test passes 50 times in a row."
)


def main():
    with TemporaryDirectory() as home:
        os.environ.update(HOME=home, SHAKE_HOME=f"{home}/shake")
        with closing(Dsh(Path(home))) as dsh:
            reply_to = dsh.model.reply_to
            dsh.model.reply_to = lambda request: reply_to(request) if request.tools else [Say(TITLE)]
            dsh.shake("install", "dsh")
            with dsh.interactive() as ui:
                steps = [[Run(f"run{number}.log", bulk(f"RUN{number}", 500))] for number in range(20)]
                ui.turn("test_upload fails about one time in ten. Find out why.", *steps, [Say(FINDING)])
                ui.shake()
                ui.figure()
                ui.page.screenshot(path=ROOT / "screenshots" / "receipt-dsh.png")


if __name__ == "__main__":
    main()
