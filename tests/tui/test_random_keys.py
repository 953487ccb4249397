"""Seeded bursts of keys, clicks and resizes over every screen, while the logs move, shrink and vanish."""

import os
import random

import pytest

import shake_core as core
from tests.support.screens import app_for, burst, drawn
from tests.support.scribes import SCRIBES
from tests.support.story import STORY, Say

KEYS = [
    *"aAbcdfgGhijklnNoprstTuUvwxyz0159",
    *("space", "slash", "colon", "question_mark", "tab", "backspace", "f1", "ctrl+t", "ctrl+s", "ctrl+p"),
    *("up", "down", "left", "right", "pageup", "pagedown", "home", "end"),
    *["enter", "escape"] * 7,
    *["y", "down"] * 3,
]
OPENERS = ["", "r", "r enter", "slash 0 1", "slash 0 1 enter", "d", "w", "b", "p", "a", "U", "question_mark"]
"""Each run passes through all of these, so that no screen is left to chance."""
SEEDS = range(int(os.environ.get("SHAKE_TEST_SEEDS", 4)))


def disturb(scribe, whole, chance):
    log = scribe.log
    aside = log.with_name("aside")
    match chance.choice(["move", "shrink", "empty", "vanish", "grow", "spoil", "folder"]):
        case "move" if log.is_file():
            log.replace(aside)
        case "shrink":
            log.write_bytes(whole[: chance.randrange(len(whole))])
        case "empty":
            log.write_bytes(b"")
        case "vanish":
            log.unlink()
        case "grow":
            scribe.play([("More.", [[Say("Yes.")]])])
        case "spoil":
            at = chance.randrange(len(whole))
            log.write_bytes(whole[:at] + b"\0[/]\n" + whole[at:])
        case "folder":
            log.unlink()
            log.mkdir()


def mend(log, whole):
    if log.is_dir():
        log.rmdir()
    log.write_bytes(whole)


async def calm(pilot):
    await pilot.pause(0.02)
    while pilot.app.typing and pilot.app.is_running:
        await pilot.pause(0.02)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
async def test_no_keys_and_no_mishap_of_the_log_crash_a_screen(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.chdir(tmp_path)  # The viewer saves files.
    monkeypatch.setenv("PATH", str(tmp_path))  # No host's program may be started.
    monkeypatch.setattr("shake_tui.ui.screens.following.POLL_SECONDS", 0.1)
    monkeypatch.setattr("shake_tui.ui.screens.picker.LIST_SECONDS", 0.1)
    scribe = list(SCRIBES.values())[seed % len(SCRIBES)]().play()
    core.apply(scribe.session())
    whole = scribe.play(STORY).log.read_bytes()
    app, seen, bugs = app_for(), set(), []
    monkeypatch.setattr(app, "exit", lambda *_, **__: None)

    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        for opener in OPENERS:
            mend(scribe.log, whole)
            for _ in range(12):  # Back to the picker, and into the session again.
                if len(app.screen_stack) > 2:
                    burst(app, ["escape"])
                    await calm(pilot)
            app.review(scribe.log)
            while not getattr(app.screen, "review", None):
                await pilot.pause(0.02)
            for key in opener.split():
                burst(app, [key])
                await calm(pilot)
            for round in range(4):
                seen.add(type(app.screen).__name__)
                if round == 1:
                    disturb(scribe, whole, chance)
                burst(app, chance.choices(KEYS, k=chance.randrange(1, 9)))
                await calm(pilot)
                if chance.random() < 0.2:
                    await pilot.resize_terminal(chance.randrange(20, 140), chance.randrange(6, 45))
                if chance.random() < 0.3:
                    await pilot.click(offset=tuple(chance.randrange(side) for side in app.size))
                shown = [drawn(pilot), *(each.message for each in app._notifications)]
                bugs += [text for text in shown if "Unexpected " in text]

    assert not bugs
    assert seen >= {
        "ReviewScreen",
        "FragmentsScreen",
        "ViewerScreen",
        "SearchScreen",
        "Compare",
        "Tune",
        "Sheet",
        "ReplayScreen",
    }
