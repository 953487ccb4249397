"""Originals that a host's fork or clean-up drops."""

import pytest

import shake_core as core
from shake_core import LogError, Refused, Session
from shake_core.log.file import LogFile
from shake_core.model.records import encode_lines
from tests.support.scribes import SCRIBES
from tests.support.story import bulk


def fork_of(session):
    """A fork that has only the records in use, as Claude Code's --fork-session leaves it."""
    used = [key for message in session.context.messages for key in message.records]
    used += [row.uuid for row in session.transcript.branch().chain]
    newest = {row["uuid"]: row for row, _ in LogFile(session.path).read() if "uuid" in row}
    records = [newest[uuid] for uuid in dict.fromkeys(used)]
    fork = session.path.with_name("fork.jsonl")
    fork.write_bytes(encode_lines(records))
    return Session(fork)


@pytest.fixture
def forked():
    session = SCRIBES["claude-code"]().play().session()
    core.apply(session)
    return session, fork_of(session)


def copies(session):
    return list(session.home.data.glob("originals/*/*.zst"))


def test_a_fork_reads_fragments_whose_placeholders_were_folded(forked):
    parent, _ = forked
    core.apply(parent, deep=True)
    fork = fork_of(parent)
    assert [fork.text(each.ref) for each in parent.fragments()] == [
        parent.text(each.ref) for each in parent.fragments()
    ]
    core.undo(fork)
    core.undo(fork)
    assert bulk("ALPHA") in [message.text for message in fork.context.messages]


def test_a_damaged_copy_is_never_served(forked):
    parent, fork = forked
    (copy,) = copies(parent)
    copy.write_bytes(copy.read_bytes()[:-9])
    ref = fork.fragments()[0].ref
    with pytest.raises(LogError, match="checksum"):
        fork.text(ref)
    assert parent.text(ref) == bulk("ALPHA")


def test_a_copy_is_no_permission(forked):
    parent, _ = forked
    stranger = SCRIBES[parent.host.name](seed=2).play().session()
    with pytest.raises(Refused, match="no fragment"):
        stranger.read(parent.fragments()[0].ref)
