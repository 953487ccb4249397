"""Seeded bursts of keys, clicks and resizes over every screen, while the logs move, shrink and vanish."""

import asyncio
import os
import random
from unittest.mock import patch

import pytest
from textual import events
from textual.geometry import Size

import shake_core as core
from tests.support.screens import app_for, burst, drawn, toast
from tests.support.scribes import SCRIBES
from tests.support.story import STORY, Say

KEYS = [
    *"aAbcdfgGhijklnNoprstTuUvwxyz0159",
    *("space", "slash", "colon", "question_mark", "tab", "backspace", "f1", "ctrl+t", "ctrl+s", "ctrl+p"),
    *("up", "down", "left", "right", "pageup", "pagedown", "home", "end"),
    *["enter", "escape"] * 7,
    *["y", "down"] * 3,
]
SCREENS = {
    "PickerScreen": "escape",
    "ReviewScreen": "",
    "FragmentsScreen": "r",
    "ViewerScreen": "r enter",
    "Ask": "r enter slash",
    "SearchScreen": "slash 0 1",
    "Compare": "d",
    "Tune": "w",
    "ReplayScreen": "p",
    "Confirm": "U",
    "Sheet": "b",
    "Palette": "ctrl+p",
}
"""The keys that lead to each screen from a session. Every run passes through all of them."""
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


def mend(scribe, whole):
    if scribe.log.is_dir():
        scribe.log.rmdir()
    scribe.log.write_bytes(whole)
    core.cancel(scribe.session())


async def until(app, condition):
    """Pilot's own waits would hang on a screen that closes meanwhile."""
    async with asyncio.timeout(60):
        await asyncio.sleep(0.02)
        while app.is_running and not condition():
            await asyncio.sleep(0.02)
    assert app.is_running


async def send(app, keys):
    burst(app, keys)
    await until(app, lambda: not app.typing)


def click(app, x, y):
    for kind in (events.MouseDown, events.MouseUp):
        app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))


async def open_afresh(app, scribe, whole):
    async with asyncio.timeout(60):
        while len(app.screen_stack) > 2:  # Escape always leads back to the picker.
            await send(app, ["escape"])
    mend(scribe, whole)
    app.review(scribe.log)
    await until(app, lambda: getattr(app.screen, "review", None) and app.focused)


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
    app = app_for()

    async with app.run_test(size=(80, 24), notifications=True) as pilot:
        with patch.object(app, "exit"):
            for screen, keys in SCREENS.items():
                await until(app, lambda: not getattr(app.screen, "doing", ""))
                await open_afresh(app, scribe, whole)
                for key in keys.split():
                    await send(app, [key])
                await until(app, lambda name=screen: type(app.screen).__name__ == name)
                for round in range(4):
                    if round == seed % 2:
                        disturb(scribe, whole, chance)
                    await send(app, chance.choices(KEYS, k=chance.randrange(1, 9)))
                    if chance.random() < 0.2:
                        size = Size(chance.randrange(20, 140), chance.randrange(6, 45))
                        app.post_message(events.Resize(size, size))
                    if chance.random() < 0.3:
                        click(app, *(chance.randrange(side) for side in app.size))
                    assert "Unexpected " not in drawn(pilot) + toast(pilot)
