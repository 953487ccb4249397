"""The rules, on contexts built by hand, with a word for a token."""

import json
from itertools import count

import pytest

from shake_core import Context, Kind, Mark, Message, Part, PartKind, Reason, Role, Settings
from shake_core.model.context import Thinking, Traits
from shake_core.rules.deep import HEADER
from shake_core.rules.plan import make_plan

KEYS = map(str, count())


def words(number):
    return "word " * number


def part(kind, text="", **fields):
    return Part(kind, text, next(KEYS), ("text",), **fields)


def message(role, *parts, **fields):
    return Message(
        next(KEYS),
        role,
        tuple(part(PartKind.TEXT, each) if isinstance(each, str) else each for each in parts),
        **fields,
    )


def step(*output, tool="bash", arguments=None, before=(), **fields):
    identity = next(KEYS)
    call = part(PartKind.CALL, json.dumps(arguments or {"command": "ls"}), name=tool, call_id=identity)
    return [message(Role.ASSISTANT, *before, call), message(Role.TOOL, *output, call_id=identity, **fields)]


def plan(messages, traits=None, deep=False, choices=None, **settings):
    settings = Settings(
        **{"protected_tokens": 0, "tool_text_min_tokens": 100, "assistant_block_min_tokens": 50} | settings
    )
    context = Context.of(messages, traits or Traits())
    return make_plan(
        context, settings, lambda texts: [len(text.split()) for text in texts], deep=deep, choices=choices
    )


FENCE = f"```\n{words(60)}\n```"


@pytest.mark.parametrize(
    ("protected", "window"), [(0, 3), (1, 2), (10, 2), (11, 1), (30, 1), (31, 0), (999, 0)]
)
def test_the_message_that_crosses_the_line_is_protected_whole(protected, window):
    messages = [message(Role.USER, words(size)) for size in (30, 20, 10)]
    assert plan(messages, protected_tokens=protected).window == window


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
    assert made.reasons[-1] is reason and not made.candidates and not made.saved


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        ("Skill", {"skill": "pdf"}, Reason.SKILL),
        ("read", {"file_path": "C:\\skills\\pdf\\SKILL.md"}, Reason.SKILL),
        ("exec_command", {"cmd": "sed -n 1,200p AGENTS.md"}, Reason.SKILL),
        ("shell", {"command": ["bash", "-lc", "ls\ncat docs/CLAUDE.md"]}, Reason.SKILL),
        ("exit_plan_mode", None, Reason.PLAN),
        ("ExitPlanMode", None, Reason.PLAN),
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


@pytest.mark.parametrize(
    ("rule", "thinking", "saved"),
    [
        (Thinking.KEEP, 0, 196),
        (Thinking.DROP_ALL, 30, 226),
        (Thinking.DROP_LATER, 20, 216),
        (Thinking.BLOCKS, 0, 0),
    ],
)
def test_thinking_that_has_to_leave_is_counted_or_blocks_the_shake(rule, thinking, saved):
    messages = [
        *step(words(200), before=[part(PartKind.THINKING, words(10))]),
        message(Role.ASSISTANT, part(PartKind.THINKING, words(20))),
    ]
    made = plan(messages, Traits(rule))
    assert (made.thinking, made.saved, bool(made.refusal)) == (thinking, saved, rule is Thinking.BLOCKS)
    assert made.choose({messages[1].key: False}).saved == 0


def test_freeing_a_little_early_in_a_long_context_shows_its_cost():
    made = plan([message(Role.USER, words(1000)), *step(words(104)), message(Role.USER, words(9996))])
    assert (made.saved, made.recache, made.payback) == (100, 10_000, 900)


def test_a_digest_keeps_the_prose_and_a_line_a_call_but_no_output():
    thinking = part(PartKind.THINKING, "secret " * 50)
    first = step("OUTPUT " * 50, before=[thinking, f"I will list.\n{FENCE}"])
    second = step(
        part(PartKind.IMAGE, name="image/png"),
        tool="write",
        arguments={"path": "a.png", "content": "BODY " * 50},
    )
    (digest,) = plan(
        [message(Role.USER, "Go."), *first, *second, message(Role.ASSISTANT, "Done.")], deep=True
    ).candidates
    assert digest.render("ABCD") == [
        f'{HEADER}\nI will list.\n[Removed text; shake_read ref="A"]\n'
        "- bash ls B\n- write a.png C\n- image/png D\nDone."
    ]
    assert [piece.heading for piece in digest.cuts[1].pieces] == ["thinking", "arguments", "result"]


@pytest.mark.parametrize(
    "middle",
    [
        [message(Role.USER, "Wait.")],
        step(words(500), error=True),
        step("tiny", tool="skill"),
        step(words(500), tool="shake_read"),
        step(words(50))[:1],
    ],
    ids=["user", "error", "skill", "shake_read", "call without a result"],
)
def test_these_break_a_run_and_stay_untouched(middle):
    made = plan([*step(words(50)), *middle, *step(words(50))], deep=True)
    assert [(each.start, each.stop) for each in made.candidates] == [
        (0, 2),
        (2 + len(middle), 4 + len(middle)),
    ]


def test_a_step_that_reaches_into_the_window_is_not_parted():
    made = plan([*step(words(50)), *step(words(500))], deep=True, protected_tokens=1)
    assert made.window == 3 and [(each.start, each.stop) for each in made.candidates] == [(0, 2)]


def test_choices_decide_which_steps_fold():
    kept, skill = step(words(500)), step(words(500), tool="skill")
    made = plan([*kept, *skill], deep=True, choices={kept[1].key: False, skill[1].key: True})
    assert made.reasons[:2] == [Reason.KEPT_STEP, Reason.CHOSEN] and made.candidates[0].start == 2


def test_a_step_that_the_host_cannot_fold_gets_the_standard_shake():
    (candidate,) = plan(step(words(500), foldable=False), deep=True).candidates
    assert candidate.kind is Kind.TOOL_TEXT
