"""Any sequence of operations and new turns keeps the log's promises; any damage gets a message."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shake_core as core
from shake_core import (
    HOSTS,
    Home,
    Mark,
    PartKind,
    Refused,
    Role,
    Session,
    Settings,
    ShakeError,
    paste_key,
    turn_key,
)
from shake_core.model.records import encode_lines
from shake_core.rules.survey import is_prompt
from tests import fixtures
from tests.support.scribes import SCRIBES
from tests.support.story import CODE, XML, Call, Look, Run, Say, Think, bulk

pytestmark = pytest.mark.slow

odd_text = st.text(st.sampled_from('ab \n😀第\u2028"\\`<>'), max_size=30)
long_text = st.builds(
    lambda odd, size: odd + bulk("TEXT", size) + "\ud83d" + odd, odd_text, st.integers(0, 12)
)
prose = st.builds(
    lambda odd, block: Say(f"Said {odd}\n{block}\nend"),
    odd_text,
    st.sampled_from(["", CODE, XML, f"{CODE}\n{XML}"]),
)
call = (
    st.builds(
        Run, st.sampled_from(["a.py", "b.py", "AGENTS.md"]), long_text, st.sampled_from([False] * 5 + [True])
    )
    | st.builds(
        Call,
        st.sampled_from(["write", "shake_read"]),
        st.fixed_dictionaries({"content": long_text}),
        long_text,
    )
    | st.builds(Look)
)
thought = st.lists(st.builds(Think, long_text), max_size=1)
step = st.builds(
    lambda *acts: [act for some in acts for act in some],
    thought,
    st.lists(prose, max_size=1),
    st.lists(call, min_size=1, max_size=3),
)
turn = st.builds(
    lambda steps, think, last: ("Prompt.", [*steps, [*think, last]]),
    st.lists(step, max_size=3),
    thought,
    prose,
)
limits = st.builds(
    Settings, st.sampled_from([0, 0, 200, 1000]), st.sampled_from([0, 60]), st.sampled_from([0, 400])
)
OPERATIONS = [
    "schedule",
    "schedule deep",
    "cancel",
    "apply",
    "apply",
    "apply deep",
    "undo",
    "undo one",
    "turn",
    "turn",
    "compact",
]


def content(message):
    return (
        message.role,
        message.error,
        [
            (part.kind, part.text)
            for part in message.parts
            if part.kind not in (PartKind.THINKING, PartKind.WITHHELD)
        ],
    )


def is_in_order(some, among):
    rest = iter(among)
    return all(item in rest for item in some)


def check_shake(session, before, window, known, deep):
    """The protected messages are as they were, and all else is still there or reads back."""
    messages = session.context.messages
    fixed = [
        content(message)
        for index, message in enumerate(before.messages)
        if index >= window
        or (message.error and not deep)
        or message.role is Role.SYSTEM
        or (message.role is Role.USER and not message.excerpt)
    ]
    assert is_in_order(fixed, map(content, messages))
    present = "".join(part.text for message in messages for part in message.parts)
    removed = "".join(known.values())
    for part in (part for message in before.messages for part in message.parts):
        for piece in part.text.replace(CODE, f"\0{CODE}\0").replace(XML, f"\0{XML}\0").split("\0"):
            assert (
                piece in present
                or piece in removed
                or all(line in present + removed for line in piece.split("\n"))
            )


@pytest.mark.parametrize("host", HOSTS)
@settings(max_examples=40)
@given(
    first=st.lists(turn, min_size=1, max_size=3),
    operations=st.lists(st.tuples(st.sampled_from(OPERATIONS), limits, turn), min_size=4, max_size=10),
)
def test_any_sequence_of_operations(host, first, operations):
    with TemporaryDirectory() as scratch:
        scribe = SCRIBES[host](folder=Path(scratch)).play(first)
        known = {}
        for name, chosen, new_turn in operations:
            session = scribe.session(settings=chosen, home=Home.at(Path(scratch, "shake")))
            earlier, before, request = scribe.log.read_bytes(), session.context, core.status(session).request
            deep = request.action == "deep" if request else name.endswith("deep")
            planned = session.plan(deep=deep, settings=request.settings if request else None)
            standing = [ref for message in before.messages for ref in message.refs]
            verb, _, mode = name.partition(" ")
            if verb in ("schedule", "apply"):
                getattr(core, verb)(session, deep=mode == "deep")
            elif verb == "undo":
                try:
                    core.undo(session, standing[:1] if mode else [])
                except Refused as refusal:
                    assert host == "dsh" and "folded steps" in str(refusal)
            else:
                {
                    "cancel": lambda s=session: core.cancel(s),
                    "turn": lambda t=new_turn: scribe.play([t]),
                    "compact": scribe.compact,
                }[verb]()

            session = scribe.session(home=session.home)
            assert scribe.log.read_bytes().startswith(earlier)
            assert {ref: session.text(ref) for ref in known} == known
            known |= {fragment.ref: session.text(fragment.ref) for fragment in session.fragments()}
            messages = session.context.messages
            asked = [part.call_id for each in messages for part in each.parts if part.kind is PartKind.CALL]
            assert sorted(asked) == sorted(each.call_id for each in messages if each.role is Role.TOOL)
            assert all(ref in each.text for each in messages if "- " in each.text for ref in each.refs)
            assert not any(
                "TEXT line" in line and not line.startswith(("- write", "- shake_read"))
                for each in messages
                if each.mark is Mark.DIGEST
                for line in each.text.split("\n")
            )
            if verb == "apply":
                check_shake(session, before, planned.window, known, deep)
                assert session.plan().total <= planned.total


@pytest.mark.parametrize("host", HOSTS)
@settings(max_examples=25)
@given(
    rounds=st.lists(
        st.tuples(
            turn, limits, st.booleans(), st.sampled_from([None, None, turn_key, paste_key]), st.integers(0, 9)
        ),
        min_size=3,
        max_size=6,
    )
)
def test_any_shake_of_old_digests_turns_and_pastes_keeps_its_promise_and_undoes(host, rounds):
    with TemporaryDirectory() as scratch, patch("shake_core.rules.past.RECENT_TURNS", 1):
        scribe, home, known = SCRIBES[host](folder=Path(scratch)), Home.at(Path(scratch, "shake")), {}
        for (prompt, replies), chosen, undoes, key_of, which in rounds:
            session = scribe.play([(f"{prompt}\n{CODE}", replies)]).session(settings=chosen, home=home)
            before = [content(each) for each in session.context.messages if content(each)[2]]
            prompts = list(filter(is_prompt, session.context.messages))
            plan = session.plan(
                deep=True, choices={key_of(prompts[which % len(prompts)]): True} if key_of else {}
            )
            if plan.refusal or not plan.saved:
                continue
            outcome = core.apply(session, plan)
            assert outcome.saved_tokens >= plan.saved and "Skipped" not in outcome.message
            session = scribe.session(home=home)
            known |= {ref: session.text(ref) for ref in outcome.refs}
            assert {ref: session.text(ref) for ref in known} == known
            if undoes and session.context.traits.unfolds:
                core.undo(session)
                after = scribe.session(home=home).context.messages
                assert [content(each) for each in after if content(each)[2]] == before


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield value, key
        yield from places(child, (*path, key))


JUNK = st.sampled_from(
    [None, 0, -1, 1.5, True, "", "x", "\ud83d", [], [1], {}, {"type": "text"}, 2**70, "delete"]
)


@pytest.mark.parametrize("host", HOSTS)
@settings(max_examples=250)
@given(chance=st.randoms(use_true_random=True), junk=JUNK, shaken=st.booleans())
def test_a_misshapen_record_opens_or_gets_a_message(host, chance, junk, shaken):
    source = fixtures.FOLDER / (f"format-1/{host}/log.jsonl" if shaken else f"{host}.jsonl")
    records = [json.loads(line) for line in source.read_bytes().splitlines()]
    for _ in range(3):
        holder, key = chance.choice(list(places(chance.choice(records))) or [({}, "")])
        if junk == "delete" and holder:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(junk))
    with TemporaryDirectory() as scratch, suppress(ShakeError):
        log = Path(scratch, "log")
        log.write_bytes(before := encode_lines(records))
        session = Session(
            log, home=Home.at(Path(scratch)), count=lambda texts: [len(text) // 3 for text in texts]
        )
        had_messages = bool(session.plan().context.messages)
        for fragment in session.fragments():
            assert session.read(fragment.ref).total_length >= 0
        core.undo(session) if shaken else core.apply(session, deep=chance.random() < 0.5)
        assert log.read_bytes().startswith(before) and bool(Session(log).context.messages) == had_messages
