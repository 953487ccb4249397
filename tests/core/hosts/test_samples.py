"""Logs from outside the project: samples beside their requests, and real working sessions."""

import json
import shutil

import shake_core as core
from shake_core import Role, Session
from shake_core.hosts.dsh.events import body_of
from shake_core.hosts.dsh.meter import message_tokens
from tests.benchmark import savings
from tests.support.wire import Request, agent_side

BLANKED = ("result", "(vendor text left out)")


def dsh_samples(shared):
    logs = list(shared.glob("samples/dsh/**/session*.zstd"))
    assert len(logs) >= 8
    return [(Session(log), log.parents[3] / log.parent.name) for log in logs]


def test_every_dsh_context_matches_its_request(shared):
    for session, stem in dsh_samples(shared):
        request = Request(json.loads(stem.with_suffix(".last-request.json").read_text()))
        messages = session.context.messages[:-1]  # The last reply answers that request.
        ours = "".join(
            part.call_id or part.text
            for each in messages
            for part in each.parts
            if part.name != "tool-addition"
        )
        system = request.body.get("system", "")
        assert ours == system + "".join(
            item.id if item.kind == "call" else item.text for item in request.items
        ), stem


def test_our_meter_agrees_with_dshs(shared):
    meters = [(session, stem.with_suffix(".meter.json")) for session, stem in dsh_samples(shared)]
    nodes = [
        (session, node)
        for session, path in meters
        if path.exists()
        for node in json.loads(path.read_text())["nodes"][1:]
    ]
    assert nodes
    for session, node in nodes:
        assert message_tokens(body_of(session.transcript.current(str(node["seq"])))) == node["tokens"]


def test_every_other_context_matches_its_next_request(shared):
    requests = list(shared.glob("samples/*/*.next-request.json"))
    assert len(requests) >= 10
    for path in requests:
        context = Session(path.with_name(path.name.replace("next-request.json", "jsonl"))).context
        request = Request(json.loads(path.read_text()))
        for ours, sent in zip(agent_side(context), request.agent_side(), strict=True):
            assert sent in (ours, BLANKED), path
        assert all(each.text in request.text for each in context.messages if each.role is Role.USER), path


def test_fragments_in_the_plugins_schema_read_back(shared):
    shaken = [session for session, stem in dsh_samples(shared) if "shaken" in str(stem)]
    assert len(shaken) == 3
    for session in shaken:
        assert [len(session.text(each.ref)) for each in session.fragments()] == [
            each.length for each in session.fragments()
        ]
        assert len(session.fragments()) == 5


def test_every_corpus_log_plans_and_the_writable_ones_shake_and_undo(shared, tmp_path):
    logs = list(shared.glob("corpus/*/*.jsonl"))
    assert len(logs) >= 13
    for log in logs:
        session = Session(shutil.copyfile(log, tmp_path / log.name))
        results = [each.text for each in session.context.messages if each.role is Role.TOOL]
        for deep in (False, True):
            plan = session.plan(deep=deep)
            assert 0 <= plan.saved < plan.total
            if not session.transcript.read_only:
                assert core.apply(session, plan).saved_tokens == plan.saved
                core.undo(session)
        assert [each.text for each in session.context.messages if each.role is Role.TOOL] == results


def test_deep_frees_seventy_seven_percent_of_the_corpus(shared):
    pooled = savings.pooled(list(savings.measure(shared / "corpus")))
    assert pooled.deep / pooled.total >= 0.77
