"""What has hurt users of similar tools, for each host that it can happen to.

The rest is in tests/real (the stock host opens the log; its counter sees the saving), test_plan.py (the cost
of caching again; what is kept by default) and tests/tui (the screen).
"""

import json
import os
import re

import pytest
import zstandard

import shake_core as core
from shake_core import Held, Kind, PartKind, Refused, Role, Session, Settings
from shake_core.log.file import LogFile
from shake_core.model.records import encode_lines
from shake_core.tokens.weights import UNMEASURED_IMAGE as IMAGE_TOKENS
from tests.support.live import running
from tests.support.story import STORY, Call, Look, Run, Say, bulk

EVERYTHING = Settings(protected_tokens=0, tool_text_min_tokens=0)
both_modes = pytest.mark.parametrize("deep", [False, True], ids=["standard", "deep"])


def one_result(scribe, output):
    return scribe.play([("Go.", [[Run("file", output)], [Say("Done.")]])]).session(settings=EVERYTHING)


def calls(context):
    return [part for message in context.messages for part in message.parts if part.kind is PartKind.CALL]


def unpaired(context):
    return {call.call_id for call in calls(context)} ^ {
        each.call_id for each in context.messages if each.call_id
    }


def test_a_log_that_an_idle_host_holds_is_never_written(scribe):
    core.apply(scribe.play().session())
    before = scribe.log.read_bytes()
    with running(scribe):
        for operation in (core.undo, lambda session: core.apply(session, deep=True)):
            with pytest.raises(Held, match="nothing was written"):
                operation(scribe.session())
    assert scribe.log.read_bytes() == before


def test_a_torn_tail_is_left_out_and_never_appended_to(scribe):
    whole = len(scribe.play().session().context.messages)
    half = scribe.session().transcript.log.pack(
        b'{"type":"unfinished","text":"%s"}\n' % os.urandom(99).hex().encode()
    )[:-30]
    scribe.log.write_bytes(torn := scribe.log.read_bytes() + half)
    session = scribe.session()
    assert len(session.context.messages) == whole and "unfinished record" in session.notices[0]
    with pytest.raises(Refused, match="unfinished record"):
        core.apply(session)
    assert scribe.log.read_bytes() == torn


@both_modes
def test_a_turn_between_preview_and_apply_is_kept(scribe, deep):
    session = scribe.play().session()
    preview = session.plan(deep=deep)
    scribe.play([("Meanwhile.", [[Run("late.txt", bulk("LATE"))], [Say("Late reply.")]])])
    core.apply(session, preview)
    text = "".join(message.text for message in scribe.session().context.messages)
    assert all(kept in text for kept in ("Meanwhile.", bulk("LATE"), "Late reply.", "RECENT0 line"))
    assert "ALPHA line" not in text


def test_a_candidate_that_changed_since_the_preview_is_skipped(scribe):
    session = scribe.play().session()
    preview = session.plan()
    other = scribe.session()
    core.apply(other, other.plan().choose({each.key: False for each in preview.candidates[1:]}))
    assert "Skipped 1 message" in core.apply(session, preview).message
    assert sum("alpha" in fragment.label for fragment in session.fragments()) == 1


def test_parallel_results_are_all_counted_and_keep_their_ids(scribe):
    session = scribe.play(STORY[3:]).session(settings=EVERYTHING)
    before = [(each.role, each.call_id) for each in session.context.messages]
    assert len(session.plan().selected) == 3
    core.apply(session)
    assert [
        (each.role, each.call_id) for each in session.context.messages if each.mark != "control"
    ] == before


@both_modes
@pytest.mark.parametrize("protected", [100, 1700, 3300])
def test_pairs_survive_a_window_edge_between_them(scribe, deep, protected):
    session = scribe.play().session(settings=Settings(protected_tokens=protected))
    core.apply(session, deep=deep)
    assert not unpaired(session.context)


