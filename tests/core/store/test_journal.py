"""A batch that format 1 was cut off in is still finished."""

import pytest

import shake_core as core
from shake_core import Refused
from shake_core.store.home import file_name

TAILS = {
    "half": lambda batch: batch[: len(batch) // 2],
    "all but a byte": lambda batch: batch[:-1],
    "NULs": lambda batch: bytes(len(batch)),
    "half, then NULs": lambda batch: batch[: len(batch) // 2].ljust(len(batch), b"\0"),
    "a hole": lambda batch: batch[:99] + bytes(99) + batch[198:],
}


def cut_off(scribe, tail):
    """Leave things as format 1 did. Returns the journal, the old log and the whole new one."""
    session, old = scribe.play().session(), scribe.log.read_bytes()
    core.apply(session)
    new = scribe.log.read_bytes()
    journal = session.home.data / "journal" / file_name(session.id, session.path)
    journal.parent.mkdir(parents=True)
    journal.write_bytes(b"shake journal 1 %d\n%s" % (len(old), new[len(old) :]))
    scribe.log.write_bytes(old + tail(new[len(old) :]))
    return journal, old, new


@pytest.mark.parametrize("tail", TAILS)
def test_the_write_is_finished(scribe, tail):
    journal, _, new = cut_off(scribe, TAILS[tail])
    session = scribe.session()
    assert any("cut off" in notice for notice in session.notices)
    session.journal.tidy()
    assert session.journal.recover() and scribe.log.read_bytes() == new and not journal.exists()


@pytest.mark.parametrize("tail", ["half", "NULs", "a hole"])
def test_apply_finishes_it(scribe, tail):
    _, _, new = cut_off(scribe, TAILS[tail])
    assert "Finished" in core.apply(scribe.session()).message and scribe.log.read_bytes() == new


@pytest.mark.parametrize(
    "tail",
    [
        lambda batch: b"",
        lambda batch: batch,
        lambda batch: batch[:99] + b'{"the host":"went on"}\n',
        lambda batch: bytes(len(batch)) + b'{"the host":"went on"}\n',
    ],
)
def test_a_log_that_ends_in_anything_else_is_left_alone(scribe, tail):
    journal, _, _ = cut_off(scribe, tail)
    session, before = scribe.session(), scribe.log.read_bytes()
    assert not session.journal.interrupted() and not session.journal.recover()
    assert scribe.log.read_bytes() == before and not journal.exists()


@pytest.mark.parametrize("header", [b"shake journal 2 0", b"shake journal 1 x"])
def test_a_journal_of_another_format_is_never_applied(scribe, header):
    journal, _, _ = cut_off(scribe, TAILS["half"])
    journal.write_bytes(header + b"\n{}\n")
    with pytest.raises(Refused, match="newer shake"):
        core.apply(scribe.session())


def test_the_journal_waits_while_the_log_is_elsewhere(scribe):
    journal, _, _ = cut_off(scribe, TAILS["half"])
    session = scribe.session()
    scribe.log.rename(scribe.log.with_name("elsewhere"))
    session.journal.tidy()
    assert not session.journal.recover() and journal.exists()
