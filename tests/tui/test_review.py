"""The review screen, driven by keys, in the smallest size and a large one."""

import re
import threading

import pytest
from rich.cells import cell_len
from textual.widgets import Input

import shake_core as core
from shake_core import Home, Mark, Settings
from shake_core.hosts.transcript import Transcript
from shake_core.store.config import load_settings
from shake_tui.ui.review import State
from shake_tui.ui.screens.dialogs import Confirm
from shake_tui.ui.screens.review import ReviewScreen
from tests.support.live import running
from tests.support.plugin import leave_request
from tests.support.screens import SIZES, app_for, burst, drawn, eventually, opened, press, settle, toast
from tests.support.scribes import SCRIBES, DshScribe
from tests.support.story import STORY, Call, Look, Run, Say, Think, bulk


@pytest.fixture(params=SIZES)
def size(request):
    return request.param


@pytest.fixture
def dsh():
    return DshScribe().play()


def under_cursor(screen):
    return screen.review.messages[screen.timeline.index]


@pytest.mark.slow
async def test_schedule_cancel_apply_and_undo_on_every_host(scribe):
    async with opened(scribe.play().log) as pilot:
        screen = pilot.app.screen
        promised = screen.review.plan.saved
        await press(pilot, "s")
        if screen.review.plan.thinking:
            assert "go for good" in pilot.app.screen.text
            await press(pilot, "y")
        assert "PENDING" in drawn(pilot) and core.status(scribe.session()).request.saved == promised
        await press(pilot, "space")
        assert "frozen" in toast(pilot)
        await press(pilot, "c")
        assert "PENDING" not in drawn(pilot) and core.status(scribe.session()).request is None

        await press(pilot, "a", "enter")  # Cancel has the focus.
        assert not scribe.session().fragments()
        total = screen.review.plan.total
        await press(pilot, "a", "y")
        assert "cannot read what left" in pilot.app.screen.text
        await press(pilot, "n")
        assert screen.review.plan.total == total - promised and under_cursor(screen).mark is Mark.SHAKEN

        await press(pilot, "u", "y")
        assert under_cursor(screen).text == bulk("ALPHA")
        await press(pilot, "g", "u")
        assert ("cannot restore a reply's role" in pilot.app.screen.text) == (scribe.name == "dsh")
        await press(pilot, "y")
        assert not any(message.refs for message in scribe.session().context.messages)


@pytest.mark.slow
async def test_choices_change_the_totals_at_once_and_are_remembered(dsh, size, shake):
    async with opened(dsh.log, size) as pilot:
        screen = pilot.app.screen
        plan = screen.review.plan
        await press(pilot, "space")
        assert screen.review.plan.saved == plan.saved - plan.candidates[0].saved
        assert f"~{screen.review.plan.forecast.after:,}" in drawn(pilot)
        assert dsh.session().plan().saved == screen.review.plan.saved
        await press(pilot, "t")
        assert [each.kind for each in screen.review.plan.selected] == ["assistant-code"]
        await press(pilot, "A")
        assert screen.review.plan.saved == 0
        await press(pilot, "A")
        assert screen.review.plan.saved == plan.saved
        await press(pilot, "N", "space", "g", "j", "space")
        assert len(screen.review.plan.selected) == 4 and "System and developer messages" in toast(pilot)
    assert [each["selected"] for each in shake("plan", dsh.log, "--json").json["candidates"]] == [True] * 4


@pytest.mark.slow
async def test_order_filter_jump_and_mouse(dsh, size):
    async with opened(dsh.log, size) as pilot:
        screen = pilot.app.screen
        plan, timeline = screen.review.plan, screen.timeline
        await press(pilot, "N")
        assert timeline.index == plan.candidates[-1].start
        await press(pilot, "n")
        assert timeline.index == plan.candidates[0].start
        await press(pilot, "o")
        sizes = [screen.review.outline.row_of[index].tokens for index in timeline.order if index >= 0]
        assert sizes == sorted((row.tokens for row in screen.review.outline.rows), reverse=True)
        await press(pilot, "o", "f", "f")
        assert timeline.order == [each.start for each in plan.selected]
        await pilot.click(timeline, offset=(4, 3))
        assert timeline.cursor == 1 and screen.review.state(timeline.index) is State.SPARED
        await press(pilot, "escape")
        await pilot.click(screen.overview, offset=(size[0] - 3, 1))
        assert not timeline.filter and timeline.index >= plan.window


@pytest.mark.slow
async def test_settings_are_tried_live_reverted_and_saved(dsh, size):
    async with opened(dsh.log, size) as pilot:
        screen = pilot.app.screen
        await press(pilot, "w", "0")
        assert screen.review.plan.protected == 0
        await press(pilot, "x", "enter")
        assert "protectedTokens must be" in pilot.app.screen.problem
        await press(pilot, "escape")
        assert screen.review.plan.settings == Settings()
        await press(pilot, "w", "down", "5", "ctrl+s")
        assert load_settings(Home.default().config_file) == screen.review.plan.settings == Settings(4000, 5)


