"""Which steps fold, and what their digest says."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shake_core import Kind, PartKind, Reason
from shake_core.model.context import Binding, Flight, Thinking, Traits
from shake_core.rules.deep import VERBATIM_TOKENS
from shake_core.rules.digests import END, HEADER, LEGEND
from tests.core.rules.contexts import (
    FENCE,
    answer,
    call,
    changed,
    part,
    plan,
    prompt,
    result,
    spans,
    step,
    thought,
    words,
    work,
)


def text_of(fold):
    return fold.render("ABCDEFGH")[0]


def test_a_digest_keeps_recent_prose_and_a_line_a_call_but_no_output():
    first = step("OUTPUT " * 90, before=[thought(300), f"I will list.\n{FENCE}"])
    second = step(
        part(PartKind.IMAGE, name="image/png"),
        tool="write",
        arguments={"path": "/srv/demo/a.png", "content": "BODY " * 50},
    )
    third = step("OUTPUT\n[exit code: 73]", arguments={"command": "sh tests.sh"}, error=True)
    made = plan([prompt(), *first, *second, *third, answer()], deep=True, cwd="/srv/demo")
    (digest,) = made.candidates
    assert text_of(digest).split("\n") == [
        HEADER,
        LEGEND,
        "I will list.",
        '[Removed text; shake_read ref="A"]',
        "- bash ls → ok 2k B",
        "- write a.png → ok 292 C",
        "- image/png D",
        "- bash sh tests.sh → FAILED (exit 73) 48 E",
        END,
    ]
    assert [piece.heading for piece in digest.cuts[1].pieces] == ["thinking", "arguments", "result"]
    assert made.reasons[7] is Reason.FINAL


def test_older_prose_goes_into_the_fragments_and_a_short_answer_stays():
    old = [*step(words(90), before=["Narration."]), answer("The cause is a race. " + words(200))]
    short = [*work(), answer("Fixed.")]
    recent = [*work(), answer(words(VERBATIM_TOKENS))]
    made = plan([prompt(), *old, prompt(), *short, prompt(), *recent], deep=True)
    assert spans(made) == [(1, 4), (5, 9), (11, 15)]
    digest = made.candidates[0]
    assert "Narration" not in text_of(digest) and "- you answered: The cause is a race." in text_of(digest)
    assert [piece.heading for piece in digest.cuts[0].pieces] == ["said", "arguments", "result"]
    assert digest.cuts[1].kind is Kind.REPLY
    assert [LEGEND in text_of(each) for each in made.candidates] == [True, False, False]


@pytest.mark.parametrize(
    "middle",
    [
        [prompt("Wait.")],
        step("tiny", tool="skill"),
        step(words(50))[:1],
        [answer()],
        step("a", foldable=False),
    ],
    ids=["user", "skill", "call without a result", "answer", "not foldable"],
)
def test_these_break_a_run_and_stay(middle):
    made = plan([*work(), *middle, *work()], deep=True)
    assert spans(made) == [(0, 4), (4 + len(middle), 8 + len(middle))]


def test_a_record_that_must_stay_parts_two_runs():
    assert spans(plan([*work(), *step(words(90), reply={"barrier": True})], deep=True)) == [(0, 4), (4, 6)]


@pytest.mark.parametrize("fields", [{"error": True}, {"tool": "shake_read"}, {"tool": "shake_find"}])
def test_old_failures_and_read_backs_fold_though_a_standard_shake_keeps_them(fields):
    messages = step(words(500), **fields)
    assert not plan(messages).saved and spans(plan(messages, deep=True)) == [(0, 2)]


def test_a_step_that_reaches_into_the_window_is_not_parted():
    made = plan([*work(), *step(words(500))], deep=True, protected_tokens=1)
    assert made.window == 5 and spans(made) == [(0, 4)]


def test_the_other_results_of_a_kept_step_get_the_standard_rules():
    skill, bulk = call("skill"), call()
    made = plan([answer(skill, bulk), result(skill, words(500)), result(bulk, words(500))], deep=True)
    assert spans(made) == [(2, 3)] and made.reasons[:2] == [Reason.KEPT_STEP, Reason.SKILL]


def test_choices_decide_which_steps_fold():
    kept, skill = step(words(500)), step(words(500), tool="skill")
    made = plan([*kept, *skill, *work()], deep=True, choices={kept[1].key: False, skill[1].key: True})
    assert spans(made) == [(2, 8)] and made.reasons[0] is Reason.KEPT_STEP


def test_choosing_on_a_deep_plan_plans_again():
    messages = [*step(words(500)), *work()]
    made = plan(messages, deep=True)
    chosen = made.choose({made.candidates[0].key: False})
    assert spans(made) == [(0, 6)] and spans(chosen) == [(2, 6)] and chosen.reasons[0] is Reason.CHOSEN
    assert chosen.saved == plan(messages, deep=True, choices=chosen.choices).saved < made.saved
    assert chosen.choose({messages[0].key: True}).saved == made.saved


def test_what_the_host_adds_to_a_digest_is_paid_for():
    plain = plan(work(), deep=True).saved
    assert plan(work(), Traits(digest_notes=(words(7),)), deep=True).saved == plain - 7
    assert not plan(work(), Traits(digest_notes=(words(200),)), deep=True).candidates


def test_a_host_that_needs_a_result_to_add_its_notes_adds_none_to_failures_alone():
    traits, failures = Traits(digest_notes=(words(7),), digest_needs_result=True), step(words(90), error=True)
    assert plan(failures, traits, deep=True).saved == plan(failures, deep=True).saved
    assert plan(work(), traits, deep=True).saved == plan(work(), deep=True).saved - 7


def test_older_calls_about_one_thing_share_a_line_and_a_command_reads_in_order():
    def on(tool, **arguments):
        return step(words(90), tool=tool, arguments=arguments, error=arguments.pop("fails", False))

    calls = [
        *on("read", path="a.py", offset=40),
        *on("bash", command="make"),
        *on("edit", path="a.py"),
        *on("bash", command="make", fails=True),
        *on("edit", path="a.py"),
    ]
    (digest,) = plan([*calls, answer(words(VERBATIM_TOKENS))], deep=True).candidates
    assert text_of(digest).split("\n")[2:-1] == [
        "- bash make → ok 469 A",
        "- bash make → FAILED 469 B",
        "- read/edit a.py ×3 → ok 1k C",
    ]
    assert [piece.heading for piece in digest.cuts[2].pieces] == ["arguments", "result"] * 3


def test_a_large_failure_in_a_kept_step_keeps_its_two_ends():
    skill, failing = call("skill"), call()
    report = "Exit code 2\n" + "a long line of the report\n" * 200 + "2 failed"
    messages = [answer(skill, failing), result(skill, "text"), result(failing, report, error=True)]
    (trim,) = plan(messages, deep=True).selected
    left = text_of(trim)
    assert left.startswith("Exit code 2\n") and left.endswith("\n2 failed") and 'ref="A"' in left
    assert trim.saved > 1000 and not plan(messages).saved
    assert not plan(messages, deep=True, choices={messages[2].key: False}).saved


def test_the_writes_that_led_to_a_plan_fold_once_it_has_been_presented():
    write = step(words(90), tool="Write", arguments={"file_path": "/home/me/.claude/plans/fern.md"})
    presented = step("Approved.", tool="ExitPlanMode", arguments={"plan": "Port it."})
    assert spans(plan(write, deep=True)) == []
    assert spans(plan([*write, *presented], deep=True)) == [(0, 2)]
    assert spans(plan([*write, *step("Approved.", tool="ExitPlanMode")], deep=True)) == []


def test_a_block_that_we_do_not_know_keeps_its_step_but_a_note_of_a_search_does_not():
    def with_block(name):
        return step(words(90), before=[part(PartKind.OTHER, "{}", name=name)])

    assert spans(plan(with_block("compaction"), deep=True)) == []
    assert spans(plan(with_block("web_search_call"), deep=True)) == [(0, 2)]


@pytest.mark.parametrize(("command", "opening"), [(words(20), HEADER), ("", "[Removed text")])
def test_a_lone_large_result_gets_a_placeholder_where_that_frees_more(command, opening):
    (candidate,) = plan(
        step(words(500), arguments=f'{{"command":"ls","why":"{command}"}}'), deep=True
    ).selected
    assert text_of(candidate).startswith(opening)


def test_a_terse_digest_where_only_that_frees_as_much_as_a_placeholder():
    (candidate,) = plan(step(words(500), arguments={"command": "ls", "why": "a b"}), deep=True).selected
    assert text_of(candidate) == "[Record:\n- bash ls → ok 3k A]"


any_step = st.builds(
    lambda size, thinking, binding, tool, error: step(
        words(size),
        before=[thought(thinking)] * bool(thinking),
        reply={"binding": binding},
        tool=tool,
        error=error,
    ),
    st.sampled_from([1, 30, 105, 500]),
    st.sampled_from([0, 0, 10, 400]),
    st.sampled_from(Binding),
    st.sampled_from(["bash", "bash", "skill", "shake_read"]),
    st.sampled_from([False, False, True]),
)
any_other = st.builds(lambda: [prompt()]) | st.builds(
    lambda size: [answer(f"{words(size)}\n{FENCE}")], st.sampled_from([1, 1500])
)


@given(st.lists(any_step | any_other, max_size=10), st.sampled_from(Thinking), st.sampled_from([0, 40, 600]))
def test_a_deep_shake_never_frees_less_than_a_standard_one(pieces, rule, window):
    messages, traits = [each for piece in pieces for each in piece], Traits(rule, notes=(words(30),))
    standard, deep = (plan(messages, traits, deep=each, protected_tokens=window) for each in (False, True))
    assert deep.saved >= standard.saved
    assert all(index < deep.window for index in changed(deep))


def beside_a_skill(asked, *output, **fields):
    skill = call("skill")
    return [answer(asked, skill), result(asked, *output, **fields), result(skill, "text")]


def test_the_largest_text_of_a_read_back_in_a_kept_step_is_trimmed():
    messages = beside_a_skill(call("shake_read", {"ref": "R"}), "zzz", words(500))
    (trim,) = plan(messages, deep=True).selected
    assert (trim.key, trim.kind, trim.reason) == (messages[1].key, Kind.TOOL_TEXT, Reason.TRIM)
    assert (trim.start, trim.stop, trim.texts[0][0]) == (1, 2, messages[1].parts[1])
    assert [(cut.kind, cut.label) for cut in trim.cuts] == [(Kind.TOOL_TEXT, "shake_read R")]
    assert trim.cuts[0].pieces[0].span == (200, 2300) and trim.saved == 420 - 3


@pytest.mark.parametrize(
    ("output", "fields"),
    [
        ([words(500)], {"editable": False}),
        ([words(500)], {"refs": ("R",)}),
        ([words(500)], {"flight": Flight.JOB}),
        ([words(99)], {}),
        (["a " * 150], {}),
        ([], {}),
    ],
)
def test_these_failures_are_not_trimmed(output, fields):
    assert not plan(beside_a_skill(call(), *output, error=True, **fields), deep=True).candidates


def test_a_result_that_is_chosen_goes_though_its_step_is_kept():
    messages = step(words(500))
    assert not plan(messages, deep=True, choices={messages[0].key: False}).saved
    assert spans(plan(messages, deep=True, choices={messages[0].key: False, messages[1].key: True})) == [
        (1, 2)
    ]


def test_each_step_that_does_not_fold_says_why():
    messages = [
        *step("text", tool="skill"),
        *step("tiny"),
        answer(),
        *step("a", tool="Task"),
        *step(words(50)),
    ]
    assert plan(messages, deep=True, protected_tokens=1).reasons[:9] == [
        *(Reason.KEPT_STEP, Reason.SKILL, Reason.NO_GAIN, Reason.NO_GAIN, Reason.FINAL),
        *(Reason.KEPT_STEP, Reason.REPORT, Reason.WINDOW, Reason.WINDOW),
    ]


def test_recent_prose_is_what_was_said_between_calls_and_in_answers_together():
    def stays(narration):
        later = [*step(words(90), before=[thought(5000), words(narration)]), answer(words(100))]
        return 0 not in changed(plan([answer(words(100)), *later], deep=True))

    assert stays(VERBATIM_TOKENS - 101) and not stays(VERBATIM_TOKENS - 100)


def test_a_reply_of_nothing_but_thinking_folds_with_its_neighbours():
    (digest,) = plan([*work(), answer(thought(30))], deep=True).candidates
    assert digest.stop == 5 and digest.cuts[-1].kind is Kind.THINKING


def test_blocks_that_leave_anyway_do_not_use_up_the_recent_prose():
    messages = [*step(words(90), before=["Reading."]), answer(f"Here:\n```\n{words(2000)}\n```")]
    assert "Reading." in text_of(plan(messages, deep=True).candidates[0])
