"""Files as users really have them, and the limits."""

import gzip
import os
import resource
import subprocess
import sys

import pytest
import zstandard

import shake_core as core
from shake_core import HOSTS, LogError, Session
from shake_core.log.file import MAX_FRAME, MAX_LINE
from tests import fixtures
from tests.support.story import STORY

VARIANTS = {
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "BOM on a line of its own": lambda data: b"\xef\xbb\xbf\r\n" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n") + b"\n",
    "no final newline": lambda data: data.rstrip(),
    "one zstd frame": zstandard.compress,
}
every_host = pytest.mark.parametrize("host", HOSTS)


def summary(session):
    plan = session.plan()
    return session.id, plan.tokens, plan.reasons, plan.saved, session.notices


@every_host
@pytest.mark.parametrize("variant", VARIANTS)
def test_an_ordinary_variant_gives_the_same_plan_and_can_be_shaken(host, variant, tmp_path):
    clean = fixtures.recorded(host, tmp_path)
    saved = tmp_path / "größe 会话 [1].txt"
    saved.write_bytes(VARIANTS[variant](clean.read_bytes()))
    assert summary(Session(saved)) == summary(Session(clean))
    assert (
        core.apply(Session(saved)).saved_tokens
        == Session(clean).plan().total - Session(saved).plan().total
        > 0
    )


@every_host
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress, "gzip"),
        (lambda data: b"[\n" + data, "Line 1 .* one record a line"),
        (lambda data: b"", "no whole record"),
        (lambda data: b"My session\n", "Line 1 .* not valid JSON"),
        (lambda data: b"A diary\n" * 9 + data, "Line 1 .* not valid JSON"),
        (lambda data: b'{"a":1}\n' + data, "Line 1 .* does not start a session"),
        (lambda data: data.replace(b"\n", b"\r"), "Line 1 .* carriage returns"),
    ],
)
def test_anything_else_gets_its_cause_and_line(host, spoil, cause, tmp_path):
    log = fixtures.recorded(host, tmp_path)
    log.write_bytes(spoil(log.read_bytes()))
    with pytest.raises(LogError, match=cause):
        Session(log)


def test_a_session_follows_a_log_that_grows_and_one_that_is_replaced(scribe):
    session = scribe.play(STORY[:1]).session()
    short, first = scribe.log.read_bytes(), session.context
    assert not session.refresh()
    whole = scribe.play(STORY[1:]).log.read_bytes()
    for end in (len(short) + 9, len(whole) - 9, len(whole)):
        scribe.log.write_bytes(whole[:end])
        assert session.refresh()
    assert session.context == scribe.session().context != first
    scribe.log.write_bytes(short)
    assert session.refresh() and session.context == first


def _long_line(file):
    file.truncate(4 * MAX_LINE)


def _large_frame(file):
    with zstandard.ZstdCompressor().stream_writer(file, closefd=False) as frame:
        for _ in range(8 * MAX_FRAME >> 24):
            frame.write(bytes(1 << 24))


def _many_frames(file):
    file.write(zstandard.compress(b" " * (1 << 24) + b"\n") * 2000)


def _blank_lines(file):
    file.write(zstandard.compress(b"\n" * (1 << 24)) * 2000)


def _deep_nesting(file):
    file.write(b'{"a":' + b"[" * 10**6 + b"]" * 10**6 + b"}\n")


@pytest.mark.parametrize(
    ("write", "limit"),
    [
        (_long_line, "128 MiB"),
        (_large_frame, "256 MiB"),
        (_many_frames, "100 times"),
        (_blank_lines, "blank lines"),
        (_deep_nesting, "1,000 levels"),
    ],
)
@pytest.mark.slow
def test_past_a_limit_the_refusal_fits_in_a_gigabyte_and_ten_cpu_seconds(write, limit, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    with (tmp_path / "log").open("wb") as file:
        write(file)
    done = subprocess.run(
        [sys.executable, "-m", "shake_tui", "plan", tmp_path / "log"],
        capture_output=True,
        text=True,
        preexec_fn=cap,
    )
    os.truncate(tmp_path / "log", 0)
    assert done.returncode == 1 and limit in done.stderr and "Line " in done.stderr