@pytest.mark.slow
async def test_a_deep_shake_on_dsh_warns_first_and_space_keeps_a_step(dsh, size):
    async with opened(dsh.log, size) as pilot:
        screen = pilot.app.screen
        await press(pilot, "d", "enter")
        saved = screen.review.plan.saved
        assert screen.review.plan.deep and saved == dsh.session().plan(deep=True).saved
        await press(pilot, "space")
        assert screen.review.plan.saved < saved
        await press(pilot, "space", "s")
        assert "cannot undo a deep shake" in pilot.app.screen.text
        await press(pilot, "y")
        assert core.status(dsh.session()).request.action == "deep" and screen.review.plan.saved == saved


@pytest.mark.slow
async def test_the_screen_follows_a_live_session(dsh, size):
    async with opened(dsh.log, size) as pilot:
        screen = pilot.app.screen
        await press(pilot, "n")
        key = under_cursor(screen).key
        with running(dsh, busy=True):
            await eventually(pilot, lambda: "running, busy" in drawn(pilot))
            await press(pilot, "s")
            assert "busy" in toast(pilot)
        with running(dsh):
            dsh.play([("A new turn.", [[Say("A new reply.")]])])
            await eventually(pilot, lambda: screen.review.messages[-1].text == "A new reply.")
            assert under_cursor(screen).key == key and "running, idle" in drawn(pilot)
            await press(pilot, "s")
            assert isinstance(pilot.app.screen, Confirm) and "nothing will happen" in pilot.app.screen.text
            await press(pilot, "y")
            assert screen.review.status.installed
        index = screen.timeline.index
        core.apply(dsh.session())
        await eventually(pilot, lambda: screen.review.status.request is None and screen.review.fragments)
        assert screen.timeline.index == index and screen.review.state(index) is State.REMOVED


@pytest.mark.slow
async def test_a_hands_the_shake_to_an_idle_host_and_says_when_it_has_run(dsh):
    dsh.session().setup.install()
    before = dsh.log.read_bytes()
    async with opened(dsh.log) as pilot:
        with running(dsh):
            await eventually(pilot, lambda: "running, idle" in drawn(pilot))
            await press(pilot, "a")
            assert "next model request" in pilot.app.screen.text
            await press(pilot, "y")
            assert "PENDING" in drawn(pilot) and dsh.log.read_bytes() == before
        core.apply_pending(dsh.session())
        await eventually(pilot, lambda: "The request has run" in toast(pilot))


@pytest.mark.slow
async def test_read_only_clears_when_its_cause_has_gone(dsh, monkeypatch):
    async with opened(dsh.log) as pilot:
        with monkeypatch.context() as meanwhile:
            meanwhile.setattr(core.Session, "read_only", "The parent's log is missing.")
            await eventually(pilot, lambda: "READ ONLY" in drawn(pilot))
        await eventually(pilot, lambda: "a applies" in drawn(pilot))


@pytest.mark.slow
async def test_the_confirmation_gives_all_the_thinking_that_is_lost():
    steps = [[Think(bulk("THOUGHT", 30)), Run(f"file{n}.txt", bulk("X", 40))] for n in range(12)]
    scribe = SCRIBES["claude-code"]().play([("Go.", [*steps, [Say("Done.")]]), *STORY[3:]])
    before = scribe.session().plan(deep=True)
    async with opened(scribe.log, deep=True) as pilot:
        await press(pilot, "a")
        said = int(
            re.search(r"~([\d,]+) tokens of thinking go for good", pilot.app.screen.text)[1].replace(",", "")
        )
        await press(pilot, "y", "n", "U", "y")
    gone = before.total - scribe.session().plan().total
    assert gone > 3000 and said == pytest.approx(before.forecast.meter.scale(gone), rel=0.02)


async def test_the_screen_warns_before_it_resumes_a_foreign_log(home, tmp_path, monkeypatch):
    (home / "pi").touch(0o755)
    monkeypatch.setenv("PATH", str(home))
    async with opened(SCRIBES["pi"](1, str(tmp_path), tmp_path / "sent").play().log) as pilot:
        await press(pilot, "R")
        assert "not in your pi folder" in pilot.app.screen.text and str(tmp_path) in pilot.app.screen.text


async def test_a_failure_is_shown_until_it_is_cleared(dsh, size):
    core.schedule(session := dsh.session())
    session.slot.fail("The core [/] did not answer.")
    async with opened(dsh.log, size) as pilot:
        assert "FAILED" in drawn(pilot) and "core [/] did" in drawn(pilot)
        await press(pilot, "c")
        assert "FAILED" not in drawn(pilot)


async def test_the_plugins_request_is_shown_and_can_be_run(dsh, size):
    leave_request(dsh.log)
    async with opened(dsh.log, size) as pilot:
        assert "dsh-shake left it" in drawn(pilot)
        await press(pilot, "a", "y", "n")
        assert len(pilot.app.screen.review.fragments) == 4 and "PENDING" not in drawn(pilot)


async def test_thinking_has_a_line_of_its_own(size):
    async with opened(SCRIBES["claude-code"]().play().log, size) as pilot:
        await press(pilot, "g", "j")
        assert "leaves with any shake" in drawn(pilot) and "go for good" in pilot.app.screen.preview.text


