"""What is DSH's own: the plugin's schema, the acceptance rules, generations and the patch file."""

import copy
import hashlib
import shutil

import pytest

import shake_core as core
from shake_core import LogError, Refused, Result, Session, Settings
from shake_core.hosts.dsh.acceptance import check_batch
from shake_core.log.file import LogFile
from shake_core.model.records import encode_lines
from shake_core.operations.drafting import draft, freeze
from tests import fixtures
from tests.support.plugin import leave_request
from tests.support.scribes import DshScribe
from tests.support.story import CODE, REPLY


@pytest.fixture
def dsh():
    return DshScribe().play()


def batch_for(session):
    return session.host.records_for(
        session.transcript, draft(session, freeze(session.plan()), in_turn=False).change
    )


def rewritten(log, change):
    records = [record for record, _ in LogFile(log).read()]
    change(records)
    log.write_bytes(encode_lines(records))
    return log


def test_one_frame_in_the_plugins_exact_schema(dsh):
    before = dsh.log.stat().st_size
    core.apply(dsh.session())
    added = [(record, place) for record, place in LogFile(dsh.log).read() if place.frame >= before]
    assert len({place.frame for _, place in added}) == 1
    start, opening, *_, excerpt, closing, _, _, blank, _, end = (record for record, _ in added)
    assert (start["type"], end["type"]) == ("turn/start", "turn/end")
    assert blank["sourceEventSeqs"] == [opening["seq"], closing["seq"]]

    control = ["kind", "schemaVersion", "operationId", "sessionId", "current", "lastResult"]
    assert list(opening["data"]["source"]) == list(closing["data"]["source"]) == control
    request, result = opening["data"]["source"]["current"], closing["data"]["source"]["lastResult"]
    assert list(request) == ["operationId", "sessionId", "requestSeq", "cutoffSeq", "policy", "regions"]
    assert (
        request["cutoffSeq"] < request["requestSeq"] == opening["seq"]
        and request["policy"] == Settings().as_dict()
    )
    assert list(result)[3:] == ["status", "removedRegions", "skippedRegions", "estimatedTokensSaved"]
    region, offset = request["regions"][2], len(REPLY[: REPLY.index(CODE)].encode("utf-16-le")) // 2
    assert region == {
        "eventSeq": excerpt["surfaceOp"]["startSeq"],
        "messageId": excerpt["data"]["id"],
        "kind": "assistant-code",
        "blockIndex": 0,
        "start": offset,
        "end": offset + len(CODE),
        "checksum": "sha256:" + hashlib.sha256(CODE.encode("utf-16-le")).hexdigest(),
    }
    assert excerpt["sourceEventSeqs"] == [region["eventSeq"], opening["seq"]]
    assert list(excerpt["data"]["source"].items())[3:] == [
        ("requestSeq", opening["seq"]),
        ("sessionId", dsh.id),
        ("originalEventSeq", region["eventSeq"]),
        ("regionIndices", [2, 3]),
    ]


MISTAKES = {
    "wrong turn": lambda batch: batch[0]["data"].update(turn=99),
    "gap": lambda batch: batch[2].update(seq=0),
    "extra key": lambda batch: batch[1].update(note=1),
    "unknown type": lambda batch: batch[1].update(type="shake/state"),
    "plugin source": lambda batch: batch[1]["data"]["source"].update(kind="plugin"),
    "prune of another node": lambda batch: batch[2].update(data=copy.deepcopy(batch[4]["data"])),
    "changed step": lambda batch: batch[3]["data"].update(step=7),
    "uncited original": lambda batch: batch[3]["sourceEventSeqs"].pop(0),
    "not in the context": lambda batch: batch[3]["surfaceOp"].update(startSeq=0, endSeq=0),
    "assistant replacement": lambda batch: batch[7].update(type="assistant/message"),
    "blank outside its step": lambda batch: batch[-3]["data"].update(step=2),
    "second step": lambda batch: batch[-5]["data"].update(step=2),
    "step left open": lambda batch: batch[-2].update(type="turn/end"),
    "turn left open": lambda batch: batch.pop(),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_batch_that_dsh_would_refuse_is_caught(dsh, mistake):
    session = dsh.session()
    batch = batch_for(session)
    MISTAKES[mistake](batch)
    with pytest.raises(Refused, match="DSH would not accept"):
        check_batch(session.transcript, batch)


def test_an_open_turn_is_refused_and_the_request_waits(dsh):
    dsh.open_turn()
    dsh.flush()
    before = dsh.log.read_bytes()
    core.schedule(dsh.session())
    with pytest.raises(Refused, match="middle of a turn"):
        core.apply(dsh.session())
    assert dsh.log.read_bytes() == before and core.status(dsh.session()).request


def test_a_ref_is_served_only_if_its_text_was_really_replaced_and_is_unchanged(dsh):
    leave_request(dsh.log)
    operation = dsh.session().transcript.open_operation
    with pytest.raises(Refused, match="no fragment"):
        dsh.session().read(f"shake:1:{operation.operation_id}:{operation.request_seq}:0")
    ref = core.apply(dsh.session()).refs[0]
    rewritten(dsh.log, lambda _: None).write_bytes(
        dsh.log.read_bytes().replace(b"ALPHA line 0007", b"ALPHA line 7777")
    )
    with pytest.raises(LogError, match="checksum"):
        dsh.session().read(ref)


@pytest.mark.parametrize(
    ("operation", "result", "fragments"),
    [(core.cancel, Result.CANCELLED, 0), (core.apply, Result.APPLIED, 4)],
)
def test_the_plugins_request_is_shown_and_closed_in_the_log(dsh, operation, result, fragments, tmp_path):
    leave_request(dsh.log)
    assert core.status(dsh.session()).left_by_plugin
    fork = rewritten(shutil.copy(dsh.log, tmp_path / "fork"), lambda records: records[0].update(id="fork"))
    assert core.status(Session(fork)).request is None
    assert operation(dsh.session()).result is result
    session = dsh.session()
    assert session.transcript.open_operation is core.status(session).request is None
    assert len(session.fragments()) == fragments


@pytest.mark.parametrize("version", [0, 3])
def test_an_old_format_plans_and_a_write_says_how_to_upgrade(tmp_path, version):
    session = Session(
        rewritten(fixtures.recorded("dsh", tmp_path), lambda records: records[0].update(version=version))
    )
    assert session.plan().saved
    for operation in (core.schedule, core.apply, core.undo):
        with pytest.raises(Refused, match="resume it once in DSH"):
            operation(session)


def test_a_newer_format_is_refused_and_so_is_a_write_to_a_superseded_file(dsh):
    newer = rewritten(
        shutil.copy(dsh.log, dsh.log.with_name("session.v5.jsonl")),
        lambda records: records[0].update(version=5),
    )
    for name in (newer, dsh.log.parent, dsh.id):
        with pytest.raises(LogError, match="too new"):
            Session(name)
    with pytest.raises(Refused, match="DSH now uses"):
        core.apply(dsh.session())
