"""The checks that stand between a shake and a log. Each test fails if its check is taken out."""

import json
import os
from contextlib import nullcontext

import pytest

import shake_core as core
from shake_core import Activity, Held, Refused, Result, Settings, Unconfirmed
from shake_core.hosts.flock import is_locked
from shake_core.log import drafts
from shake_core.log.file import LogFile
from shake_core.model.request import Action, Request
from shake_core.operations import batch
from shake_core.operations.drafting import freeze
from tests.support.live import running
from tests.support.scribes import SCRIBES
from tests.support.story import Say, bulk

EVERYTHING = Settings(protected_tokens=0)


def prepared(session):
    return batch.prepare(session, freeze(session.plan()))


def test_a_batch_is_rehearsed_before_it_is_written(scribe, monkeypatch):
    session, before = scribe.play().session(), scribe.log.read_bytes()
    monkeypatch.setattr(type(session.host), "records_for", lambda *_: [])
    with pytest.raises(Refused, match="own check"):
        core.apply(session)
    assert scribe.log.read_bytes() == before


def test_a_rehearsal_leaves_the_session_as_it_was(scribe):
    session = scribe.play().session()
    before = session.context
    assert prepared(session).after < session.plan().total
    assert session.context == before and not session.fragments()


@pytest.mark.parametrize("deep", [False, True])
def test_a_shake_that_would_grow_the_context_is_refused(scribe, deep, monkeypatch):
    session, before = scribe.play().session(), scribe.log.read_bytes()
    total = session.plan().total
    monkeypatch.setattr(batch, "total_tokens", lambda *_: total + 1)
    with pytest.raises(Refused, match="bigger"):
        core.apply(session, deep=deep)
    assert scribe.log.read_bytes() == before


def test_a_record_that_cannot_be_written_again_is_refused(scribe, monkeypatch):
    session = scribe.play().session()
    monkeypatch.setattr(type(session.host), "records_for", lambda *_: [{"size": float("inf")}])
    with pytest.raises(Refused, match="cannot be written again"):
        core.apply(session)


def test_a_batch_that_the_host_appends_inside_a_turn_is_drafted_for_that(scribe):
    session = scribe.play().session()
    with scribe.in_turn() if scribe.name == "dsh" else nullcontext():
        session.refresh()
        assert batch.prepare(session, freeze(session.plan()), in_turn=True).change.in_turn


def test_an_empty_batch_leaves_the_file_alone(scribe):
    session, before = scribe.play().session(), scribe.log.stat()
    batch.append(session, batch.prepare(session, Request(Action.UNDO)))
    assert os.path.samestat(scribe.log.stat(), before)


def test_the_originals_are_saved_before_the_log_names_them():
    scribe = SCRIBES["claude-code"]().play()
    session, before = scribe.session(), scribe.log.read_bytes()
    (session.home.data / "originals").mkdir(parents=True)
    session.home.originals("claude-code").write_text("in the way")
    with pytest.raises(Refused, match=r"Could not write .*originals"):
        core.apply(session)
    assert scribe.log.read_bytes() == before


def test_the_writer_does_not_read_the_log_again_and_sees_what_others_do(scribe, monkeypatch):
    session, follower = scribe.play().session(), scribe.session()
    for each in (session, follower):
        monkeypatch.setattr(each, "unread", pytest.fail)
    for operate in (core.apply, lambda each: core.apply(each, each.plan(deep=True, settings=EVERYTHING))):
        operate(session)
        assert not session.refresh() and follower.refresh()
        fresh = scribe.session()
        assert session.context == follower.context == fresh.context
        assert [session.text(each.ref) for each in fresh.fragments()] == [
            fresh.text(each.ref) for each in fresh.fragments()
        ]
    scribe.play([("More.", [[Say("Yes.")]])])
    assert session.refresh() and session.context == scribe.session().context


@pytest.mark.parametrize("busy", [False, True])
def test_a_running_host_keeps_every_write_out(scribe, busy):
    core.apply(scribe.play().session())
    with running(scribe, busy=busy):
        before = scribe.log.read_bytes()
        assert core.status(scribe.session()).activity is (Activity.BUSY if busy else Activity.IDLE)
        for write in (lambda session: core.apply(session, deep=True), core.undo):
            with pytest.raises(Refused):
                write(scribe.session())
        assert scribe.log.read_bytes() == before


