"""Timing the command line, the library and the model's tools."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from statistics import median
from timeit import timeit

from shake_core import Session
from shake_core.hosts.callback import core_command
from tests.benchmark.bench import OFFLINE, SHAKE, TIMED_HOSTS, row
from tests.benchmark.running import cost_of, peak_megabytes
from tests.support.scribes import SCRIBES
from tests.support.story import Run, Say

PEER_SWITCHES = ("AUTO_INIT", "GLOBAL_INIT", "AUTO_UPDATE", "TELEMETRY", "RECEIPTS")
PLANS = {
    "`shake plan`, {}, first time": [SHAKE, "plan"],
    "`shake plan`, {}, again": [SHAKE, "plan"],
    "Library, {}, again": [
        sys.executable,
        "-c",
        "import sys, shake_core; shake_core.Session(sys.argv[1]).plan()",
    ],
}


def plans(bench):
    for size in (50, 4):
        peer, ours = [], {(host, what): [] for host in TIMED_HOSTS for what in PLANS}
        for _ in range(bench.repeats):
            peer.append(cost_of(*_peer_run(bench, size)).seconds)
            for host in TIMED_HOSTS:
                bench.forget_counts()
                for what, command in PLANS.items():
                    ours[host, what].append(
                        cost_of([*OFFLINE, *command, bench.log(host, size)], bench.env).seconds
                    )
        row(f"cozempic's dry run, {size} MB", "claude-code", f"{median(peer):.2f} s")
        for (host, what), times in ours.items():
            row(
                what.format(f"{size} MB"),
                host,
                f"{median(times):.2f} s",
                f"{median(peer) / median(times):.2f}x its speed",
            )
    peer = peak_megabytes(*_peer_run(bench, 50))
    for host in TIMED_HOSTS:
        bench.forget_counts()
        ours = peak_megabytes([*OFFLINE, SHAKE, "plan", bench.log(host, 50)], bench.env)
        row(
            "Memory of `shake plan`, 50 MB, first time",
            host,
            f"{ours:.0f} MB",
            f"{ours / peer:.2f}x cozempic's",
        )


def _peer_run(bench, size):
    switches = {f"COZEMPIC_NO_{name}": "1" for name in PEER_SWITCHES}
    env = {**bench.env, "HOME": str(bench.folder / "peer-home"), **switches}
    return [*OFFLINE, bench.peer, "treat", bench.log("claude-code", size), "-rx", "standard"], env


def tools(bench):
    """On 50 MB of removed text, against grep on the same text in one file."""
    log, removed = _with_removed_text(bench, 50), bench.folder / "removed.txt"
    session = Session(log)
    with removed.open("w", errors="replace") as file:
        file.writelines(session.text(fragment.ref) + "\n" for fragment in session.fragments())
    with _live_core(bench, session) as call:
        first = timeit(lambda: call("shake_find", query="warming up"), number=1)
        row("`shake_find`, 50 MB removed, first call", session.host.name, f"{first:.2f} s")
        for what, query in (("absent", "Zebra crossing"), ("common", "Checkpoint"), ("Chinese", "上下文")):
            grep = [shutil.which("grep"), "-ciF", query, removed]
            theirs = _median_time(bench, subprocess.run, grep, capture_output=True)
            ours = _median_time(bench, call, "shake_find", query=query)
            row(
                f"`shake_find`, warm, {what} text",
                session.host.name,
                f"{ours * 1000:.0f} ms",
                f"{ours / theirs:.2f}x `grep -iF`'s time",
            )
        read = _median_time(bench, call, "shake_read", ref=session.fragments()[0].ref)
        row("`shake_read`, warm", session.host.name, f"{read * 1000:.1f} ms")


def _with_removed_text(bench, megabytes):
    messages = (message for source in bench.sources for message in Session(source).context.messages)
    texts = [message.text for message in messages if len(message.text) > 6000]
    scribe = SCRIBES["pi"](folder=bench.folder / "removed")
    for lap in range(1 + int(megabytes * 1e6) // sum(map(len, texts))):
        scribe.play([("Go on.", [*([Run("file", f"{text} {lap}")] for text in texts), [Say("Done.")]])])
    bench.shake("apply", scribe.log)
    return scribe.log


@contextmanager
def _live_core(bench, session):
    command = core_command(bench.home, "live", session.host.name, str(session.host_folder))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as core:

        def call(name, **arguments):
            question = {"op": "tool", "log": str(session.path), "name": name, "args": arguments}
            print(json.dumps(question), file=core.stdin, flush=True)
            assert not json.loads(core.stdout.readline())["isError"]

        yield call


def _median_time(bench, function, *arguments, **options):
    return median(timeit(lambda: function(*arguments, **options), number=1) for _ in range(bench.repeats))


def scaling(bench):
    """Each command on a log of the usual size and on one of ten times that, with no counts remembered."""
    for host in TIMED_HOSTS:
        small, large = (_command_costs(bench, host, size) for size in (5, 50))
        for name, cost in large.items():
            ratio = f"{cost.seconds / small[name].seconds:.1f}x the time at 5 MB"
            if name == "replay":
                ratio += f", {cost.seconds / large['plan'].seconds:.1f}x a first plan"
            row(f"`shake {name}`, 50 MB", host, f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB", ratio)


def _command_costs(bench, host, size):
    costs, log = {}, bench.copy(bench.log(host, size))
    for name, *rest in (["plan"], ["replay"], ["apply"], ["find", "Checkpoint"], ["undo"]):
        bench.forget_counts()
        costs[name] = bench.shake(name, log, *rest)
    bench.forget_counts()
    return costs | {"apply --deep": bench.shake("apply", bench.copy(bench.log(host, size)), "--deep")}
