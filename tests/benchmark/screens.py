"""Timing the screen, on a pseudo-terminal."""

import sys
from statistics import median

from shake_core import HOSTS
from tests.benchmark import logs
from tests.benchmark.bench import SHAKE, TIMED_HOSTS, row
from tests.benchmark.running import Terminal, cost_of
from tests.support.scribes import SCRIBES
from tests.support.story import STORY

EMPTY_APP = """
from textual.app import App
from textual.widgets import Label
class Empty(App):
    def compose(self): yield Label("ready")
Empty().run()
"""
RINGING_SHAKE = """
from shake_tui import cli
from shake_tui.ui import app
class Ringing(app.ShakeApp):
    CSS_PATH = app.__file__.replace("app.py", "shake.tcss")
    BINDINGS = [("X", "bell")]
app.ShakeApp = Ringing
cli.main()
"""
"""shake with a key that rings the bell, which can be told from the progress bar's own frames."""

PRESSES = {
    "Toggling": " ",
    "Scrolling": "jk",
    "Turning a page of the list": ["\x1b[6~", "\x1b[5~"],
    "Turning a page in the viewer": "np",
}


def frames(bench):
    for host in TIMED_HOSTS:
        command = [SHAKE, bench.log(host, 4)]
        first = _first_frame(bench, command, "will go", before=bench.forget_counts)
        row("Screen, useful frame, 4 MB, first time", host, *first)
        bench.shake("plan", bench.log(host, 4))
        row("Screen, useful frame, 4 MB, again", host, *_first_frame(bench, command, "will go"))


def huge(bench):
    for host in TIMED_HOSTS:
        log = bench.log(host, 500)
        row("Screen, 500 MB, frame with progress", host, *_first_frame(bench, [SHAKE, log], "Reading"))
        bench.forget_counts()
        with Terminal([sys.executable, "-c", RINGING_SHAKE, log], bench.env) as terminal:
            terminal.wait_for("Reading")
            waits = []
            while b"will go" not in terminal.output:
                waits.append(terminal.latency("X", "\a") * 1000)
                terminal.read(0.02)
            ready, memory = terminal.wait_for("will go"), terminal.peak_megabytes()
        keys = f"median {median(waits):.0f} ms, worst {max(waits):.0f} ms"
        row(f"its keys, until it is ready at {ready:.1f} s with {memory:.0f} MB", host, keys)


def keys(bench):
    few, many = (_key_waits(bench, rows) for rows in (50, 50_000))
    for name in PRESSES:
        row(
            f"{name}, 50,000 messages",
            "claude-code",
            f"{many[name] * 1000:.0f} ms",
            f"{many[name] / few[name]:.2f}x that with 50",
        )


def _key_waits(bench, rows):
    log = logs.with_rows(bench.sources, SCRIBES["claude-code"](rows, folder=bench.folder / "rows"), rows)
    medians = {}
    with Terminal(
        [SHAKE, log, "--tool-text-min-tokens", 30, "--protected-tokens", 100], bench.env
    ) as terminal:
        terminal.wait_for("will go")
        for name, presses in PRESSES.items():
            terminal.send("gn\r" if "viewer" in name else "")
            terminal.settle(1)
            waits = []
            for key in [*presses] * 10:
                waits.append(terminal.latency(key))
                terminal.settle()
            medians[name] = median(waits)
    return medians


def picker(bench):
    env = dict(bench.env)
    for host in TIMED_HOSTS:
        env[HOSTS[host].variable] = str(folder := bench.folder / "many" / host)
        for number in range(500):
            SCRIBES[host](number, f"/srv/project{number % 20}", folder).play(STORY)
    row("Picker, 1,000 sessions", "both", *_first_frame(bench, [SHAKE], "Read alpha", env=env))
    for command in ("list", "status"):
        row(f"`shake {command}`, 1,000 sessions", "both", f"{cost_of([SHAKE, command], env).seconds:.2f} s")


def _first_frame(bench, command, text, before=lambda: None, env=None):
    """Ours, and an empty Textual app's in between."""
    ours, empty = [], []
    for _ in range(bench.repeats):
        with Terminal([sys.executable, "-c", EMPTY_APP], bench.env) as terminal:
            empty.append(terminal.wait_for("ready"))
        before()
        with Terminal(command, env or bench.env) as terminal:
            ours.append(terminal.wait_for(text))
    return f"{median(ours):.2f} s", f"{median(ours) / median(empty):.2f}x an empty app"
