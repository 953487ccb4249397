"""A change as `context_edit` entries."""

import json
import shutil

import pytest

import shake_core as core
from shake_core import PartKind, Refused, Role, Session, Settings
from shake_core.model.context import Mark
from tests import fixtures
from tests.support.scribes import PiScribe
from tests.support.story import STORY, Run, Say, Think, bulk
from tests.support.wire import agent_side

ALL = Settings(protected_tokens=0)
OLDER_CLAUDE = {"api": "anthropic-messages", "provider": "anthropic", "model": "claude-sonnet-4-5"}
GPT = {"api": "openai-responses", "provider": "openai", "model": "gpt-5.5"}


def entries(pi):
    return list(map(json.loads, pi.log.read_bytes().splitlines()))


def thoughts(pi):
    parts = (part for each in pi.session().context.messages for part in each.parts)
    return [part.text for part in parts if part.kind is PartKind.THINKING]


def digests(pi):
    return [each for each in pi.session().context.messages if each.mark is Mark.DIGEST]


def work(number):
    steps = [[Think(f"Step {number}.{n}"), Run(f"{number}-{n}.txt", bulk(f"W{number}{n}"))] for n in range(2)]
    return [(f"Task {number}.", [*steps, [Say(f"Task {number} is done.")]])]


def on(route):
    pi = PiScribe()
    pi.route = route
    return pi


@pytest.mark.parametrize("deep", [False, True])
def test_every_entry_stays_on_the_branch(pi, deep):
    before = [entry["id"] for entry in entries(pi)[1:]]
    core.apply(pi.session(), deep=deep)
    added = entries(pi)[len(before) + 1 :]
    assert [entry["type"] for entry in added] == ["custom", *["context_edit"] * (len(added) - 1)]
    assert [entry.id for entry in pi.session().transcript.branch.path] == before + [e["id"] for e in added]


def test_a_digest_is_the_result_of_a_call_and_leaves_out_a_withdrawn_reply():
    steps = [[Say("KEPT prose."), Run(f"{n}.txt", bulk("A"))] for n in range(4)]
    pi = PiScribe().play([("Go.", [[Say("WITHDRAWN")], *steps, [Say("Done.")]])])
    pi.add("context_edit", targetId=pi.session().context.messages[1].key, replacement=None)
    core.apply(pi.session(settings=ALL), deep=True)
    context = pi.session().context
    _, call, digest = context.messages[:3]
    assert (call.mark, digest.role, digest.call_id) == (Mark.CONTROL, Role.TOOL, call.parts[0].call_id)
    assert [(part.name, part.text) for part in call.parts] == [("shake_find", '{"query":""}')]
    assert "KEPT prose." in digest.text and "WITHDRAWN" not in str(agent_side(context))
    core.undo(pi.session())
    assert "WITHDRAWN" not in str(agent_side(pi.session().context))


@pytest.mark.parametrize(
    ("route", "item", "thinks", "role"),
    [
        (GPT, "|fc_1", False, Role.TOOL),
        (GPT, "|fc_1", True, Role.ASSISTANT),
        (GPT, "|ctc_1", False, Role.ASSISTANT),
        (
            {"api": "google-generative-ai", "provider": "google", "model": "gemini-3"},
            "",
            False,
            Role.ASSISTANT,
        ),
    ],
)
def test_a_call_that_its_provider_would_not_take_renamed_carries_no_digest(route, item, thinks, role):
    pi = on(route).play([("Go.", [[*[Think("Hm.")] * thinks, Run("a.txt", bulk("A"))], [Say("Done.")]])])
    call_id = pi.session().context.messages[2].call_id.encode()
    pi.log.write_bytes(pi.log.read_bytes().replace(call_id, call_id + item.encode()))
    before = agent_side(pi.session().context)
    core.apply(pi.session(settings=ALL), deep=True)
    assert [each.role for each in digests(pi)] == [role]
    core.undo(pi.session())
    assert agent_side(pi.session().context) == before


def test_only_the_thinking_of_a_model_that_binds_it_leaves():
    pi = on(GPT).play(work(1))
    pi.route = PiScribe(seed=2).route
    pi.play([("An opinion?", [[Think("Bound."), Say("Fine.")]])])
    pi.route = GPT
    pi.play(work(2))
    core.apply(pi.session(settings=ALL))
    assert thoughts(pi) == ["Step 1.0", "Step 1.1", "Step 2.0", "Step 2.1"]
    pi.add("model_change", provider="loopback", modelId="claude-scripted")
    session = pi.session()
    assert thoughts(pi) == [] and any("Bound." in session.text(each.ref) for each in session.fragments())


