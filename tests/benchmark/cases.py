"""What the benchmark times. Each case prints its rows of the table."""

import json
import os
import shutil
import statistics
import sys
from functools import partial
from pathlib import Path
from timeit import timeit

from shake_core import HOSTS, Home, Session
from shake_core.hosts.callback import core_command
from tests.benchmark import logs
from tests.benchmark.running import Cost, Terminal, cost_of, peak_megabytes
from tests.support.mcp_client import tool_client
from tests.support.scribes import SCRIBES
from tests.support.story import STORY

PEER_SWITCHES = ("AUTO_INIT", "GLOBAL_INIT", "AUTO_UPDATE", "TELEMETRY", "RECEIPTS")
OFFLINE = ["unshare", "--map-root-user", "--net"]
SHAKE = Path(sys.executable).with_name("shake")
TIMED_HOSTS = ("claude-code", "dsh")

EMPTY_APP = """
from textual.app import App
from textual.widgets import Label
class Empty(App):
    def compose(self): yield Label("ready")
Empty().run()
"""
RINGING_SHAKE = """
from shake_tui import app, cli
class Ringing(app.ShakeApp):
    CSS_PATH = app.__file__.replace("app.py", "shake.tcss")
    BINDINGS = [("x", "bell")]
app.ShakeApp = Ringing
cli.main()
"""
"""shake with a key that rings the bell, which can be told from the progress bar's own frames."""
LIBRARY = "import sys, shake_core; shake_core.Session(sys.argv[1]).plan()"


