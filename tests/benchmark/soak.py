"""A long session on a real host, with automatic shakes on and a window of 200,000 tokens. Linux only.

It fails on a compaction, a rejected request, a lost prompt or a ref that does not read back.
"""

import argparse
import os
import time
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import psutil

from shake_core.hosts.callback import MODULE
from tests.benchmark.relive import submit
from tests.real.conftest import AGENTS
from tests.support.agents.agent import until
from tests.support.billing import PromptCache
from tests.support.story import Run, Say, bulk

WINDOW = 200_000
STEPS_A_TURN = 25
_RESULT_LINES = (5, 20, 40, 130, 10)


class Turn(NamedTuple):
    seconds: float
    core_seconds: float
    """The CPU time of shake's long-lived processes."""
    core_bytes: int
    largest_request: int
    """In tokens."""
    log_growth: int


def prompt_of(number):
    return f"Take on task number {number:04}."


def replies_of(number):
    """Every turn is as large as every other, and no text is in two of them."""
    sizes = (_RESULT_LINES[step % len(_RESULT_LINES)] for step in range(STEPS_A_TURN - 1))
    names = (f"T{number:04}S{step:02}" for step in range(STEPS_A_TURN - 1))
    steps = ([Run(f"{name}.txt", bulk(name, lines))] for name, lines in zip(names, sizes, strict=True))
    return [*steps, [Say(f"Task {number:04} is done.")]]


def cores(agent):
    """The CPU seconds and the memory of the processes of shake's that serve this scratch home."""
    seconds = memory = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if MODULE in (command := process.cmdline()) and agent.env["SHAKE_HOME"] in command:
                seconds, memory = seconds + sum(process.cpu_times()[:4]), memory + process.memory_info().rss
    return seconds, memory


def log_size(agent):
    """Codex's log is in the archive for a moment during a reload."""
    return until(lambda: sum(log.stat().st_size for _, log in agent.host.logs(agent.folder)))


def take_turn(agent, ui, number):
    size = log_size(agent) if number else 0
    (cpu, _), start = cores(agent), time.perf_counter()
    requests = ui.turn(prompt_of(number), *replies_of(number))
    seconds, (now, memory) = time.perf_counter() - start, cores(agent)
    assert not agent.model.summaries, f"the host compacted in turn {number}"
    assert not agent.model.rejections and all(request.is_paired() for request in requests)
    text = requests[-1].text
    assert all(text.count(prompt_of(each)) == 1 for each in range(number + 1)), "a prompt is missing"
    agent.model.requests.clear()
    largest = max(request.size for request in requests) // 4
    return Turn(seconds, now - cpu, memory, largest, log_size(agent) - size)


def soak(agent, steps):
    agent.model.window, agent.model.cache = WINDOW, PromptCache()
    agent.shake("install", agent.name)
    reloads = not agent.host.shakes_between_steps
    # pi's own interface gets slower as its chat grows, which would hide what shake adds.
    with getattr(agent, "rpc", agent.interactive)() as ui:
        # The second turn shows what the host writes by itself.
        _, unshaken = (take_turn(agent, ui, number) for number in range(2))
        ui.shake("auto on")
        with patch.object(ui, "enter", partial(submit, ui, agent.model)) if reloads else nullcontext():
            turns = [take_turn(agent, ui, number) for number in range(2, 2 + steps // STEPS_A_TURN)]
    session = agent.session()
    fragments = session.fragments()
    assert fragments and all(len(session.text(each.ref)) == each.length for each in fragments)

    report(agent.host.title, turns, unshaken, fragments)


def report(title, turns, unshaken, fragments):
    steps, shakes = len(turns) * STEPS_A_TURN, len({fragment.operation for fragment in fragments})
    print(f"{title}: {steps:,} steps, {shakes} shakes, {len(fragments):,} refs read back")
    hosts = unshaken.log_growth * len(turns) / 1e6
    ours = sum(turn.log_growth for turn in turns) / 1e6 - hosts
    print(f"The log grew by {hosts:.1f} MB from the host and {ours:.1f} MB from shake ({ours / hosts:.0%}).")
    print("\n| Steps | Time a step | Core's CPU a step | Core's memory | Largest request |")
    print("|---|---|---|---|---|")
    quarter = max(1, len(turns) // 4)
    for start in range(0, len(turns), quarter):
        print_row(start * STEPS_A_TURN, turns[start : start + quarter])


def print_row(first_step, turns):
    cells = [
        f"{first_step + 1:,} to {first_step + len(turns) * STEPS_A_TURN:,}",
        f"{mean(turn.seconds for turn in turns) / STEPS_A_TURN * 1000:.0f} ms",
        f"{mean(turn.core_seconds for turn in turns) / STEPS_A_TURN * 1000:.1f} ms",
        f"{max(turn.core_bytes for turn in turns) / 1e6:.0f} MB",
        f"{max(turn.largest_request for turn in turns):,} tokens",
    ]
    print(f"| {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmark.soak", description=__doc__)
    parser.add_argument("host", choices=AGENTS.keys() - {"dsh"})
    parser.add_argument("--steps", type=int, default=2000)
    arguments = parser.parse_args()
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as home,
        patch.dict(os.environ, HOME=home, SHAKE_HOME=f"{home}/shake"),
        closing(AGENTS[arguments.host](Path(home))) as agent,
    ):
        if agent.name == "pi":
            agent.model_name = "claude-sonnet-4-5"  # It binds no thinking, so shakes fall between steps.
        soak(agent, arguments.steps)


if __name__ == "__main__":
    main()
