"""Timing shake inside the real hosts, against the scripted model."""

import os
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.benchmark import logs
from tests.benchmark.bench import row
from tests.real.conftest import AGENTS
from tests.support.scribes import SCRIBES
from tests.support.story import Run, Say

INTERACTIVE = ("dsh-web", "claude-code", "codex", "pi")
STEPS = 50


@contextmanager
def _agent(name, *, installed):
    # The folder's path has to be short, because hosts keep sockets in it.
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as home,
        patch.dict(os.environ, HOME=home, SHAKE_HOME=f"{home}/shake"),
        closing(AGENTS[name](Path(home))) as agent,
    ):
        agent.model.binds_thinking = False
        if installed:
            agent.shake("install", agent.name)
        yield agent


def _give_long_session(bench, agent, seed):
    scribe = SCRIBES[agent.name](seed, str(agent.work), agent.folder)
    logs.retell(bench.sources, scribe, tokens=180_000)
    agent.id = scribe.id


def receipts(bench):
    """From Enter to the receipt, against quitting, `shake apply` and resuming."""
    for name in INTERACTIVE:
        inside, outside = [], []
        with _agent(name, installed=True) as agent:
            for lap in range(min(3, bench.repeats)):
                _give_long_session(bench, agent, 2 * lap)
                with agent.interactive() as ui:
                    ui.shake("status")
                    receipt, seconds = ui.shake()
                    assert "removed" in receipt, receipt
                    inside.append(seconds)
                _give_long_session(bench, agent, 2 * lap + 1)
                with agent.interactive() as ui:
                    ui.shake("status")
                    start = time.perf_counter()
                assert "Removed" in agent.shake("apply", agent.id).stdout
                with agent.interactive():
                    outside.append(time.perf_counter() - start)
            ratio = f"{median(inside) / median(outside):.2f}x the time of quit, apply and resume"
            row("`/shake` to its receipt, 200,000 tokens", agent.name, f"{median(inside):.2f} s", ratio)


def idling(bench):
    """A long turn with nothing for shake to do, with it installed and without."""
    for name in INTERACTIVE:
        times = {True: [], False: []}
        for installed in (True, False, False, True):
            with _agent(name, installed=installed) as agent, agent.interactive() as ui:
                ui.turn("Warm up.", [Say("Warm.")])
                times[installed] += [_long_turn(ui, lap) for lap in range(min(3, bench.repeats))]
        ours, bare = sum(times[True]), sum(times[False])
        measured, ratio = f"{ours / len(times[True]):.2f} s", f"{ours / bare:.2f}x the time without shake"
        row(f"A turn of {STEPS} steps", agent.name, measured, ratio)


def _long_turn(ui, lap):
    start = time.perf_counter()
    ui.turn(
        f"Turn {lap}.",
        *([Run(f"{lap}-{step}.txt", "A short note.")] for step in range(STEPS)),
        [Say("Done.")],
    )
    return time.perf_counter() - start