@pytest.mark.parametrize("deep", [False, True])
def test_an_older_claude_gets_everything_back(deep):
    pi = on(OLDER_CLAUDE).play()
    before = agent_side(pi.session().context)
    core.apply(pi.session(), deep=deep)
    assert "Three at once." in thoughts(pi)
    core.undo(pi.session())
    assert agent_side(pi.session().context) == before


def test_undos_walk_back_through_shakes_folds_and_folded_digests():
    pi, views = on(OLDER_CLAUDE), []
    for number in range(12):
        pi.play(work(number))
    small = Settings(protected_tokens=30_000), Settings(protected_tokens=20_000), Settings(), ALL
    for settings, deep in zip(small, (False, True, True, True), strict=True):
        views.append(agent_side(pi.session().context))
        assert core.apply(pi.session(settings=settings), deep=deep).refs
    for view in reversed(views):
        core.undo(pi.session())
        assert agent_side(pi.session().context) == view
    assert not pi.session().fragments()


def test_an_unfold_brings_back_another_extensions_edit_and_not_that_of_another_branch():
    pi = on(OLDER_CLAUDE).play(work(1))
    result = pi.session().context.messages[2].key
    pi.add("context_edit", targetId=result, replacement={"content": "(pruned)"})
    leaf = pi.log.read_bytes().splitlines(keepends=True)[-1]
    pi.add("context_edit", targetId=result, replacement={"content": "(elsewhere)"})
    pi.log.write_bytes(pi.log.read_bytes() + leaf)
    before = agent_side(pi.session().context)
    core.apply(pi.session(settings=ALL), deep=True)
    core.undo(pi.session())
    assert agent_side(pi.session().context) == before and ("result", "(pruned)") in before


@pytest.mark.parametrize("operation", ["shake", "deep", "undo"])
def test_a_pi_that_dies_in_the_middle_of_a_batch_leaves_a_request_that_is_accepted(pi, operation):
    if operation == "undo":
        core.apply(pi.session(), deep=True)
        pi.play(work(1))
    start, previous = len(entries(pi)), pi.session().context.messages
    core.undo(pi.session()) if operation == "undo" else core.apply(pi.session(), deep=operation == "deep")
    lines = pi.log.read_bytes().splitlines(keepends=True)
    assert len(lines) > start + 3
    for end in range(start, len(lines) + 1):
        pi.log.write_bytes(b"".join(lines[:end]))
        session = pi.session()
        now = session.context
        assert all(call for each, call in zip(now.messages, now.calls, strict=True) if each.role is Role.TOOL)
        assert all(session.text(ref) for each in now.messages for ref in each.refs)
        same = next(
            (n for n, pair in enumerate(zip(previous, now.messages, strict=False)) if pair[0] != pair[1]),
            None,
        )
        edited = now.messages[same:] if same is not None else []
        assert not any(part.kind is PartKind.THINKING for each in edited for part in each.parts)


def test_an_overflow_error_at_the_end_is_omitted_so_that_pi_does_not_compact(pi):
    failed = {"role": "assistant", "content": [], "stopReason": "error", "errorMessage": "prompt is too long"}
    error = pi.add("message", message=failed | pi.route)
    core.apply(pi.session())
    assert (entries(pi)[-1]["targetId"], entries(pi)[-1]["replacement"]) == (error, None)


def test_a_fork_needs_no_saved_copy(pi):
    session = pi.session()
    core.apply(session, deep=True)
    assert not any(fragment.copy for fragment in session.fragments())
    assert not list(session.home.data.glob("originals/**/*.zst"))


def test_of_a_format_1_shake_the_placeholders_undo_and_the_digests_point_to_the_tree(tmp_path):
    session = Session(shutil.copy(fixtures.FOLDER / "format-1" / "pi" / "log.jsonl", tmp_path))
    holders = {each.mark: each for each in session.context.messages if each.refs}
    assert not any(each.usage and each.usage.epoch for each in session.context.messages)
    with pytest.raises(Refused, match="/tree"):
        core.undo(session, holders[Mark.DIGEST].refs)
    ref = holders[Mark.SHAKEN].refs[0]
    assert core.undo(session, [ref]).refs == [ref]
    assert any(session.text(ref) in each.text for each in session.context.messages)


def test_a_shake_after_a_compaction_and_its_undo(pi):
    pi.compact(first_kept=pi.session().context.messages[-6].key)
    pi.play(STORY[:1])
    results = [each.text for each in pi.session().context.messages if each.role is Role.TOOL]
    assert core.apply(pi.session(settings=ALL), deep=True).refs
    core.undo(pi.session())
    assert [each.text for each in pi.session().context.messages if each.role is Role.TOOL] == results