class Benchmark:
    def __init__(self, folder, peer, repeats):
        self.folder, self.peer, self.repeats = folder, peer, repeats
        self.env = {"HOME": str(folder / "home"), "PATH": os.defpath, "LANG": "C.UTF-8"}
        self.home = Home(
            folder / "home/.config/shake/config.toml",
            folder / "home/.local/share/shake",
            folder / "home/.cache/shake",
        )
        self._logs = {}

    def log(self, host, megabytes):
        if (host, megabytes) not in self._logs:
            scribe = SCRIBES[host](megabytes, folder=self.folder / host)
            self._logs[host, megabytes] = logs.grow(
                scribe, megabytes, compact_every=4 if megabytes > 100 else None
            )
        return self._logs[host, megabytes]

    def copy(self, log):
        """Beside the original, so that it is locked and found like one."""
        folder = log.parent.with_name("copy")
        folder.mkdir(exist_ok=True)
        return Path(shutil.copy(log, folder))

    def forget(self):
        shutil.rmtree(self.home.cache, ignore_errors=True)

    def shake(self, *arguments):
        return cost_of([*OFFLINE, SHAKE, *arguments], self.env)

    def row(self, what, host, measured, ratio, target, met):
        print(
            f"| {what} | {host} | {measured} | {ratio} | {target} | "
            f"{'' if met is None else 'yes' if met else '**no**'} |",
            flush=True,
        )

    def plans(self):
        for size, targets in ((50, (2, 4)), (4, (0.5, 1.5))):
            self._against_peer(f"{size} MB", {host: self.log(host, size) for host in TIMED_HOSTS}, targets)
        peer = peak_megabytes(*self._peer_run(self.log("claude-code", 50)))
        for host in TIMED_HOSTS:
            self.forget()
            ours = peak_megabytes([*OFFLINE, SHAKE, "plan", self.log(host, 50)], self.env)
            ratio = f"{ours / peer:.2f}x cozempic's"
            self.row(
                "Memory of `shake plan`, 50 MB, first time",
                host,
                f"{ours:.0f} MB",
                ratio,
                "0.5x",
                ours <= peer / 2,
            )

    def real_log(self, log):
        copy = Path(shutil.copyfile(log, self.folder / log.name))
        self._against_peer(
            f"a real {copy.stat().st_size / 1e6:.0f} MB log", {"claude-code": copy}, (0.5, 1.5)
        )

    def _peer_run(self, log):
        switches = {f"COZEMPIC_NO_{name}": "1" for name in PEER_SWITCHES}
        env = {**self.env, "HOME": str(self.folder / "peer-home"), **switches}
        return [*OFFLINE, self.peer, "treat", log, "-rx", "standard"], env

    def _against_peer(self, name, logs_by_host, targets):
        runs = {
            f"`shake plan`, {name}, first time": targets[0],
            f"`shake plan`, {name}, again": targets[1],
            f"Library, {name}, again": None,
        }
        peer, ours = [], {(host, run): [] for host in logs_by_host for run in runs}
        for _ in range(self.repeats):
            peer.append(cost_of(*self._peer_run(logs_by_host["claude-code"])).seconds)
            for host, log in logs_by_host.items():
                self.forget()
                commands = ([SHAKE, "plan"], [SHAKE, "plan"], [sys.executable, "-c", LIBRARY])
                for run, command in zip(runs, commands, strict=True):
                    ours[host, run].append(cost_of([*OFFLINE, *command, log], self.env).seconds)
        peer = statistics.median(peer)
        self.row(f"cozempic's dry run, {name}", "claude-code", f"{peer:.2f} s", "", "", None)
        for (host, run), times in ours.items():
            seconds, target = statistics.median(times), runs[run]
            ratio = f"{peer / seconds:.2f}x its speed"
            self.row(
                run,
                host,
                f"{seconds:.2f} s",
                ratio,
                f"{target}x" if target else "",
                target and peer / seconds >= target,
            )

    def _first_frame(self, command, *texts, before=lambda: None, env=None):
        """Ours, and an empty Textual app's in between."""
        ours, empty = [], []
        for _ in range(self.repeats):
            with Terminal([sys.executable, "-c", EMPTY_APP], self.env) as terminal:
                empty.append(terminal.wait_for("ready"))
            before()
            with Terminal(command, env or self.env) as terminal:
                ours.append(terminal.wait_for(*texts))
        ours, empty = statistics.median(ours), statistics.median(empty)
        return f"{ours:.2f} s", f"{ours / empty:.2f}x an empty app", "2x", ours <= 2 * empty

    def screens(self):
        for host in TIMED_HOSTS:
            command = [SHAKE, self.log(host, 4)]
            self.row(
                "Screen, useful frame, 4 MB, first time",
                host,
                *self._first_frame(command, "will go", before=self.forget),
            )
            self.shake("plan", self.log(host, 4))
            self.row("Screen, useful frame, 4 MB, again", host, *self._first_frame(command, "will go"))

    def huge(self):
        for host in TIMED_HOSTS:
            log = self.log(host, 500)
            self.row(
                "Screen, 500 MB, frame with progress",
                host,
                *self._first_frame([SHAKE, log], "Reading"),
            )
            self.forget()
            with Terminal([sys.executable, "-c", RINGING_SHAKE, log], self.env) as terminal:
                terminal.wait_for("Reading")
                waits = []
                while b"will go" not in terminal.output:
                    waits.append(terminal.latency("x", "\a"))
                    terminal.read(0.02)
                ready, memory = terminal.wait_for("will go"), terminal.peak_megabytes()
            keys = f"median {statistics.median(waits) * 1000:.0f} ms, worst {max(waits) * 1000:.0f} ms"
            self.row(
                f"its keys, until it is ready at {ready:.1f} s", host, keys, "", "50 ms", max(waits) <= 0.05
            )
            self.row(
                "its memory, with the counting process", host, f"{memory:.0f} MB", "", "500 MB", memory < 500
            )

    def keys(self):
        presses = {
            "Toggling": " ",
            "Scrolling": "jk",
            "Turning a page of the list": ["\x1b[6~", "\x1b[5~"],
            "Turning a page in the viewer": "np",
        }
        for host in TIMED_HOSTS:
            medians = {name: [] for name in presses}
            for rows in (50, 50_000):
                log = logs.with_rows(SCRIBES[host](rows, folder=self.folder / "rows" / host), rows)
                with Terminal(
                    [SHAKE, log, "--tool-text-min-tokens", 30, "--protected-tokens", 100], self.env
                ) as terminal:
                    terminal.wait_for("will go")
                    for name, keys in presses.items():
                        terminal.send("gn\r" if "viewer" in name else "")
                        terminal.settle(1)
                        waits = []
                        for key in [*keys] * 10:
                            waits.append(terminal.latency(key))
                            terminal.settle()
                        medians[name].append(statistics.median(waits))
            for name, (few, many) in medians.items():
                self.row(
                    f"{name}, 50,000 rows",
                    host,
                    f"{many * 1000:.0f} ms",
                    f"{many / few:.2f}x 50 rows",
                    "2x",
                    many <= 2 * few,
                )

    def reads(self):
        for host in TIMED_HOSTS:
            log = self.copy(self.log(host, 50))
            self.shake("apply", log)
            self.shake("plan", log)
            session = Session(log, home=self.home)
            ref = session.fragments()[0].ref
            question = json.dumps(
                {"protocol": 1, "op": "read", "log": str(log), "args": {"ref": ref}}
            ).encode()
            runs = [
                (
                    self.shake("plan", log),
                    self.shake("read", log, ref),
                    cost_of(core_command(self.home, "plugin"), self.env, question),
                )
                for _ in range(self.repeats)
            ]
            plan, command, plugin = (Cost.median(costs).seconds for costs in zip(*runs, strict=True))
            timings = {"`shake read`": command, "`shake_read` through the bridge": plugin}
            if host == "claude-code":
                with tool_client(session) as call:
                    first, later = (timeit(partial(call, ref=ref), number=1) for _ in range(2))
                timings = {
                    "`shake read`": command,
                    "`shake_read` over MCP, first call": first,
                    "`shake_read` over MCP, later calls": later,
                }
            for what, seconds in timings.items():
                self.row(
                    f"{what}, 50 MB",
                    host,
                    f"{seconds:.3f} s",
                    f"{seconds / plan:.2f}x a repeated plan",
                    "1x",
                    seconds <= plan,
                )

    def picker(self):
        env = dict(self.env)
        for host in TIMED_HOSTS:
            env[HOSTS[host].variable] = str(folder := self.folder / "many" / host)
            for number in range(500):
                SCRIBES[host](number, f"/srv/project{number % 20}", folder).play(STORY)
        self.row("Picker, 1,000 sessions", "both", *self._first_frame([SHAKE], "Read alpha", env=env))

    def scaling(self):
        for host in TIMED_HOSTS:
            costs = {}
            for size in (5, 50):
                log = self.copy(self.log(host, size))
                self.forget()
                costs["Apply", size], costs["Undo", size] = self.shake("apply", log), self.shake("undo", log)
                self.forget()
                costs["Deep", size] = self.shake("apply", self.copy(self.log(host, size)), "--deep")
            for name in ("Apply", "Undo", "Deep"):
                time, memory = (
                    large / small for large, small in zip(costs[name, 50], costs[name, 5], strict=True)
                )
                ratios = f"{time:.1f}x the time, {memory:.1f}x the memory"
                self.row(
                    f"{name}, 50 MB against 5 MB",
                    host,
                    _cost(costs[name, 50]),
                    ratios,
                    "12x",
                    max(time, memory) <= 12,
                )


def _cost(cost):
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"
