"""The picker, the fragment browser, the viewer and the search."""

import os

import pytest

import shake_core as core
from shake_tui.ui.screens.review import ReviewScreen
from tests.support.live import running
from tests.support.screens import (
    SIZES,
    app_for,
    burst,
    drawn,
    eventually,
    opened,
    press,
    some_sessions,
    toast,
)
from tests.support.scribes import SCRIBES
from tests.support.story import STORY, Look, Run, Say, bulk

pytestmark = pytest.mark.parametrize("size", SIZES)


@pytest.fixture
def shaken():
    scribe = SCRIBES["codex"]().play()
    core.apply(scribe.session())
    return scribe


@pytest.mark.slow
async def test_the_picker_puts_this_folder_first_fills_in_and_filters(size, tmp_path, monkeypatch):
    some_sessions()
    here = SCRIBES["dsh"](99, str(tmp_path)).play()
    os.utime(here.log, (0, 0))
    monkeypatch.chdir(tmp_path)
    with running(here):
        async with opened(size=size) as pilot:
            picker = pilot.app.screen
            assert [entry.title[:8] for entry in picker.shown[:3]] == ["Read alp", "Fix the ", "Move inv"]
            assert [entry.state for entry in picker.shown[:3]] == ["running", "", "pending"]
            assert all(entry.standard for entry in picker.shown)
            await press(pilot, *"BILL", "space", *"codex")
            assert [entry.title for entry in picker.shown] == ["Why is the nightly export twice as slow?"]
            await press(pilot, "enter")
            assert pilot.app.screen.session.host.name == "codex"
            await press(pilot, "escape", "escape")
            assert pilot.app.screen is picker and len(picker.shown) == 6


@pytest.mark.slow
async def test_with_no_sessions_the_picker_says_where_it_looked_and_offers_the_demo(size):
    async with opened(size=size) as pilot:
        assert "No agent sessions found" in drawn(pilot) and ".claude/projects" in "".join(
            drawn(pilot).split()
        )
        await press(pilot, "enter")
        await eventually(
            pilot, lambda: isinstance(pilot.app.screen, ReviewScreen) and pilot.app.screen.review
        )
        assert "Fix the flaky upload test" in drawn(pilot)


@pytest.mark.slow
async def test_the_viewer_pages_finds_copies_and_saves(shaken, size, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = shaken.session()
    ref = session.fragments()[0].ref
    async with opened(shaken.log, size) as pilot:
        await press(pilot, "f", "f", "f", "f", "enter")
        viewer = pilot.app.screen
        for key, offset in (("n", 2048), ("G", 6144), ("n", 6144), ("p", 4096), ("g", 0), ("p", 0)):
            await press(pilot, key)
            assert viewer.page == session.read(ref, offset)
        await press(pilot, "colon", "3", "enter")
        assert "page 3 of 4 · offset 4,096" in drawn(pilot)
        await press(pilot, "colon", "9", "enter")
        assert "no page 9" in toast(pilot)
        await press(pilot, "g", "slash", *"0129", "enter")
        assert viewer.number == 3 and "line 0129" in viewer.pane.text
        await press(pilot, "r")
        assert pilot.app.clipboard == ref
        await press(pilot, "y")
        assert pilot.app.clipboard == bulk("ALPHA")
        await press(pilot, "w", "enter")
        (saved,) = tmp_path.glob("shake-1-*.txt")
        assert saved.read_text() == bulk("ALPHA")
        await press(pilot, "w", "enter")
        assert "exists already" in toast(pilot)
        await press(pilot, "u", "y")
        assert ref not in [fragment.ref for fragment in shaken.session().fragments()]


async def test_the_browser_groups_by_shake_and_undoes_an_older_one(shaken, size):
    first = [fragment.ref for fragment in shaken.session().fragments()]
    second = core.apply(shaken.play(STORY[3:]).session()).refs
    async with opened(shaken.log, size) as pilot:
        await press(pilot, "r")
        listed = [len(entry) if isinstance(entry, list) else entry.ref for entry in pilot.app.screen.entries]
        assert listed == [len(second), *second, len(first), *first]
        await press(pilot, "G", "U", "y")
        assert [fragment.ref for fragment in shaken.session().fragments()] == second


async def test_search_reaches_removed_text_and_opens_its_page(shaken, size):
    async with opened(shaken.log, size) as pilot:
        review = pilot.app.screen
        await press(pilot, "slash", *"0128")
        assert [bool(hit.ref) for hit in pilot.app.screen.hits] == [True, False, False]
        await press(pilot, "enter")
        assert "ALPHA line 0128" in pilot.app.screen.pane.text
        await press(pilot, "escape")
        assert review.review.messages[review.timeline.index].refs


@pytest.mark.slow
async def test_a_folded_image_is_saved_from_the_viewer(size, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scribe = SCRIBES["pi"]().play([("Look.", [[Run("a", "text"), Look()], [Say("Seen.")]]), *STORY[3:]])
    core.apply(scribe.session(), deep=True)
    async with opened(scribe.log, size) as pilot:
        await press(pilot, "r")
        browser = pilot.app.screen
        browser.rows.move_to([getattr(entry, "kind", "") for entry in browser.entries].index("image"))
        await press(pilot, "enter", "w", "enter")
        assert [path.read_bytes() for path in tmp_path.glob("*.png")] == [Look().data]


@pytest.mark.slow
async def test_a_burst_of_keys_takes_effect_in_order(size):
    for number in range(200):
        scribe = SCRIBES["pi"](number).play(
            [(f"{'Odd' if number % 2 else 'Even'} #{number}", [[Say("Yes.")]])]
        )
        os.utime(scribe.log, (1e9 - number,) * 2)
    async with app_for().run_test(size=size) as pilot:
        for keys, title in (
            ([*"odd", "space", *"#199", "enter"], "Odd #199"),  # Before the list has even been read.
            (["escape", *"odx", "backspace", "d", "down", "down", "down", "enter"], "Odd #7"),
        ):
            burst(pilot.app, keys)
            await eventually(pilot, lambda: getattr(pilot.app.screen, "review", None))
            assert pilot.app.screen.review.title == title
            await press(pilot, "escape")


@pytest.mark.slow
async def test_the_picker_follows_sessions_that_come_and_go(size):
    first, second = (SCRIBES["pi"](seed).play([(f"Session {seed}", [[Say("Yes.")]])]) for seed in (1, 2))
    os.utime(first.log, (1e9, 1e9))
    async with opened(size=size) as pilot:
        picker = pilot.app.screen
        SCRIBES["dsh"]().play([("Made later", [[Say("Yes.")]])])
        first.log.unlink()
        await eventually(pilot, lambda: "Made later" in drawn(pilot) and "Session 1" not in drawn(pilot))
        assert picker.shown[picker.rows.cursor].listing.path == second.log


async def test_a_search_says_so_when_the_log_has_gone(shaken, size):
    async with opened(shaken.log, size) as pilot:
        await press(pilot, "slash")
        shaken.log.rename(shaken.log.with_name("elsewhere"))
        await press(pilot, *"0128")
        assert pilot.app.is_running and "No such file" in drawn(pilot)


async def test_paging_in_a_palette_with_no_match_does_not_crash(size):
    async with opened(demo=True, size=size) as pilot:
        await pilot.press("ctrl+p", *"zzzz", "pagedown", "pageup")
        await pilot.pause()
        await pilot.press("pagedown", "escape")
        assert pilot.app.is_running
