"""Digests do not pile up."""

import pytest

from shake_core import Mark, Reason, Role
from shake_core.model.context import Flight, Traits
from shake_core.rules.aftermath import shaken
from shake_core.rules.optional import turn_key
from shake_core.rules.past import NOTICE, RECENT_DIGESTS, RECENT_TOKENS, RECENT_TURNS, STUB
from tests.core.rules.contexts import answer, changed, message, plan, prompt, step, words, work

SILENT = Traits(silent_folds=True)
PROMPT = "Please do the next thing on the list."

ROUNDS = {
    "small steps": lambda: [prompt(PROMPT), *work(), *work(), answer()],
    "one large result": lambda: [prompt(PROMPT), *step(words(900)), answer()],
    "long answers": lambda: [prompt(PROMPT), *work(), answer(words(400))],
    "read-backs": lambda: [prompt(PROMPT), *step(words(900), tool="shake_read"), answer()],
    "one long turn": lambda: [*work(), *work()],
}


def after_rounds(number, next_round, traits=SILENT, messages=()):
    messages, sizes = list(messages), []
    for seq in range(number):
        made = plan([*messages, *next_round()], traits, deep=True)
        messages = shaken(made, seq)[:-1]
        sizes.append(made.total - made.saved)
        assert plan(messages, traits).total == sizes[-1]
    return messages, sizes


@pytest.mark.parametrize("kind", ROUNDS)
def test_the_floor_grows_no_faster_than_the_users_words(kind):
    messages, sizes = after_rounds(50, ROUNDS[kind])
    said = len(PROMPT.split()) * (kind != "one long turn")
    assert sizes[49] - sizes[19] <= 30 * said
    assert sum(each.text == PROMPT for each in messages) == 50 * bool(said)
    assert sum(each.text == NOTICE for each in messages) == 1
    assert not plan(messages, SILENT, deep=True).saved


def test_where_something_must_be_sent_it_is_a_stub():
    messages, sizes = after_rounds(30, ROUNDS["small steps"], Traits())
    assert sizes[29] - sizes[19] == 10 * len(f"{PROMPT} {STUB}".split())
    assert all(each.text for each in messages)


def test_a_first_deep_shake_gives_every_call_its_line():
    made = plan([each for _ in range(30) for each in ROUNDS["small steps"]()], SILENT, deep=True)
    assert [each.reason for each in made.selected] == [Reason.STEP] * 30
    assert not plan(shaken(made), SILENT, deep=True).saved


def test_recent_digests_stay_in_view():
    messages, _ = after_rounds(20, ROUNDS["small steps"])
    assert sum("- bash" in each.text for each in messages) == RECENT_TURNS


def test_what_is_held_in_flight_or_kept_never_becomes_past():
    start = [prompt(), *step("text", tool="skill"), *step("job 7", flight=Flight.JOB), *work()]
    messages, _ = after_rounds(20, ROUNDS["small steps"], messages=start)
    assert messages[:5] == start[:5]

    messages += ROUNDS["small steps"]()
    (oldest, _) = sorted(changed(plan(messages, SILENT, deep=True)))[:2]
    assert messages[oldest].mark is Mark.DIGEST and messages[oldest + 1].role is Role.ASSISTANT
    for index in (oldest, oldest + 1):
        assert index not in changed(plan(messages, SILENT, deep=True, choices={messages[index].key: False}))


@pytest.mark.parametrize(("size", "in_view"), [(100, RECENT_DIGESTS), (RECENT_TOKENS // 4, 4)])
def test_within_one_turn_digests_go_by_their_number_or_their_size(size, in_view):
    digests = [prompt(words(size), mark=Mark.DIGEST) for _ in range(12)]
    made = plan([prompt(), *digests, *work()], SILENT, deep=True)
    assert [(each.start, each.stop, each.reason) for each in made.selected] == [
        (1, 13 - in_view, Reason.PAST),
        (13, 17, Reason.STEP),
    ]


def test_a_result_with_no_call_is_never_folded():
    orphan = message(Role.TOOL, words(90), call_id="gone")
    opening = prompt()
    made = plan([opening, orphan, *work()], SILENT, choices={turn_key(opening): True})
    assert made.saved and 1 not in changed(made)
