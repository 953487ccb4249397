"""The window, the standard shake and what starts unselected."""

import pytest

from shake_core import Kind, Mark, PartKind, Reason, Role
from shake_core.model.context import Traits
from tests.core.rules.contexts import FENCE, answer, changed, message, part, plan, step, words


@pytest.mark.parametrize(
    ("protected", "window"), [(0, 3), (1, 2), (10, 2), (11, 1), (30, 1), (31, 0), (999, 0)]
)
def test_the_message_that_crosses_the_line_is_protected_whole(protected, window):
    messages = [answer(words(size)) for size in (30, 20, 10)]
    assert plan(messages, answered=False, protected_tokens=protected).window == window


def test_a_results_text_blocks_count_together_and_its_images_stay():
    made = plan(step(words(50), part(PartKind.IMAGE), "", words(50)))
    (candidate,) = made.candidates
    assert [cut.tokens for cut in candidate.cuts] == [50, 50]
    assert candidate.saved == made.saved == 100 - 2 * 4
    assert plan(step(words(99), part(PartKind.IMAGE))).reasons[1] is Reason.SMALL


def test_only_large_blocks_leave_a_reply_and_the_marker_is_paid_for():
    reply = message(
        Role.ASSISTANT, "Intro", f"one\n{FENCE}\ntwo\n```\nsmall\n```\n<a>\n{words(60)}\n</a>\nthree"
    )
    (candidate,) = plan([reply], Traits(excerpt_marker="[An excerpt]\n")).candidates
    assert candidate.render(["A", "B"]) == [
        "[An excerpt]\nIntro",
        'one\n[Removed text; shake_read ref="A"]\n'
        'two\n```\nsmall\n```\n[Removed text; shake_read ref="B"]\nthree',
    ]
    assert [cut.kind for cut in candidate.cuts] == [Kind.CODE, Kind.XML]
    assert candidate.saved == 2 * (62 - 4) - 2


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([message(Role.USER, FENCE)], Reason.USER),
        ([message(Role.SYSTEM, FENCE)], Reason.SYSTEM),
        (step(words(500), error=True), Reason.ERROR),
        (step(words(500), tool="shake_read"), Reason.READ_BACK),
        (step(words(500), tool="mcp__shake__shake_read"), Reason.READ_BACK),
        (step(words(500), tool="shake_find"), Reason.READ_BACK),
        (step(words(500), tool="exec", arguments="await tools.mcp__shake__shake_read({})"), Reason.READ_BACK),
        (step(words(500), mark=Mark.SHAKEN), Reason.SHAKEN),
        (step(words(500), editable=False), Reason.FIXED),
        (step(words(4)), Reason.NO_GAIN),
        ([message(Role.USER, FENCE, mark=Mark.DIGEST)], Reason.OWN),
        ([message(Role.ASSISTANT, part(PartKind.THINKING, "hm"), FENCE)], Reason.MIXED),
        ([message(Role.ASSISTANT, FENCE, part(PartKind.IMAGE))], Reason.MIXED),
        (step("ok", before=[FENCE], arguments={"content": words(500)})[:1], Reason.MIXED),
        ([message(Role.ASSISTANT, words(500))], Reason.PROSE),
        ([message(Role.ASSISTANT, "```\n" + words(500), "```")], Reason.PROSE),
    ],
)
def test_no_setting_or_choice_makes_these_candidates(messages, reason):
    made = plan(
        messages,
        choices={each.key: True for each in messages},
        tool_text_min_tokens=0,
        assistant_block_min_tokens=0,
    )
    assert made.reasons[-2] is reason and not made.candidates and not made.saved


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        ("Skill", {"skill": "pdf"}, Reason.SKILL),
        ("read", {"file_path": "C:\\skills\\pdf\\SKILL.md"}, Reason.SKILL),
        ("exec_command", {"cmd": "sed -n 1,200p AGENTS.md"}, Reason.SKILL),
        ("shell", {"command": ["bash", "-lc", "ls\ncat docs/CLAUDE.md"]}, Reason.SKILL),
        ("exit_plan_mode", None, Reason.PLAN),
        ("ExitPlanMode", None, Reason.PLAN),
        ("Read", {"file_path": "/srv/demo/CLAUDE.local.md"}, Reason.SKILL),
        ("Read", {"file_path": "/srv/demo/.claude/rules/style.md"}, Reason.SKILL),
        (
            "exec",
            'await tools.exec_command({cmd: "ls"}); await tools.exec_command({cmd: "cat a/SKILL.md"})',
            Reason.SKILL,
        ),
        ("Read", {"file_path": "/home/me/.claude/plans/fern.md"}, Reason.PLAN),
        ("Write", {"file_path": "C:\\Users\\me\\.claude\\plans\\fern.md"}, Reason.PLAN),
        ("Read", {"file_path": "/home/me/.claude/projects/-srv-demo/memory/style.md"}, Reason.MEMORY),
        ("bash", {"command": "cat ~/.codex/memories/notes.md"}, Reason.MEMORY),
        ("Read", {"file_path": "docs/guide.md"}, Reason.TOOL_TEXT),
        ("Read", {"file_path": "docs/memory/layout.md"}, Reason.TOOL_TEXT),
        ("bash", {"command": "git add AGENTS.md && git commit -m 'Trim AGENTS.md; again'"}, Reason.TOOL_TEXT),
        ("bash", {"command": "git add . && cat AGENTS.md"}, Reason.SKILL),
        ("Read", {"file_path": "AGENTS.MD"}, Reason.SKILL),
        ("Task", None, Reason.REPORT),
        ("subagent", None, Reason.REPORT),
        ("AskUserQuestion", None, Reason.ANSWER),
        ("read", {"file_path": "NOT_AGENTS.md"}, Reason.TOOL_TEXT),
        ("Edit", {"file_path": "AGENTS.md"}, Reason.TOOL_TEXT),
    ],
)
def test_what_the_model_would_not_ask_for_again_starts_unselected(tool, arguments, reason):
    made = plan(step(words(200), tool=tool, arguments=arguments))
    (candidate,) = made.candidates
    assert candidate.reason is reason
    assert made.saved == (0 if reason.is_hold else 196)
    assert made.choose({candidate.key: True}).saved == 196
    assert made.choose({candidate.key: True}).choose({candidate.key: False}).saved == 0


def test_of_a_repeated_load_with_the_same_text_only_the_newest_is_held():
    loads = [each for text in ("old", "new", "new") for each in step(words(200) + text, tool="skill")]
    assert changed(plan(loads)) == {3}


def test_what_the_host_adds_is_paid_for_once():
    messages = [*step(words(104)), *step(words(104))]
    assert plan(messages, Traits(notes=(words(150),))).saved == 50
    assert plan(messages, Traits(notes=(words(200),))).saved == 0


def test_freeing_a_little_early_in_a_long_context_shows_its_cost():
    messages = [message(Role.USER, words(1000)), *step(words(104)), message(Role.USER, words(9996))]
    made = plan(messages, model="deepseek-flash")
    assert (made.saved, made.recache, made.payback) == (100, 10_000, 900)


def test_a_block_or_a_result_that_just_reaches_its_threshold_is_a_candidate():
    assert [bool(plan([answer(FENCE)], assistant_block_min_tokens=n).saved) for n in (62, 63)] == [
        True,
        False,
    ]
    assert [bool(plan(step(words(n))).saved) for n in (100, 99)] == [True, False]


def test_with_no_reply_at_all_everything_is_protected():
    assert plan([message(Role.USER, "Go.")], answered=False).window == 0
