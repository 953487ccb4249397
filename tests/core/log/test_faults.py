"""Each fault ends in the old state or the new one."""

import os
import subprocess
import sys

import pytest

import shake_core as core
from shake_core import Held, Result, Unconfirmed
from shake_core.log.file import LogFile
from tests.support.faults import killed_at, run_with_fault
from tests.support.live import running
from tests.support.scribes import SCRIBES
from tests.support.story import Say


def texts(scribe):
    """The context, with the refs' random ids left out."""
    return [message.text.partition("shake:1:")[0] for message in scribe.session().context.messages]


def fresh_copies(scribe):
    """Yields the two good states, and then puts the log and the request back before each further round."""
    old, original = texts(scribe.play()), scribe.log.read_bytes()
    core.apply(scribe.session())
    new = texts(scribe)
    for step in ("write", *range(1, 99)):
        scribe.log.write_bytes(original)
        core.schedule(scribe.session())
        yield step, old, new, original


@pytest.mark.slow
def test_a_kill_at_each_step_leaves_the_old_log_or_the_new_one(scribe):
    for step, old, new, original in fresh_copies(scribe):
        killed = killed_at(step, scribe.log, "apply")
        session = scribe.session()
        assert texts(scribe) in (old, new) and not session.notices, step
        assert [log for _, log in session.host.logs(session.host.folder())] == [scribe.log], step
        assert (core.status(session).request is None) == (texts(scribe) == new), step
        core.apply_pending(session)
        assert texts(scribe) == new and scribe.log.read_bytes().startswith(original), step
        assert len({fragment.operation for fragment in session.fragments()}) == 1
        assert all(session.text(fragment.ref) for fragment in session.fragments())
        assert not list(scribe.log.parent.glob(".shake*")), step
        if not killed:
            assert step > 5
            return
    pytest.fail("the steps never ended")


@pytest.mark.slow
def test_a_full_disk_at_each_step_leaves_the_log_as_it_was(scribe):
    for step, _, new, original in fresh_copies(scribe):
        done = run_with_fault("full", step, scribe.log, "apply")
        if "struck" not in done.stdout:
            assert step > 5 and texts(scribe) == new
            return
        assert "Traceback" not in done.stderr and not list(scribe.log.parent.glob(".shake*")), step
        if done.returncode == 0:  # It was only the sync of a folder that failed.
            assert texts(scribe) == new, step
        else:
            assert "No space left" in done.stderr and scribe.log.read_bytes() == original, step
    pytest.fail("the steps never ended")


@pytest.mark.parametrize("locked", ["log", "home"])
@pytest.mark.slow
def test_a_read_only_folder_is_a_clear_refusal(scribe, locked, home):
    before = scribe.play().log.read_bytes()
    (home / "shake").mkdir()
    for path in (scribe.log, scribe.log.parent) if locked == "log" else (home / "shake",):
        path.chmod(0o500)
    # Root is bound by file modes only once it has given up the right to override them.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    shake = [*unprivileged, sys.executable, "-m", "shake_tui"]
    assert subprocess.run([*shake, "plan", scribe.log], capture_output=True).returncode == 0
    done = subprocess.run([*shake, "apply", scribe.log], capture_output=True, text=True)
    assert done.returncode == 1 and "Permission denied" in done.stderr and done.stderr.count("\n") == 1
    assert scribe.log.read_bytes() == before


@pytest.mark.slow
def test_two_processes_at_once_shake_once(scribe):
    command = [sys.executable, "-m", "shake_tui", "apply", scribe.play().log]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(racer.communicate()[0].startswith("Removed") for racer in racers) == [False, True]
    assert [racer.returncode for racer in racers] == [0, 0]
    assert len({fragment.operation for fragment in scribe.session().fragments()}) == 1


@pytest.mark.parametrize("host", ["claude-code", "pi"])
@pytest.mark.parametrize("moment", ["before the write", "after the write"])
def test_a_host_with_no_lock_that_starts_during_an_apply_is_noticed(host, moment, monkeypatch):
    scribe = SCRIBES[host]().play()
    core.schedule(scribe.session())
    before, host_up, append = scribe.log.read_bytes(), running(scribe), LogFile.commit
    with monkeypatch.context() as patch, pytest.raises(Held if moment == "before the write" else Unconfirmed):
        if moment == "before the write":
            patch.setattr("shake_core.operations.batch.save_originals", lambda *_: host_up.__enter__())
        else:
            patch.setattr(LogFile, "commit", lambda *arguments: (append(*arguments), host_up.__enter__()))
        core.apply(scribe.session())
    assert (scribe.log.read_bytes() == before) == (moment == "before the write")
    host_up.__exit__(None, None, None)
    core.apply_pending(scribe.session())
    assert "ALPHA line" not in "".join(texts(scribe))


def test_a_turn_that_lands_just_before_the_write_is_not_overwritten(scribe, monkeypatch):
    session, append = scribe.play().session(), LogFile.commit
    with monkeypatch.context() as patch, pytest.raises(Held, match="grew"):
        patch.setattr(
            LogFile,
            "commit",
            lambda *arguments: (scribe.play([("Sneaky.", [[Say("Yes.")]])]), append(*arguments)),
        )
        core.apply(session)
    assert texts(scribe)[-1] == "Yes." and core.apply(session).result is Result.APPLIED
