"""What is pi's own."""

import subprocess
import sys

import pytest

import shake_core as core
from shake_core import Activity, Held
from tests.support.scribes import PiScribe


@pytest.fixture
def pi():
    return PiScribe().play()


def add_reply(pi, **fields):
    pi.play([]).entry("message", message={"role": "assistant", "content": [], "stopReason": "stop", **fields})
    pi.flush()


def test_a_claude_models_thinking_leaves_even_after_a_switch_to_another_model(pi):
    add_reply(pi, model="gpt-6", api="openai-responses")
    assert pi.session().plan().thinking


def test_a_final_overflow_error_stays_on_the_old_branch(pi):
    add_reply(pi, stopReason="error", errorMessage="prompt is too long")
    session = pi.session()
    core.apply(session)
    assert session.context.usage and "too long" not in str(
        [entry.place.fetch() for entry in session.transcript.path]
    )


def test_fragments_of_an_abandoned_branch_are_readable_but_not_listed(pi):
    old_leaf = pi.log.read_bytes().splitlines(keepends=True)[-1]
    ref = core.apply(pi.session()).refs[0]
    pi.log.write_bytes(pi.log.read_bytes() + old_leaf)
    session = pi.session()
    assert not session.fragments() and session.text(ref) and core.apply(session).refs


def test_a_second_header_is_skipped(pi):
    expected, data = pi.session().plan().total, pi.log.read_bytes()
    pi.log.write_bytes(data.splitlines(keepends=True)[0] + data)
    assert pi.session().plan().total == expected


def test_a_pi_without_the_extension_in_another_folder_may_have_the_session(pi, tmp_path):
    (tmp_path / "pi").symlink_to(sys.executable)
    with subprocess.Popen(
        [tmp_path / "pi", "-c", "print(flush=True); input()"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert core.status(pi.session()).activity is Activity.UNKNOWN
        with pytest.raises(Held, match="shake install pi"):
            core.apply(pi.session())
        other.communicate(b"\n")
    assert core.apply(pi.session()).refs