def test_a_host_that_has_another_session_open_does_not(scribe):
    other = SCRIBES[scribe.name](seed=2, cwd="/srv/other").play()
    with running(other):
        assert core.apply(scribe.play().session()).result is Result.APPLIED


@pytest.mark.parametrize("host", ["dsh", "codex"])
def test_the_hosts_lock_is_held_throughout_the_write(host, monkeypatch):
    session, held = SCRIBES[host]().play().session(), []
    lock, commit = session.host.lock_file(session.transcript), LogFile.commit
    monkeypatch.setattr(LogFile, "commit", lambda log: (commit(log), held.append(is_locked(lock))))
    core.apply(session)
    assert held == [True] and not is_locked(lock)


@pytest.mark.parametrize("host", ["claude-code", "pi"])
def test_only_a_host_that_has_asked_is_written_for_while_it_runs(host):
    scribe = SCRIBES[host]().play()
    session = scribe.session()
    with running(scribe):
        with pytest.raises(Held):
            batch.append(session, prepared(session))
        assert not scribe.session().fragments()
        batch.append(session, prepared(session), asked=True)
    assert scribe.session().fragments()


def overtake(scribe, monkeypatch, record):
    """Have the host add a record in the instant before the rename."""
    put = drafts.Draft.put_in_place

    def late(draft):
        with scribe.log.open("a") as file:
            print(json.dumps(record), file=file)
        put(draft)

    monkeypatch.setattr(drafts.Draft, "put_in_place", late)


@pytest.mark.parametrize("undoing", [False, True])
def test_a_write_that_the_host_has_overtaken_is_not_called_done(undoing, monkeypatch):
    scribe = SCRIBES["pi"]().play()
    if undoing:
        core.apply(scribe.session())
    leaf = json.loads(scribe.log.read_bytes().splitlines()[-1])
    said = {"role": "user", "content": "Sneaky.", "timestamp": 0}
    entry = {"type": "message", "id": "5eaf", "parentId": leaf["id"], "timestamp": leaf["timestamp"]}
    overtake(scribe, monkeypatch, entry | {"message": said})
    with pytest.raises(Unconfirmed):
        (core.undo if undoing else core.apply)(scribe.session())
    assert scribe.session().context.messages[-1].text == "Sneaky."


def test_a_late_record_that_leaves_the_shake_in_force_is_no_failure(monkeypatch):
    scribe = SCRIBES["claude-code"]().play()
    overtake(scribe, monkeypatch, {"type": "custom-title", "customTitle": "Late", "sessionId": scribe.id})
    session = scribe.session()
    assert core.apply(session).result is Result.APPLIED and session.title == "Late"


def test_nothing_is_written_behind_an_unfinished_record(scribe):
    with scribe.play().log.open("ab") as file:
        file.write(LogFile(scribe.log).pack(b'{"type":"half a record"}\n')[:12])
    before = scribe.log.read_bytes()
    with pytest.raises(Refused, match="unfinished record"):
        core.apply(scribe.session())
    assert scribe.log.read_bytes() == before


def test_a_fork_that_was_opened_keeps_its_text_wherever_it_lies(tmp_path):
    session = SCRIBES["claude-code"]().play().session()
    ref = core.apply(session).refs[0]
    (moved := tmp_path / "archive" / "2027" / "demo").mkdir(parents=True)
    log = session.path.rename(moved / "log.jsonl")
    assert core.Session(log).text(ref) == bulk("ALPHA")

    def copies_after_a_year():
        for seed in (2, 3):  # Each write sweeps.
            for path in session.home.data.rglob("*"):
                os.utime(path, (0, 0))
            core.apply((other := SCRIBES["pi"](seed=seed).play()).session())
            other.log.unlink()
        return list(session.home.originals("claude-code").glob("*.zst"))

    assert copies_after_a_year()
    log.unlink()
    assert not copies_after_a_year()