@pytest.mark.slow
async def test_log_text_is_never_markup_or_an_escape_sequence(scribe, size):
    nasty = "[/] [b + \x1b[31m第😀\ud83d\x9b"
    scribe.play(
        [
            (
                nasty,
                [
                    [Call(nasty, {"path": nasty}, nasty + bulk("X")), Run(nasty, nasty, error=True)],
                    [Say(nasty)],
                ],
            ),
            *STORY[3:],
        ]
    )
    async with opened(scribe.log, size) as pilot:
        for keys in (
            [],
            ["enter"],
            ["escape", "b"],
            ["escape", "slash", "[", "/"],
            ["escape", "a", "y", "n", "r"],
            ["u"],
        ):
            await press(pilot, *keys)
            screen = drawn(pilot)
            assert "[/] [b +" in screen and not set(screen) & {"\x1b", "\x9b", "\ud83d"}
            assert {cell_len(line) for line in screen.split("\n")} == {size[0]}


@pytest.mark.slow
async def test_a_huge_line_is_previewed_and_paged(scribe):
    scribe.play(
        [("Go.", [[Look(data=b"\0" * 7_500_000), Run("one.json", "ab,{" * 500_000)], [Say("Done.")]])]
    )
    async with opened(scribe.log, overrides={"protectedTokens": 0}) as pilot:
        assert "1,988,000 more characters" in pilot.app.screen.preview.text
        await press(pilot, "enter", "G")
        assert "page 977 of 977" in drawn(pilot)


@pytest.mark.slow
async def test_a_log_that_breaks_gets_a_message_and_one_that_is_mended_comes_back(size):
    log = SCRIBES["pi"]().play().log
    good = log.read_bytes()
    async with opened(log, size) as pilot:
        log.write_bytes(b"[/] oops\n")
        await eventually(pilot, lambda: "esc goes back" in drawn(pilot))
        await press(pilot, "s", "space", "n")
        log.write_bytes(good)
        await eventually(pilot, lambda: "will go" in drawn(pilot))


async def test_a_long_load_shows_progress_and_can_be_left(dsh, monkeypatch):
    left = threading.Event()

    def endless(_, progress):
        try:
            while not left.wait(0.01):
                progress(0.4)
        finally:
            left.set()

    monkeypatch.setattr(Transcript, "read", endless)
    async with app_for(dsh.log).run_test() as pilot:
        while "40%" not in drawn(pilot):
            await pilot.pause(0.05)
        await pilot.press("escape")
    assert left.wait(10)


async def test_keys_typed_ahead_reach_the_search_and_open_nothing_twice(dsh):
    async with opened(dsh.log) as pilot:
        burst(pilot.app, ["slash", *"squad"])
        await settle(pilot)
        assert (
            pilot.app.screen.query_one(Input).value == "squad" and core.status(dsh.session()).request is None
        )
        await press(pilot, "escape")
        burst(pilot.app, "ddd")
        await settle(pilot)
        await press(pilot, "escape")
        assert isinstance(pilot.app.screen, ReviewScreen)


@pytest.mark.parametrize("tiny", [(20, 5), (40, 24)])
@pytest.mark.slow
async def test_a_window_that_is_too_small_does_not_crash(dsh, tiny):
    async with opened(dsh.log, tiny) as pilot:
        for key in ("d", "w", "b", "r", "a", "slash", "enter", "question_mark"):
            await press(pilot, key)
            assert len(drawn(pilot).split("\n")) == tiny[1]
            await press(pilot, "escape")


@pytest.mark.slow
async def test_the_palette_runs_what_the_keys_do(dsh):
    async with opened(dsh.log) as pilot:
        await pilot.press("ctrl+p", *"order by time")
        await pilot.app.workers.wait_for_complete()
        await pilot.pause(0.5)
        await pilot.press("enter")
        await eventually(pilot, lambda: "largest first" in drawn(pilot))


async def test_the_resume_key_leaves_with_the_log(dsh, home, monkeypatch):
    (home / "dsh").touch(0o755)
    monkeypatch.setenv("PATH", str(home))
    async with opened(dsh.log) as pilot:
        await press(pilot, "R")
        await pilot.press("y")
        await settle(pilot)
    assert pilot.app.return_value == dsh.log


@pytest.mark.slow
async def test_the_demo_has_every_kind_of_row_and_leaves_nothing_behind(home):
    async with opened(demo=True) as pilot:
        review, log = pilot.app.screen.review, pilot.app.screen.session.path
        assert {review.state(index) for index in range(len(review.messages))} == set(State) - {State.FIXED}
        reasons = {reason.name for reason in review.plan.reasons}
        assert reasons >= {"SYSTEM", "USER", "ERROR", "READ_BACK", "SKILL", "BLOCKS", "MIXED", "SMALL"}
        await press(pilot, "i", "w", "ctrl+s", "a", "y", "U", "y", "d", "enter", "a", "y")
        assert "Removed" in toast(pilot)
    assert not log.exists() and not list(home.iterdir())
