"""The timeline's rows and turns, and what only the user can choose."""

import re

import pytest

import shake_core as core
from shake_core import Context, Kind, Message, Part, PartKind, Reason, Role
from shake_core.model.context import Traits
from shake_tui.ui.outline import make_outline
from shake_tui.ui.widgets.timeline_rows import FIXED_LINE
from tests.support.screens import drawn, opened, press, toast
from tests.support.scribes import SCRIBES
from tests.support.story import STORY, Run, Say, Think, bulk


def long_session(turns=25, steps=20):
    return [
        (
            f"Task {turn}.",
            [*([Run(f"t{turn}s{step}.txt", bulk("X", 5))] for step in range(steps)), [Say("Done.")]],
        )
        for turn in range(turns)
    ]


def sizes_in_view(pilot):
    """The figures of the timeline's `~tokens` column, as they are drawn."""
    timeline = pilot.app.screen.timeline
    heading, *lines = map(timeline.render_line, range(timeline.size.height))
    end = heading.text.index("~tokens") + len("~tokens")
    found = (re.search(r" ([\d,]+)$", line.crop(0, end).text) for line in lines if "──" not in line.text)
    return [int(each[1].replace(",", "")) for each in found if each]


@pytest.mark.slow
async def test_a_call_and_its_result_share_a_row_and_the_rows_add_up_to_the_headline(scribe):
    scribe.play(
        [STORY[0], ("Again.", [[Think("Hm."), Run("again.txt", "short")], [Say("Fine.")]]), *STORY[1:]]
    )
    async with opened(scribe.log, (120, 60)) as pilot:
        total = pilot.app.screen.review.plan.forecast.before
        assert f"~{total:,}" in drawn(pilot) and sum(sizes_in_view(pilot)) == total
        lines = drawn(pilot).split("\n")
        turn = next(at for at, line in enumerate(lines) if "▾ Again." in line)
        assert "cat again.txt" in lines[turn + 1] and "Fine." in lines[turn + 2]
        await press(pilot, "z")
        assert sum(sizes_in_view(pilot)) == total and "again.txt" not in drawn(pilot)
        await press(pilot, "o")
        assert sum(sizes_in_view(pilot)) == total


@pytest.mark.slow
async def test_five_hundred_steps_open_as_their_turns():
    async with opened(SCRIBES["pi"]().play(long_session()).log, (120, 45), deep=True) as pilot:
        timeline = pilot.app.screen.timeline
        assert all(f"▸ Task {turn}." in drawn(pilot) for turn in range(25)) and "20 calls" in drawn(pilot)
        await press(pilot, "j", "enter", "j")
        assert "cat t1s0.txt" in drawn(pilot) and "t0s0" not in drawn(pilot).split("│")[1]
        await press(pilot, "left")
        assert timeline.heading is pilot.app.screen.review.outline.turns[1] and "▾" not in drawn(pilot)
        await press(pilot, "slash", *"t7s13", "enter", "escape")
        assert "cat t7s13.txt" in pilot.app.screen.preview.border_title and "▾ Task 7." in drawn(pilot)


async def test_space_on_a_turn_keeps_its_candidates_and_no_others():
    async with opened(SCRIBES["dsh"]().play().log) as pilot:
        await press(pilot, "left", "space")
        assert [each.kind for each in pilot.app.screen.review.plan.selected] == [Kind.CODE]
        await press(pilot, "g")
        assert (
            pilot.app.screen.timeline.line == FIXED_LINE and "Every request" in pilot.app.screen.preview.text
        )


@pytest.mark.slow
async def test_a_large_removed_figure_is_not_cut():
    scribe = SCRIBES["dsh"]().play(
        [("Read.", [[Run("big.txt", bulk("BIG", 11_000))], [Say("Read.")]]), *STORY[3:]]
    )
    core.apply(scribe.session())
    async with opened(scribe.log, (80, 24)) as pilot:
        was = max(pilot.app.screen.review.was)
        assert was > 100_000 and f"was {core.short(was)} " in drawn(pilot)


