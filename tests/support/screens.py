"""Driving the app, and the scenes that both the snapshots and the screenshots show."""

import asyncio
import os
import time
from contextlib import asynccontextmanager, contextmanager
from itertools import count
from unittest.mock import patch

import pytest
from textual import events
from textual.keys import key_to_character
from textual.widgets import Input

import shake_core as core
from shake_core import Home
from shake_core.tokens.counting import count_here
from shake_tui.ui.app import ShakeApp
from shake_tui.ui.opening import Opener
from shake_tui.ui.screens.picker import PickerScreen
from shake_tui.ui.screens.review import ReviewScreen
from tests.support.scribes import SCRIBES
from tests.support.story import STORY, Run, Say, bulk

NOW = 1_798_880_400
SIZES = [pytest.param((80, 24), id="80x24"), pytest.param((200, 50), id="200x50", marks=pytest.mark.slow)]


def app_for(log=None, **options):
    return ShakeApp(log, Opener(Home.default(), options.pop("overrides", {}), count_here), **options)


async def settle(pilot):
    """Wait until the only work left is waiting for the user, once for each dialog or screen on top."""
    calm, deadline = 0, time.monotonic() + 90
    while calm < 3:
        assert pilot.app.is_running or pilot.app.return_code == 0, "The app has crashed."
        if not pilot.app.is_running:
            return
        assert time.monotonic() < deadline, list(pilot.app.workers)
        await pilot.pause(0.01)
        stack = pilot.app.screen_stack[::-1]
        on_top = next(
            (depth for depth, each in enumerate(stack) if isinstance(each, ReviewScreen | PickerScreen)), 0
        )
        groups = [
            worker.group for worker in pilot.app.workers if not worker.is_finished and worker.group != "poll"
        ]
        calm = (
            calm + 1
            if groups.count("flow") == len(groups) <= on_top
            and not pilot.app.typing
            and "esc or q leaves" not in drawn(pilot)
            else 0
        )
    for field in pilot.app.screen.query(Input):
        field.cursor_blink = False


async def press(pilot, *keys):
    for key in keys:
        await pilot.press(key)
        await settle(pilot)


def burst(app, keys):
    """All at once, as a terminal delivers what was typed ahead."""
    for key in keys:
        app.post_message(events.Key(key, key_to_character(key)))


async def eventually(pilot, condition):
    async with asyncio.timeout(60):
        while not condition():
            await pilot.pause(0.02)
    await settle(pilot)


@asynccontextmanager
async def opened(log=None, size=(120, 40), **options):
    async with app_for(log, **options).run_test(size=size, notifications=True) as pilot:
        await settle(pilot)
        yield pilot


def drawn(pilot):
    """The text on the screen."""
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


def toast(pilot):
    return " ".join(notification.message for notification in pilot.app._notifications)


@contextmanager
def fixed_world():
    """A clock that all but stands still, UTC, and operation ids that count up."""
    ticks, ids = count(NOW * 10**9, 10**5), count(481_516)
    with (
        patch.dict(os.environ, TZ="UTC"),
        patch("time.time_ns", lambda: next(ticks)),
        patch("time.time", lambda: time.time_ns() / 1e9),
        patch("secrets.randbelow", lambda _: next(ids)),
    ):
        time.tzset()
        yield


def some_sessions():
    topics = [
        ("dsh", "uploader", "Fix the flaky upload test", 4, 240),
        ("claude-code", "billing", "Move invoices to the new tax service", 9, 3000),
        ("codex", "billing", "Why is the nightly export twice as slow?", 2, 9000),
        ("pi", "docs-site", "搜索页面的排序不对 🔍", 6, 100_000),
        ("claude-code", "uploader", "Add resumable uploads", 0, 400_000),
    ]
    for seed, (host, project, prompt, reads, age) in enumerate(topics):
        steps = [[Run(f"file{number}.py", bulk(f"FILE{number}"))] for number in range(reads)]
        scribe = SCRIBES[host](seed, f"/srv/{project}").play([(prompt, [*steps, [Say("Done.")]]), STORY[3]])
        os.utime(scribe.log, (NOW - age, NOW - age))
        if seed == 1:
            core.schedule(scribe.session())


SCENES = {
    "review": (["n", "n"], "will go 2"),
    "pending": (["s"], "PENDING"),
    "largest": (["o", "f", "space"], "largest first · only candidates"),
    "light": (["T", *"nnnnnnn"], "git diff"),
    "compare": (["d"], "Two ways to shake"),
    "deep": (["d", "enter", "n"], "This run"),
    "apply": (["a"], "Apply now?"),
    "shaken": (["a", "y"], "SHAKEN"),
    "fragments": (["a", "y", "r", "down"], "Shake of 2027-01-02 09:00 · "),
    "viewer": (["k", "enter", "n"], "page 2 of 4 · offset 2,048 · length 2,048"),
    "search": (["slash", *"503"], " hits in "),
    "turns": (["z", "j", "x"], "It goes whole"),
    "replay": (["p"], "would have saved"),
    "tune": (["w", "0"], "protected 0"),
    "breakdown": (["b"], "By kind"),
    "help": (["question_mark"], "Jump to the next candidate"),
    "picker": ([], "pending"),
}
"""The keys that lead to each scene, and something that it has to show."""

CHINESE_SCENES = {
    "review": "受保护 4",
    "pending": "按 c 取消",
    "turns": "按 x 改为保留",
    "compare": "每次请求节省",
    "apply": "现在执行？",
    "fragments": "个片段",
    "viewer": "第 2/4 页",
    "replay": "可开启自动精简",
    "tune": "assistantBlockMinTokens",
    "help": "跳到下一个候选项",
    "picker": "待执行",
}
"""What each has to show in Chinese, mostly from the end of a line that could be cut."""


def stage(name, expected=None):
    """The app for a scene, and what to do with it."""
    keys, expected = SCENES[name][0], expected or SCENES[name][1]
    if name == "picker":
        some_sessions()

    async def act(pilot):
        await settle(pilot)
        await press(pilot, *keys)
        pilot.app.clear_notifications()
        await settle(pilot)
        assert expected in drawn(pilot)

    return app_for(demo=name != "picker"), act