@both_modes
def test_a_call_without_a_result_stays_as_it_is(scribe, deep, tmp_path):
    scribe.play([*STORY, ("Cut off.", [[Run("lost", "NEVER LOGGED")]])])
    records = [record for record, _ in LogFile(scribe.log).read()]
    records = records[: next(at for at, record in enumerate(records) if "NEVER LOGGED" in json.dumps(record))]
    if scribe.name == "dsh":
        records.append({"type": "turn/end", "seq": len(records) - 1, "time": 0, "data": {"turn": 5}})
    (tmp_path / "log").write_bytes(encode_lines(records))
    session = Session(tmp_path / "log", settings=EVERYTHING)
    (lonely,) = unpaired(session.context)
    assert core.apply(session, deep=deep).refs and unpaired(session.context) == {lonely}


def test_an_invalid_line_in_the_middle_is_named(scribe):
    lines = encode_lines(record for record, _ in LogFile(scribe.play().log).read()).splitlines(keepends=True)
    lines[6] = lines[6][:40] + b"\n"
    scribe.log.write_bytes(zstandard.compress(b"".join(lines)) if scribe.name == "dsh" else b"".join(lines))
    assert re.search(r"Line 7 of .* is not valid JSON", scribe.session().notices[0])


@both_modes
@pytest.mark.parametrize(
    "oddity",
    ["\ud83d", "😀", "\u2028\u2029\x85", " " * 2**20, "<|endoftext|>", "[/] [b + \x1b[2J\x00"],
    ids=lambda text: ascii(text[:6]),
)
def test_odd_text_stays_one_record_and_pages_back_exactly(scribe, deep, oddity):
    output = f"{'a ' * 1023}x{oddity}{oddity} {bulk('ODD')}{oddity}"
    session = one_result(scribe, output)
    (ref,) = core.apply(session, deep=deep).refs
    session = scribe.session()
    text = "".join(
        session.read(ref, offset).text for offset in range(0, session.read(ref).total_length, 2048)
    )
    folded = session.fragments()[0].kind is Kind.CALL
    assert text.endswith(f"[result]\n{output}\n") if folded else text == output


def test_a_ten_megabyte_image_counts_once_and_not_as_text(scribe):
    image = os.urandom(7_500_000)
    session = scribe.play([("Look.", [[Look(data=image)], [Say("Done.")]])]).session(settings=EVERYTHING)
    assert IMAGE_TOKENS < session.plan().total < IMAGE_TOKENS + 50 and not session.plan().candidates
    if scribe.name != "dsh":  # DSH keeps images outside the log.
        core.apply(session, deep=True)
        (fragment,) = [each for each in session.fragments() if each.kind is Kind.IMAGE]
        assert session.image(fragment.ref) == image


def test_history_that_the_model_no_longer_sees_is_not_counted_but_still_reads(scribe):
    ref = core.apply(scribe.play().session()).refs[0]
    scribe.compact()
    session = scribe.session(settings=EVERYTHING)
    assert session.plan().total < 20 and not session.plan().saved
    assert session.text(ref) == bulk("ALPHA")
    with pytest.raises(Refused, match="compacted"):
        core.undo(session, [ref])


@both_modes
def test_no_placeholder_ever_stands_in_a_calls_arguments(scribe, deep):
    write = Call("write", {"path": "big.py", "content": bulk("BODY"), "size": 2**70}, bulk("ECHO"))
    session = scribe.play([("Write.", [[write], [Say("Done.")]]), *STORY]).session(settings=EVERYTHING)
    before = {call.call_id: call.text for call in calls(session.context)}
    core.apply(session, deep=deep)
    own = '{"query":""}'  # The arguments of the call that a digest answers.
    assert all(call.text in (before.get(call.call_id), own) for call in calls(session.context))
    assert not deep or session.find(str(2**70)).matches
    assert any(
        message.role is Role.TOOL and bulk("RULES") in message.text for message in session.context.messages
    )
