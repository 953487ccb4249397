"""One bad line is named and left out, and never strands what was removed."""

import pytest
import zstandard

import shake_core as core
from shake_core import Refused, Session
from shake_core.log.file import LogFile
from tests.support.story import Say

ONE, TWO, THREE = b'{"n":1}\n', b'{"n":2}\n', b'{"n":3}\n'
GARBLED = {
    "not valid JSON": b'{"type":"mess\n',
    "NUL bytes": bytes(300) + b"\n",
    "not valid UTF-8": b'{"a":"caf\xe9"}\n',
    "not a JSON object": b"[]\n",
}


def read(tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    log = LogFile(tmp_path / "log")
    return log, [place.fetch()["n"] for _, place in log.read()]


def frame(lines):
    return zstandard.ZstdCompressor(write_checksum=True).compress(lines)


def add(scribe, lines):
    with scribe.log.open("ab") as file:
        file.write(LogFile(scribe.log).pack(lines))


@pytest.mark.parametrize("pack", [bytes, frame])
@pytest.mark.parametrize("line", [1, 2, 3])
@pytest.mark.parametrize("problem", GARBLED)
def test_a_garbled_line_is_listed_and_the_rest_is_read(problem, line, pack, tmp_path):
    lines = [ONE, TWO]
    lines.insert(line - 1, GARBLED[problem])
    log, numbers = read(tmp_path, pack(b"".join(lines)))
    (damage,) = log.damaged
    assert numbers == [1, 2] and not log.torn
    assert damage.line == line and problem in damage.problem and damage.garbled


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-1] + b"?", lambda data: data[:9], lambda data: bytes(len(data))]
)
def test_the_frames_around_a_damaged_one_are_read(spoil, tmp_path):
    log, numbers = read(tmp_path, frame(ONE) + spoil(frame(TWO * 99)) + frame(THREE))
    (damage,) = log.damaged
    assert numbers == [1, 3] and damage.line == 2 and not damage.garbled and not log.torn


def test_a_last_frame_that_fails_its_checksum_is_damage(tmp_path):
    log, numbers = read(tmp_path, frame(ONE) + frame(TWO)[:-1] + b"?")
    assert numbers == [1] and len(log.damaged) == 1 and not log.torn


@pytest.mark.parametrize("pack", [bytes, frame])
@pytest.mark.parametrize("written", [0, 6])
def test_a_tail_of_nuls_is_an_unfinished_write(pack, written, tmp_path):
    log, numbers = read(tmp_path, pack(ONE) + pack(TWO)[:written] + bytes(500))
    assert numbers == [1] and log.torn and not log.damaged and log.end == len(pack(ONE))


def test_what_only_shake_cannot_read_does_not_count_as_garbled(tmp_path, monkeypatch):
    monkeypatch.setattr("shake_core.log.file.MAX_LINE", 1 << 20)
    deep, long = b'{"a":' + b"[" * 10**5 + b"]" * 10**5 + b"}\n", b'{"a":"' + b"x" * (3 << 20) + b'"}\n'
    log, numbers = read(tmp_path, ONE + deep + long + TWO)
    assert numbers == [1, 2] and [(each.line, each.garbled) for each in log.damaged] == [
        (2, False),
        (3, False),
    ]
    log, numbers = read(tmp_path, frame(ONE + TWO[:4]) + frame(TWO[4:]))
    assert not log.damaged[0].garbled


def test_a_line_that_the_host_mends_is_a_record(tmp_path):
    (tmp_path / "log").write_bytes(ONE + b"\0\0" + TWO)
    log = LogFile(tmp_path / "log")
    log.mend = lambda line: line.lstrip(b"\0")
    assert [place.fetch() for _, place in log.read()] == [{"n": 1}, {"n": 2}] and not log.damaged


def test_removed_text_reads_back_behind_a_garbled_line(scribe):
    refs = core.apply(scribe.play().session()).refs
    texts = [scribe.session().text(ref) for ref in refs]
    add(scribe, GARBLED["not valid JSON"])
    session = scribe.session()
    (damage,) = session.transcript.log.damaged
    assert [session.text(ref) for ref in refs] == texts
    assert f"Line {damage.line} " in session.notices[0] and "left out" in session.notices[0]
    assert bool(session.read_only) != session.transcript.skips_damage


@pytest.mark.parametrize("skips", [True, False])
def test_a_log_is_written_behind_a_garbled_line_only_if_its_host_skips_it_too(scribe, skips, monkeypatch):
    monkeypatch.setattr(type(scribe.play().session().transcript), "skips_damage", skips)
    add(scribe, GARBLED["not valid JSON"])
    before = scribe.log.read_bytes()
    if skips:
        assert core.apply(scribe.session()).refs and core.undo(scribe.session()).refs
    else:
        with pytest.raises(Refused, match=r"Line \d+ .* not valid JSON"):
            core.apply(scribe.session())
    assert (scribe.log.read_bytes() == before) != skips


def test_a_misshapen_record_makes_any_log_read_only_but_strands_nothing(scribe, monkeypatch):
    refs = core.apply(scribe.play().session()).refs
    kind = type(scribe.session().transcript)
    feed, last = kind._feed, scribe.session().transcript.records

    def stumble(self, record, place):
        feed(self, record, place)
        if self.records == last:
            raise KeyError("content")

    scribe.play([("More.", [[Say("Yes.")]])])
    monkeypatch.setattr(kind, "_feed", stumble)
    monkeypatch.setattr(kind, "skips_damage", True)
    session = Session(scribe.log)
    assert "'content' is missing" in session.read_only and "'content' is missing" in session.notices[0]
    assert session.context.messages[-1].text == "Yes." and all(session.text(ref) for ref in refs)
