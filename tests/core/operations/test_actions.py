import json
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import shake_core as core
from shake_core import Refused, Result, Session, Settings
from shake_core.operations.live import start
from shake_core.store.requests import TRANSITIONS, Event, State
from tests.support.live import running
from tests.support.scribes import DshScribe, PiScribe
from tests.support.story import STORY, Run, Say, bulk


def test_scheduling_changes_nothing_but_the_request_which_holds_no_text(scribe):
    before = scribe.play().log.read_bytes()
    assert core.schedule(scribe.session()).result is Result.SCHEDULED
    session = scribe.session()
    stored = session.slot.path.read_bytes()
    assert scribe.log.read_bytes() == before and b"ALPHA" not in stored and json.loads(stored)["format"] == 1
    assert core.schedule(session, deep=True).result is Result.PENDING
    assert session.slot.path.read_bytes() == stored
    assert core.cancel(session).result is Result.CANCELLED
    assert core.cancel(session).result is Result.NOTHING
    assert core.status(session).request is None and scribe.log.read_bytes() == before


def test_with_nothing_to_gain_no_cleanup_is_needed(scribe):
    session = scribe.play(STORY[3:]).session()
    assert core.schedule(session).message == core.apply(session).message == "No cleanup needed."
    assert core.undo(session).result is Result.NOTHING


def test_a_request_keeps_its_settings_and_choices_and_takes_nothing_new(scribe):
    session = scribe.play().session(settings=Settings(assistant_block_min_tokens=10**6))
    session.remember({session.plan().candidates[0].key: False})
    core.schedule(session)
    scribe.play(STORY[3:])
    session = scribe.session()
    core.apply(session)
    assert [each.label[-8:] for each in session.fragments() if each.kind != "thinking"] == ["wide.txt"]
    assert core.status(session).request is None


def test_targets_that_left_the_context_are_skipped(scribe):
    core.schedule(scribe.play().session())
    scribe.compact()
    before = scribe.log.read_bytes()
    assert core.apply(scribe.session()).result is Result.NOTHING
    assert scribe.log.read_bytes() == before and core.status(scribe.session()).request is None


def test_a_copy_of_the_log_does_not_share_the_request(scribe, tmp_path):
    core.schedule(scribe.play().session())
    (tmp_path / "copy").write_bytes(scribe.log.read_bytes())
    assert core.status(Session(tmp_path / "copy")).request is None


def test_scheduling_is_refused_in_a_turn_and_allowed_while_idle(scribe):
    scribe.play()
    with running(scribe, busy=True), pytest.raises(Refused, match="busy"):
        core.schedule(scribe.session())
    with running(scribe):
        assert "Nothing will happen until" in core.schedule(scribe.session()).message


def test_cancel_against_apply_has_exactly_one_winner(scribe):
    scribe.play()
    for _ in range(4):
        core.schedule(scribe.session())
        gate, size = threading.Barrier(2), scribe.log.stat().st_size

        def race(operation, gate=gate):
            session = scribe.session()
            gate.wait()
            return operation(session).result

        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(race, (core.cancel, core.apply_pending)))
        grew = scribe.log.stat().st_size > size
        assert results == ([Result.NOTHING, Result.APPLIED] if grew else [Result.CANCELLED, Result.NOTHING])
        core.undo(scribe.session())


def test_a_request_that_the_bridge_has_started_cannot_be_cancelled_until_its_turn_is_over():
    scribe = DshScribe().play()
    core.schedule(scribe.session())
    with running(scribe, busy=True):
        assert start(scribe.session(), in_turn=True).batch.records
        with pytest.raises(Refused, match="already started"):
            core.cancel(scribe.session())
    assert core.cancel(scribe.session()).result is Result.CANCELLED


def test_a_failed_request_is_reported_and_not_retried(scribe, monkeypatch):
    session = scribe.play().session()
    core.schedule(session)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(
            "shake_core.operations.batch.rehearse", lambda *_: (_ for _ in ()).throw(RuntimeError("boom"))
        )
        core.apply(session)
    assert "boom" in core.status(session).failure
    assert core.apply_pending(session).result is Result.NOTHING
    core.cancel(session)
    assert not core.status(session).failure


def test_a_writer_that_touches_another_message_is_stopped(scribe, monkeypatch):
    session = scribe.play().session()
    before, write = scribe.log.read_bytes(), type(session.host).records_for

    def careless(host, transcript, change):
        return json.loads(
            json.dumps(write(host, transcript, change)).replace("And the report", "And a mistake")
        )

    monkeypatch.setattr(type(session.host), "records_for", careless)
    with pytest.raises(Refused, match="own check"):
        core.apply(session)
    assert scribe.log.read_bytes() == before and not session.fragments()


def test_every_state_can_be_left_and_other_moves_are_refused(scribe):
    assert {state for state, _ in TRANSITIONS} == set(State) == {*TRANSITIONS.values(), State.FAILED}
    with pytest.raises(Refused, match="Cannot start"):
        scribe.session().slot.move(Event.START)


def test_everything_stored_is_private(scribe):
    session = scribe.play().session()
    session.remember({"key": True})
    core.apply(session)
    core.schedule(session, deep=True)
    stored = [session.home.data, *session.home.data.rglob("*")]
    assert len(stored) > 6 and not [path for path in stored if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_a_request_from_a_newer_shake_is_refused(scribe):
    session = scribe.play([("Go.", [[Run("a", bulk("A"))], [Say("Done.")]]), *STORY[3:]]).session()
    core.schedule(session)
    session.slot.path.write_text('{"format": 2}')
    with pytest.raises(Refused, match="newer shake"):
        core.apply(session)


def test_an_undo_reports_the_size_that_it_goes_back_to():
    scribe = PiScribe().play(
        [("Go.", [*([Run(f"{n}.txt", bulk("A", 20))] for n in range(40)), [Say("Done.")]])]
    )
    session = scribe.session()
    size = session.plan().forecast.before
    core.apply(session, deep=True)
    assert f"→ ~{size:,} tokens" in core.undo(session).message


def test_a_request_that_is_held_up_after_its_start_is_pending_again(scribe, monkeypatch):
    def held(*_):
        raise core.Held("Not now.")

    session = scribe.play().session()
    core.schedule(session)
    with monkeypatch.context() as patch, pytest.raises(core.Held):
        patch.setattr(type(session.host), "records_for", held)
        core.apply(session)
    assert session.slot.state() is State.PENDING and core.apply_pending(session).refs