@pytest.mark.slow
async def test_a_whole_turn_goes_only_by_choice_and_only_once():
    scribe = SCRIBES["pi"]().play()
    async with opened(scribe.log) as pilot:
        screen = pilot.app.screen
        await press(pilot, "left")
        assert "x takes the whole turn out" in screen.preview.text
        await press(pilot, "x")
        assert screen.review.plan.reasons[screen.timeline.index] is Reason.TURN
        assert Reason.TURN not in scribe.session().plan().reasons  # No `/shake` would take it.
        await press(pilot, "a", "y", "n")
        assert STORY[0][0] not in [message.text for message in scribe.session().context.messages]
        assert scribe.session().find(STORY[0][0]).matches
        await press(pilot, "U", "y")
        assert STORY[0][0] in [message.text for message in screen.review.messages]
        assert Reason.TURN not in screen.review.plan.reasons


@pytest.mark.slow
async def test_a_long_paste_can_be_chosen_where_the_host_allows(scribe):
    prompt = f"Why does this fail?\n\n```\n{bulk('PASTE')}```\n\nIt worked before."
    async with opened(
        scribe.play([(prompt, [[Run("a.txt", bulk("A"))], [Say("Fixed.")]]), *STORY[3:]]).log
    ) as pilot:
        await press(pilot, "v")
        if not scribe.session().context.traits.edits_prompts:
            assert "does not let your own messages be edited" in toast(pilot)
            return
        await press(pilot, "a", "y", "n")
        (kept,) = [each.text for each in scribe.session().context.messages if "Why does" in each.text]
        assert "PASTE line" not in kept and kept.endswith("It worked before.")


@pytest.mark.parametrize(("host", "undoable"), [("dsh", False), ("pi", True)])
@pytest.mark.slow
async def test_undo_is_advised_only_where_it_will_work(host, undoable):
    scribe = SCRIBES[host]().play(long_session(4, 20))
    core.apply(scribe.session(), deep=True)
    async with opened(scribe.log, deep=True) as pilot:
        screen = pilot.app.screen
        assert ("U undoes" in drawn(pilot)) == undoable
        await press(pilot, "f", "f", "f", "f", "g")
        assert "Enter reads it" in screen.preview.text and ("puts it back" in screen.preview.text) == undoable
        await press(pilot, "r", "g")
        assert ("u puts it back" in drawn(pilot)) == ("u undo" in drawn(pilot)) == undoable
        await press(pilot, "j", "enter")
        assert ("u undo" in drawn(pilot)) == undoable


def test_work_that_goes_on_from_a_summary_is_a_turn_too():
    def message(key, role, kind=PartKind.TEXT):
        return Message(
            key, role, (Part(kind, "text", key, (), call_id="call"),), "call" * (role is Role.TOOL)
        )

    roles = [Role.SYSTEM, Role.SYSTEM, Role.ASSISTANT, Role.TOOL, Role.USER, Role.ASSISTANT]
    messages = [
        message(str(at), role, PartKind.CALL if at == 2 else PartKind.TEXT) for at, role in enumerate(roles)
    ]
    outline = make_outline(Context.of(messages, Traits()), [[1]] * len(messages))
    assert [[row.members for row in turn.rows] for turn in outline.turns] == [[[0, 1], [2, 3]], [[4], [5]]]


async def test_an_earlier_shake_that_could_be_undone_does_not_vouch_for_the_last():
    scribe = SCRIBES["dsh"]().play()
    core.apply(scribe.session())
    session = scribe.play(long_session(3, 30)).session()
    earlier = {message.key: False for message in session.context.messages if message.refs}
    core.apply(session, session.plan(deep=True, choices=earlier))
    async with opened(scribe.log) as pilot:
        assert (
            pilot.app.screen.review.undoable and "SHAKEN" in drawn(pilot) and "U undoes" not in drawn(pilot)
        )
