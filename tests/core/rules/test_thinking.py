"""What a shake does to thinking, reply by reply."""

import pytest

from shake_core import PartKind, Reason
from shake_core.model.context import Binding, Thinking, Traits
from shake_core.model.usage import Usage
from tests.core.rules.contexts import answer, changed, part, plan, step, thought, words, work

FREE, REJECTED, DROPPED = Binding.FREE, Binding.REJECTED, Binding.DROPPED


def around_an_edit(before, *after):
    """Thinking of 10 tokens before a result that frees 196, then of 20 and 40."""
    return [
        *step(words(200), before=[thought(10)], reply={"binding": before}),
        *[answer(thought(size), "Done.", binding=each) for size, each in zip((20, 40), after, strict=False)],
    ]


@pytest.mark.parametrize(
    ("rule", "bindings", "removed", "lost"),
    [
        (Thinking.DROP_ALL, (FREE, FREE), [], 0),
        (Thinking.DROP_ALL, (REJECTED, FREE), [], 0),
        (Thinking.DROP_ALL, (FREE, REJECTED, FREE), [0, 2, 3], 70),
        (Thinking.DROP_LATER, (REJECTED, REJECTED, REJECTED), [2, 3], 60),
        (Thinking.DROP_LATER, (FREE, FREE, REJECTED), [3], 40),
        (Thinking.DROP_LATER, (REJECTED, FREE, FREE), [], 0),
        (Thinking.BLOCKS, (REJECTED, FREE), [], 0),
    ],
)
def test_only_thinking_that_an_edit_invalidates_leaves(rule, bindings, removed, lost):
    messages = around_an_edit(*bindings)
    made = plan(messages, Traits(rule))
    assert (list(made.thinking_loss.removed), made.thinking, made.saved) == (removed, lost, 196 + lost)
    assert not made.refusal and [index for index in range(4) if made.loses_thinking(index)] == removed
    kept = made.choose({messages[1].key: False})
    assert (kept.saved, kept.thinking) == (0, 0)


@pytest.mark.parametrize("rule", [Thinking.BLOCKS, Thinking.KEEP])
@pytest.mark.parametrize("deep", [False, True])
def test_bound_thinking_that_cannot_leave_blocks_what_comes_before_it(rule, deep):
    messages = around_an_edit(FREE, REJECTED)
    made = plan(messages, Traits(rule), deep=deep)
    assert made.refusal and not made.saved
    later = plan([*messages, *step(words(300))], Traits(rule), deep=deep)
    assert not later.refusal and later.saved == 296 and changed(later) == {4}
    assert deep or later.reasons[1] is Reason.BOUND


def sealed(tokens, binding, model):
    """The fields of a reply whose thinking has no text, and was billed at so many tokens."""
    usage = Usage(model, 0, 0, tokens, 0, reasoning=tokens)
    return part(PartKind.THINKING, sealed=4000), {"binding": binding, "usage": usage}


def test_reasoning_that_the_provider_will_drop_is_reported_and_left_in_the_log():
    thinking, fields = sealed(700, DROPPED, "gpt-6.2-sol")
    made = plan([*step(words(200)), answer(thinking, "Done.", **fields)], model="gpt-6.2-sol")
    loss, size = made.thinking_loss, made.part_tokens[2][0]
    assert size > 600 and (loss.lost, loss.dropped, loss.unreadable) == (size, size, size)
    assert made.saved == 196 + size
    assert not loss.removed and made.loses_thinking(2)
    assert "silently drop" in loss.sentences()[0] and "cannot be read back" in loss.sentences()[1]


def test_thinking_inside_folded_steps_counts_as_lost_once():
    messages = [
        *step(words(90), before=[thought(800)], reply={"binding": REJECTED}),
        answer(thought(5), "Done.", binding=REJECTED),
    ]
    made = plan(messages, Traits(Thinking.DROP_ALL), deep=True)
    assert (made.thinking, made.thinking_loss.freed) == (805, 5)
    assert made.saved == made.candidates[0].saved + 5
    assert "~805 tokens" in made.thinking_loss.sentences()[0]
    assert "can still be read back" in made.thinking_loss.sentences()[1]


def test_sealed_thinking_that_nothing_binds_is_not_lost_by_a_fold_but_cannot_be_read():
    thinking, fields = sealed(700, FREE, "claude-opus-4-8")
    made = plan([*step("ok", before=[thinking], reply=fields), *work()], deep=True, model="claude-opus-4-8")
    assert made.thinking == 0 and made.thinking_loss.unreadable == made.part_tokens[0][0] > 400


def test_sealed_thinking_fills_only_the_window_of_a_deep_shake():
    thinking, fields = sealed(7000, FREE, "claude-opus-5-6")
    messages = [*step(words(200)), answer(thinking, "Done.", **fields)]
    assert [plan(messages, deep=deep, protected_tokens=100).window for deep in (False, True)] == [1, 2]


def test_thinking_is_no_reason_for_a_shake_that_would_add_more_than_it_takes():
    messages = [*step(words(104)), answer(thought(5000), "Done.", binding=REJECTED)]
    assert plan(messages, Traits(Thinking.DROP_ALL, notes=(words(100),))).saved == 0


def test_the_blocks_of_one_reply_add_up():
    made = plan(
        [*step(words(200)), answer(thought(20), thought(7), binding=REJECTED)], Traits(Thinking.DROP_LATER)
    )
    assert (made.thinking, list(made.thinking_loss.removed)) == (27, [2])


def test_the_result_just_after_thinking_that_blocks_can_still_go():
    messages = [*step(words(200)), *step(words(200), before=[thought(5)], reply={"binding": REJECTED})]
    assert changed(plan(messages, Traits(Thinking.BLOCKS))) == {3}


def test_thinking_that_can_be_read_fills_the_window():
    assert plan([*step(words(200)), answer(thought(99), "Done.")], protected_tokens=100).window == 2
