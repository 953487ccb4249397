"""What the reader tells the rules and the meter, and when it refuses to have a log written."""

import copy
import json

import pytest

import shake_core as core
from shake_core import Mark, PartKind, Role, Settings
from shake_core.model.context import Flight
from shake_core.model.records import encode_lines
from tests.support.scribes.claude import ClaudeScribe
from tests.support.story import STORY, Call, Run, Say, Think, bulk


@pytest.fixture
def scribe():
    return ClaudeScribe()


def rows(scribe):
    return list(map(json.loads, scribe.log.read_bytes().splitlines()))


def usages(session):
    return [message.usage for message in session.context.messages if message.usage]


def answered(scribe, outcome):
    """A step whose result has this structured twin."""
    scribe.play([("Do it.", [[Call("Tool", {}, "Done.")], [Say("So.")]])])
    log = rows(scribe)
    [row for row in log if "toolUseResult" in row][-1]["toolUseResult"] = outcome
    scribe.log.write_bytes(encode_lines(log))


def in_flight(scribe):
    return sum(message.flight is Flight.JOB for message in scribe.session().context.messages)


def notification(body):
    return f"<task-notification>\n<task-id>j1</task-id>\n{body}\n</task-notification>"


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ({"backgroundTaskId": "j1"}, notification("<status>completed</status>")),
        ({"backgroundTaskId": "j1"}, {"message": "Stopped", "task_id": "j1"}),
        ({"backgroundTaskId": "j1"}, {"shellId": "j1", "status": "failed"}),
        ({"status": "async_launched", "agentId": "j1"}, {"task": {"task_id": "j1", "status": "completed"}}),
        ({"taskId": "j1", "timeoutMs": 5}, notification("<status>killed</status>")),
        ({"id": "j1", "humanSchedule": "daily"}, {"id": "j1"}),
    ],
)
def test_a_job_is_in_flight_until_the_log_shows_its_end(scribe, start, end):
    answered(scribe, start)
    answered(scribe, {"task": {"task_id": "j1", "status": "running"}})
    answered(scribe, {"taskId": "j2", "success": True})
    scribe.play([(notification("<event>A line.</event>"), [[Say("Seen.")]])])
    assert in_flight(scribe) == 1
    if isinstance(end, str):
        scribe.play([(end, [[Say("Seen.")]])])
    else:
        answered(scribe, end)
    assert in_flight(scribe) == 0


def test_the_providers_usage_outlives_shakes_own_figure_even_in_a_fork(scribe):
    session = scribe.play().session()
    before = usages(session)
    core.apply(session)
    assert usages(session) == before and session.context.epoch == 1
    assert session.context.usage < before[-1].input
    core.undo(session)
    core.apply(session)
    assert session.context.epoch == 3

    winners = {row["uuid"]: row for row in rows(scribe) if "uuid" in row}
    scribe.log.write_bytes(encode_lines(winners.values()))
    fork = scribe.session()
    assert [each.input for each in usages(fork)] == [each.input for each in before]
    assert all(each.epoch < fork.context.epoch for each in usages(fork))


def test_an_advisors_requests_are_not_the_sessions(scribe):
    log = rows(scribe.play([("Ask.", [[Say("Yes.")]])]))
    own = {
        "type": "message",
        "input_tokens": 5,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": 95,
    }
    advisor = {"type": "advisor_message", "input_tokens": 9000}
    log[-2]["message"]["usage"] |= {"input_tokens": 9010, "iterations": [own, own, advisor]}
    scribe.log.write_bytes(encode_lines(log))
    assert usages(scribe.session())[0].input == scribe.session().context.usage == 100


@pytest.mark.parametrize(
    ("version", "chained", "refused"),
    [
        ("9.0.0", True, True),
        ("9.0.0", False, True),
        ("9.0.0", None, False),
        ("2.1.400", True, True),
        ("2.1.400", False, False),
        ("2.1.358", True, False),
    ],
)
def test_a_newer_release_with_an_unknown_record_is_only_read(scribe, version, chained, refused):
    scribe.play()
    if chained:
        scribe.row("novelty", rows(scribe)[-1]["leafUuid"])
        scribe.flush()
    log = [row | {"version": version} if "uuid" in row else row for row in rows(scribe)]
    scribe.log.write_bytes(encode_lines([{"type": "novelty", "sessionId": "s"}] * (chained is False) + log))
    session = scribe.session()
    assert session.plan().saved
    if refused:
        with pytest.raises(core.ShakeError, match=f"{version}.*novelty"):
            core.apply(session)
    else:
        assert core.apply(session).refs


def test_reading_the_context_changes_nothing(scribe):
    scribe.play().compact()
    transcript = scribe.play(STORY[:1]).session().transcript
    fresh = type(transcript)(type(transcript.log)(scribe.log), transcript.folder)
    fresh.read()
    state = [copy.copy(vars(each)) for each in (fresh, fresh.tree)]
    assert fresh.context() == fresh.context()
    assert [vars(fresh), vars(fresh.tree)] == state


def test_a_live_leaf_honours_a_rewind_but_never_cuts_off_a_turn_that_began_later(scribe):
    session = scribe.play(STORY[:2]).session()
    leaf = session.context.messages[-1].key
    scribe.play([("REWOUND", [[Say("Yes.")]])])
    session.follow(leaf)
    assert session.context.messages[-1].key == leaf
    scribe.play([("BEGUN SINCE", [[Say("Yes.")]])])
    session.refresh()
    assert session.context.messages[-2].text == "BEGUN SINCE"


@pytest.mark.parametrize("deep", [False, True], ids=["standard", "deep"])
def test_a_host_that_carries_on_without_reading_the_batch_loses_no_turn(scribe, deep):
    leaf = rows(scribe.play())[-1]["leafUuid"]
    core.apply(scribe.session(), deep=deep)
    scribe.row("user", leaf, message={"role": "user", "content": "UNAWARE"})
    scribe.flush()
    messages = scribe.session().context.messages
    assert messages[-1].text == "UNAWARE" and any(message.refs for message in messages)
    assert PartKind.THINKING not in [part.kind for message in messages for part in message.parts]


@pytest.mark.parametrize(("model", "role"), [("claude-opus-5-6", Role.TOOL), ("deepseek-v4", Role.SYSTEM)])
def test_a_digest_answers_a_call_where_the_model_takes_one(scribe, model, role):
    steps = [[Think("Hm."), Say(f"WORDS {n}"), Run(f"{n}.txt", bulk("STEP"))] for n in range(3)]
    scribe.play([("Read.", [*steps, [Say("Done.")]])])
    scribe.log.write_bytes(scribe.log.read_bytes().replace(b"claude-opus-5-6", model.encode()))
    session = scribe.session(settings=Settings(protected_tokens=0))
    core.apply(session, deep=True)
    (digest,) = [message for message in session.context.messages if message.mark is Mark.DIGEST]
    assert digest.role is role
    shown = [row.place.fetch()["content"] for row in session.transcript.chain if row.kind == "system"]
    assert shown == ["WORDS 0\n\nWORDS 1\n\nWORDS 2"]
    core.undo(session)
    assert not any(row.kind == "system" for row in session.transcript.chain)
