"""Whole turns and pastes, which only the user selects."""

import pytest

from shake_core import Kind, PartKind, Reason
from shake_core.model.context import Traits
from shake_core.rules.optional import paste_key, turn_key
from tests.core.rules.contexts import FENCE, answer, changed, part, plan, prompt, spans, step, words, work

ABLE = Traits(silent_folds=True, edits_prompts=True)
LOG = "\n".join(f"line {number} of the log" for number in range(200))


@pytest.mark.parametrize("deep", [False, True])
def test_no_default_and_no_choice_of_a_message_selects_one(deep):
    messages = [prompt(LOG, part(PartKind.IMAGE)), *work(), answer()]
    made = plan(messages, ABLE, deep=deep, choices={each.key: True for each in messages})
    assert 0 not in made.candidate_at and made.turn_offer(0) and made.paste_offer(0)


@pytest.mark.parametrize("deep", [False, True])
def test_a_chosen_turn_goes_whole_even_from_the_window(deep):
    first, second = (
        [prompt(), answer()],
        [prompt("Try the cache."), *step("text", tool="skill"), *work(), answer()],
    )
    made = plan([*first, *second], ABLE, deep=deep, answered=False, protected_tokens=9999)
    chosen = made.choose({turn_key(second[0]): True})
    (fold,) = chosen.selected
    assert (fold.start, fold.stop, fold.reason, fold.saved) == (2, 10, Reason.TURN, chosen.saved)
    assert made.turn_offer(2) == [fold] and fold.label == "Turn: Try the cache."
    assert [cut.kind for cut in fold.cuts] == [Kind.PROMPT, Kind.CALL, Kind.REPLY]
    assert not chosen.choose({fold.key: False}).saved


def test_what_the_user_keeps_stays_in_a_chosen_turn():
    messages = [prompt(), *work(), *work()]
    made = plan(messages, ABLE, choices={turn_key(messages[0]): True, messages[4].key: False})
    assert spans(made) == [(0, 3), (5, 10)]


def test_a_prompt_that_has_had_no_reply_offers_nothing():
    messages = [prompt(), answer(), prompt(LOG, part(PartKind.IMAGE))]
    choices = {turn_key(messages[2]): True, paste_key(messages[2]): True}
    assert not changed(plan(messages, ABLE, answered=False, choices=choices))


def test_a_paste_leaves_the_users_words_around_it():
    message = prompt(f"Why this?\n{FENCE}\nThanks.", f"Look:\n{LOG}\nFix it.", part(PartKind.IMAGE), "Short.")
    (edit,) = plan([message], ABLE, choices={paste_key(message): True}).selected
    fenced, bare, image = edit.render("ABC")
    assert fenced == 'Why this?\n[Removed text; shake_read ref="A"]\nThanks.'
    assert bare.startswith("Look:\nline 0 ") and bare.endswith("\nFix it.") and len(bare) < 450
    assert 'log\n[Removed text; shake_read ref="B"]\nline' in bare and 'ref="C"' in image
    assert [cut.kind for cut in edit.cuts] == [Kind.PROMPT, Kind.PROMPT, Kind.IMAGE]


def test_no_paste_is_offered_where_the_host_cannot_edit_it_or_there_is_none():
    assert plan([prompt(LOG)]).paste_offer(0) is None
    assert plan([prompt(LOG, editable=False)], ABLE).paste_offer(0) is None
    assert plan([prompt(words(90))], ABLE).paste_offer(0) is None
    assert plan([answer(LOG)], ABLE).paste_offer(0) is None
