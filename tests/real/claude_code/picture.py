"""Make Claude Code's picture in screenshots/: `python -m tests.real.claude_code.picture`."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.agents.agent import ROOT
from tests.support.agents.claude_code import ClaudeCode
from tests.support.pictures import terminal_to_png
from tests.support.story import Run, Say, bulk


def reads(*names, lines=500):
    return [[Run(name, bulk(name, lines))] for name in names]


STORY = [
    (
        "Why does the nightly import drop rows?",
        [
            *reads(*(f"import-{day:02}.log" for day in range(1, 13)), "importer.py", "schema.sql"),
            [Say("Rows with an empty date fail the parser, and importer.py swallows the error.")],
        ],
    ),
    (
        "Does the weekly export have the same fault?",
        [*reads("exporter.py", "export.log", lines=200), [Say("No. It checks each date before it writes.")]],
    ),
]


def take(home):
    os.environ.update(HOME=str(home), SHAKE_HOME=str(home / "shake"))
    with closing(ClaudeCode(home)) as agent:
        agent.shake("install", agent.name)
        agent.play(STORY)
        with agent.interactive(size=(110, 26)) as ui:
            ui.wait_for("can go")
            before = ui.screen().rstrip().splitlines()[-1]
            ui.shake()
            ui.until(lambda: "→" in ui.screen() and before not in ui.screen())
            screen = ui.screen(colours=True)
    terminal_to_png(screen, "Claude Code", ROOT / "screenshots" / "receipt-claude-code.png")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        take(Path(scratch).resolve())
