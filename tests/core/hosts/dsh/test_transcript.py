"""What the reader makes of DSH's events."""

import time
from pathlib import Path

import pytest

import shake_core as core
from shake_core import HOSTS, Held, Refused, Role, Session, Settings
from shake_core.log.file import LogFile
from shake_core.model.context import Binding, Flight, Media
from shake_core.model.usage import Usage
from shake_core.operations.drafting import draft, freeze
from tests.core.hosts.dsh.test_dsh import rewritten
from tests.support.scribes import DshScribe
from tests.support.story import Call, Look, Run, Say, Think, bulk


def results(session):
    return [message for message in session.context.messages if message.role is Role.TOOL]


def of_type(records, kind):
    return [record for record in records if record["type"] == kind]


@pytest.mark.parametrize(
    ("ending", "failed"),
    [
        ("[exit code: 73]", True),
        ("[exit code: -1073741819]", True),
        ("[timed out after 500ms]\n[killed by signal: SIGTERM]", True),
        ("[Command finished with exit code 2]", True),
        ("[status: completed, exit code: 3]", True),
        ("[status: failed, no such file]", True),
        ("[exit code: 1]\n\n(Omitted 9 bytes. The whole result is in a file.)", True),
        ("[Command finished with exit code 0]", False),
        ("[status: completed, exit code: 0]", False),
        ("Check the [exit code: 1] marker.", False),
        ("[exit code: 1]\n" + bulk("LATER", 30), False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_failed_command_is_known_by_its_last_lines(ending, failed):
    dsh = DshScribe().play([("Go.", [[Run("a.txt", bulk("A") + ending)], [Say("Done.")]])])
    session = Session(dsh.log, settings=Settings(protected_tokens=0))
    assert results(session)[0].error == failed and bool(session.plan().saved) != failed


def test_a_jobs_handle_is_in_flight_until_it_settles_or_dsh_restarts():
    dsh = DshScribe()
    event = dsh.event

    def registering(kind, data, **placement):
        if kind == "tool/call":
            event("job/registered", {"jobId": data["arguments"], "toolCall": {"rootCallId": data["callId"]}})
        return event(kind, data, **placement)

    dsh.event = registering
    dsh.play([("Go.", [[Call("bash", {"n": 1}, "job 1"), Call("bash", {"n": 2}, "job 2")], [Say("Done.")]])])
    assert [each.flight for each in results(dsh.session())] == [Flight.JOB, Flight.JOB]
    for kind, data, flights in [
        ("job/settled", {"jobId": '{"n": 1}'}, [None, Flight.JOB]),
        ("session/end-seed", {}, [None, None]),
    ]:
        event(kind, data)
        dsh.flush()
        assert [each.flight for each in results(dsh.session())] == flights


def test_usage_media_model_and_window_are_read():
    dsh = DshScribe().play([("Look.", [[Look()], [Say("Seen.")]])])
    dsh.event("request/context", {"model": "deepseek-v4-pro", "contextWindow": 64_000})
    dsh.event("model/selection", {"provider": "deepseek-official", "model": "deepseek-v4-pro"})
    dsh.flush()

    def change(records):
        reply = of_type(records, "assistant/message")[-1]
        counts = {"inputTokens": 1, "cacheReadTokens": 20, "cacheWriteTokens": 300, "outputTokens": 7}
        reply["time"], reply["data"]["usage"] = 5, counts | {"reasoningTokens": 3}
        of_type(records, "tool/result")[0]["data"]["message"]["content"][0]["attachment"] |= {
            "width": 8,
            "height": 9,
        }

    context = Session(rewritten(dsh.log, change)).context
    assert context.messages[-1].usage == Usage("deepseek-flash", 5, 321, 7, 0, 20, 300, 3)
    assert context.messages[-2].parts[0].media == Media(8, 9)
    assert (context.model, context.window, context.cwd) == ("deepseek-v4-pro", 64_000, dsh.cwd)


def test_a_shake_an_undo_and_a_compaction_are_one_epoch_each():
    dsh = DshScribe().play()
    for epoch, rewrite in enumerate([core.apply, core.undo, lambda _: dsh.compact()], 1):
        rewrite(dsh.session())
        assert dsh.session().context.epoch == epoch


def test_thinking_behind_an_edit_is_already_void():
    turn = ("Go.", [[Think("First."), Run("a.txt", bulk("A"))], [Think("Second."), Say("Done.")]])

    def by_gpt(records):
        for reply in of_type(records, "assistant/message"):
            blocks = [{"thinkingSignature": "sealed"}, {}]
            reply["data"]["message"]["source"] |= {"model": "gpt-6.2", "replayState": {"blocks": blocks}}

    session = Session(rewritten(DshScribe().play([turn]).log, by_gpt), settings=Settings(protected_tokens=0))

    def thinking():
        return [(each.binding, each.parts[0].sealed) for each in session.context.messages if each.usage]

    assert thinking() == [(Binding.DROPPED, 6)] * 2
    core.apply(session)
    assert thinking() == [(Binding.DROPPED, 6), (Binding.FREE, 0)]


def test_each_fragments_size_is_in_the_log():
    dsh = DshScribe().play()
    core.apply(dsh.session())
    session = dsh.session()
    assert all(
        abs(each.tokens - session.count([session.text(each.ref)])[0]) < 5 for each in session.fragments()
    )


DAMAGE = {
    "a gap": (lambda records: records.pop(3), "expects"),
    "a gap where a replaced result was": (
        lambda records: records.remove(of_type(records, "tool/result")[1]),
        "expects",
    ),
    "a repeat": (lambda records: records.extend(records[3:9]), "expects"),
    "a newer type": (lambda records: records[-1].update(type="memory/write"), "memory/write"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_log_that_dsh_would_refuse_still_reads_back_but_is_not_written(kind):
    dsh, (damage, words) = DshScribe().play(), DAMAGE[kind]
    refs = core.apply(dsh.session()).refs
    before = rewritten(dsh.log, damage).read_bytes()
    assert dsh.session().text(refs[0]) == bulk("ALPHA") and "<report>" in dsh.session().text(refs[-1])
    with pytest.raises(Refused, match=words):
        core.undo(dsh.session())
    assert dsh.log.read_bytes() == before


def test_an_ignorable_event_of_an_unknown_type_is_no_obstacle():
    dsh = DshScribe().play()
    dsh.event("plugin:other/state", {}, ignorable=True)
    dsh.flush()
    assert core.apply(dsh.session()).refs


def test_removed_text_reads_back_past_a_damaged_frame():
    dsh = DshScribe().play()
    refs = core.apply(dsh.session()).refs
    frames = [place.frame for record, place in LogFile(dsh.log).read() if "RECENT0" in str(record)]
    data = bytearray(dsh.log.read_bytes())
    data[frames[-1] + 40] ^= 0xFF
    dsh.log.write_bytes(data)
    assert dsh.session().read_only and dsh.session().text(refs[0]) == bulk("ALPHA")


def test_records_for_a_turn_that_has_ended_meanwhile_are_not_made():
    session = DshScribe().play().session()
    with pytest.raises(Held):
        session.host.records_for(
            session.transcript, draft(session, freeze(session.plan()), in_turn=True).change
        )


def test_an_unreadable_folder_hides_no_other_session(monkeypatch):
    logs = [DshScribe(seed).play().log for seed in range(3)]
    iterdir = Path.iterdir

    def guarded(folder):
        if folder == logs[0].parent:
            raise PermissionError
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    assert {log for _, log in HOSTS["dsh"].logs(HOSTS["dsh"].folder())} == set(logs[1:])


def test_an_id_that_is_spelled_out_in_its_folders_name_is_found_and_locked(tmp_path):
    log = rewritten(DshScribe().play().log, lambda records: records[0].update(id="会 😀"))
    folder = log.parent.rename(log.parent.with_name("~4F1A~0020~D83D~DE00"))
    (folder / log.name).symlink_to((folder / log.name).rename(tmp_path / "log"))
    session = Session("会 😀")
    assert session.host.lock_file(session.transcript) == folder / "session.lock"


@pytest.mark.slow
def test_ten_times_the_blocks_take_about_ten_times_as_long():
    def seconds(blocks):
        reply = "".join(f"```\n{bulk(f'B{number}', 4)}```\n\n" for number in range(blocks))
        log = DshScribe(blocks).play([("Write.", [[Say(reply)]]), ("More.", [[Say("No.")]])]).log
        session = Session(log, settings=Settings(protected_tokens=0, assistant_block_min_tokens=30))
        plan, start = session.plan(), time.process_time()
        assert len(core.apply(session, plan).refs) == blocks
        return time.process_time() - start

    assert seconds(3000) < 25 * seconds(300)
