"""What a Codex log says about its context. What Codex then sends is proved in tests/real/codex."""

import json
import shutil

import pytest
import zstandard

import shake_core as core
from shake_core import HOSTS, Refused, Role, Settings
from shake_core.model.context import Binding, Flight, PartKind
from shake_core.model.fragments import Fragment, Kind, Piece
from tests.support.scribes.rollout import CodexScribe
from tests.support.story import Call, Look, Run, Say, Think, bulk

ALL = Settings(protected_tokens=0)


@pytest.fixture
def scribe():
    return CodexScribe()


def turn(scribe, *replies):
    return scribe.play([("Go on.", [*replies, [Say("Done.")]])])


def shake(scribe, **options):
    return core.apply(scribe.session(settings=ALL), **options)


def results(scribe):
    return [message for message in scribe.session().context.messages if message.role is Role.TOOL]


def note(scribe, kind, **payload):
    scribe.play([]).record(kind, payload)
    scribe.flush()


def rewrite(scribe, old, new):
    scribe.log.write_bytes(scribe.log.read_bytes().replace(old.encode(), new.encode()))


def test_a_long_output_is_counted_kept_and_put_back_as_it_is_sent(scribe):
    scribe.output_limit = 1000
    turn(scribe, [Run("a", bulk("LONG", 900))], [Run("b", bulk("FAILED", 900), error=True)])
    before = [result.text for result in results(scribe)]
    assert [len(text) for text in before] == [4023, 4024] and "…9575 tokens truncated…" in before[0]
    (ref,) = shake(scribe).refs
    assert results(scribe)[1].text == before[1] and scribe.session().text(ref) == before[0]
    core.undo(scribe.session())
    assert [result.text for result in results(scribe)] == before


def test_a_fragment_that_holds_a_whole_output_is_put_back_cut(scribe):
    scribe.output_limit, whole = 1000, bulk("LONG", 900)
    (result,) = results(turn(scribe, [Run("a", whole)]))
    piece = Piece(result.key, result.parts[0].path)
    fragment = Fragment("shake:1:1:1:0", Kind.TOOL_TEXT, "", len(whole), "", (piece,), 0)
    transcript = scribe.session().transcript
    assert transcript.as_sent(fragment, whole) == transcript.as_sent(fragment, result.text) == result.text
    assert whole in [piece.text_in(version) for version in transcript.versions(result.key)]


def test_a_fragment_of_an_old_output_reads_back_after_a_change_of_model(scribe):
    scribe.output_limit = None
    (ref,) = shake(turn(scribe, [Run("a", bulk("OLD", 400))])).refs
    scribe.model = "another"
    assert turn(scribe).session().text(ref) == bulk("OLD", 400)


def test_a_failure_stays_with_its_own_call_when_ids_are_reused(scribe):
    for status in (0, 3, 0):
        note(scribe, "response_item", type="function_call", name="shell", arguments="{}", call_id="call_0")
        note(scribe, "event_msg", type="item_completed", item={"id": "call_0", "exit_code": status})
        note(scribe, "response_item", type="function_call_output", call_id="call_0", output=bulk("OUT"))
    assert [result.error for result in results(turn(scribe))] == [False, True, False]
    assert len(shake(scribe).refs) == 2 and [result.error for result in results(scribe)] == [
        False,
        True,
        False,
    ]


RUNNING = "Chunk ID: 1\nWall time: 1.0 seconds\nProcess running with session ID 77\nOutput:\n" + bulk(
    "SERVER"
)


@pytest.mark.parametrize("end", ["event", "poll"])
def test_a_terminals_handle_stays_until_it_has_exited(scribe, end):
    poll = {"session_id": 77}
    turn(scribe, [Call("exec_command", {"cmd": "serve"}, RUNNING)], [Call("write_stdin", poll, RUNNING)])
    assert [result.flight for result in results(scribe)] == [Flight.JOB, None]
    shake(scribe, deep=True)
    assert RUNNING in [result.text for result in results(scribe)]
    if end == "event":
        note(scribe, "event_msg", type="item_completed", item={"id": "x", "process_id": "77", "exit_code": 0})
    else:
        turn(scribe, [Call("write_stdin", poll, "Process exited with code 0\n")])
    assert not any(result.flight for result in results(scribe))


def test_a_subagents_handle_stays_until_it_has_reported(scribe):
    turn(scribe, *([Call("spawn_agent", {}, json.dumps({"task_name": f"/root/{name}"}))] for name in "ab"))
    report = {"author": "/root/b", "recipient": "/root", "trigger_turn": False}
    note(scribe, "inter_agent_communication", **report, content="Message Type: FINAL_ANSWER")
    assert [result.flight for result in results(scribe)] == [Flight.JOB, None]


def test_each_reply_has_the_providers_usage_and_never_shakes(scribe):
    turn(scribe, [Think("Hm."), Run("a", bulk("ALPHA")), Look()])
    usages = lambda: [each.usage for each in scribe.session().context.messages if each.usage]  # noqa: E731
    before = usages()
    assert [(usage.model, usage.epoch) for usage in before] == [("gpt-5.5", 0)] * 2
    assert before[0].input == 3000 < before[1].input
    shake(scribe)
    assert usages() == before
    context = turn(scribe).session().context
    assert [usage.epoch for usage in usages()] == [0, 0, 1]
    assert (context.epoch, context.model, context.window, context.cwd) == (1, "gpt-5.5", 258_400, "/srv/demo")
    (image,) = [part for each in context.messages for part in each.parts if part.kind is PartKind.IMAGE]
    assert (image.media.width, image.media.height) == (800, 600)


def test_the_oldest_logs_have_their_usage_before_the_reply(scribe):
    for counts in ([(100, 100)], [(100, 100), (250, 150)]):  # Each is logged again before the next request.
        for total, sent in counts:
            last = {"input_tokens": sent, "total_tokens": sent}
            info = {"total_token_usage": {"total_tokens": total}, "last_token_usage": last}
            note(scribe, "event_msg", type="token_count", info=info)
        note(scribe, "response_item", type="function_call", name="shell", arguments="{}", call_id=f"c{sent}")
        note(scribe, "response_item", type="function_call_output", call_id=f"c{sent}", output="")
    assert [each.usage.input for each in scribe.session().context.messages if each.usage] == [100, 150]


@pytest.mark.parametrize(
    ("model", "binding"), [("gpt-6.1-sol", Binding.FREE), ("gpt-6.2-sol", Binding.DROPPED)]
)
def test_an_edit_voids_later_bound_reasoning_and_its_undo_restores_it(scribe, model, binding):
    def thinking():
        replies = [
            each for each in scribe.session().context.messages if each.parts[0].kind is PartKind.THINKING
        ]
        return [(reply.binding, bool(reply.parts[0].sealed)) for reply in replies]

    scribe.model, intact = model, (binding, True)
    voided = (Binding.FREE, binding is Binding.FREE)
    turn(scribe, [Think("Before."), Run("a", bulk("ALPHA"))], [Think("After."), Run("b", "small")])
    shake(scribe)
    turn(scribe, [Think("Since."), Run("c", "small")])
    assert thinking() == [intact, voided, intact]
    core.undo(scribe.session())
    assert thinking() == [intact, intact, voided]


@pytest.mark.parametrize("record", [("a_new_record", {}), ("response_item", {"type": "a_new_record"})])
def test_an_unknown_record_of_a_newer_codex_stops_writes_until_a_compaction(scribe, record):
    rewrite(turn(scribe, [Run("a", bulk("ALPHA"))]), "0.177.4", "9.0.000")
    assert shake(scribe).refs
    note(turn(scribe, [Run("b", bulk("BETA"))]), record[0], **record[1])
    session = scribe.session(settings=ALL)
    assert session.plan().saved
    with pytest.raises(Refused, match=r"9\.0\.000 .* a_new_record"):
        core.apply(session)
    scribe.compact()
    session.refresh()
    assert not session.read_only and not session.notices


def test_an_old_rollback_stops_writes_until_a_compaction(scribe):
    note(turn(turn(scribe), [Run("a", bulk("ALPHA"))]), "event_msg", type="thread_rolled_back", num_turns=1)
    session = scribe.session()
    assert "old Codex" in session.read_only and len(session.context.messages) == 2
    scribe.compact()
    session.refresh()
    assert not session.read_only and not session.notices


def test_a_shake_after_a_compaction_does_not_claim_that_the_environment_was_told(scribe):
    note(turn(scribe), "world_state", full=True, state={})
    call = {"type": "function_call", "name": "shell", "arguments": "{}", "call_id": "c"}
    output = {"type": "function_call_output", "call_id": "c", "output": bulk("ALPHA")}
    history = [call, output, scribe._message("assistant", "Done.")]
    note(scribe, "compacted", message="", replacement_history=history, resume_metadata={}, window_number=1)
    size = scribe.log.stat().st_size
    assert shake(scribe).refs
    compacted, count = map(json.loads, scribe.log.read_bytes()[size:].splitlines())
    assert count["payload"]["type"] == "token_count"
    assert compacted["payload"]["window_number"] == 1 and "resume_metadata" not in compacted["payload"]


def test_no_single_damaged_line_strands_removed_text(scribe):
    refs = {word: shake(turn(scribe, [Run("a", bulk(word))])).refs[0] for word in ("ALPHA", "BETA", "GAMMA")}
    lines = scribe.log.read_bytes().splitlines(keepends=True)
    last_shake = max(number for number, line in enumerate(lines) if b'"compacted"' in line)
    for number, line in enumerate(lines[1:last_shake], 1):
        scribe.log.write_bytes(b"".join([*lines[:number], line[:30] + b"\n", *lines[number + 1 :]]))
        session = scribe.session()
        assert all(session.text(ref) == bulk(word) for word, ref in refs.items() if word.encode() not in line)


def test_later_shakes_do_not_repeat_the_stamps_of_earlier_ones(scribe):
    refs = [shake(turn(scribe, [Run("a", bulk("ALPHA"))])).refs[0] for _ in range(4)]
    assert scribe.log.read_text().count(f'"ref":"{refs[0]}"') == 2
    assert [fragment.ref for fragment in scribe.session().fragments()] == refs


def test_a_newer_layout_is_refused(scribe):
    shake(turn(scribe, [Run("a", bulk("ALPHA"))]))
    rewrite(scribe, '"shakeLayout":2', '"shakeLayout":3')
    with pytest.raises(core.LogError, match="upgrade shake"):
        scribe.session()


def test_a_compressed_thread_is_listed_and_an_archived_one_opens_by_its_id(scribe):
    codex, packed = HOSTS["codex"], turn(scribe).log.with_name(f"{scribe.log.name}.zst")
    packed.write_bytes(zstandard.compress(scribe.log.read_bytes()))
    assert list(codex.logs(codex.folder())) == [(scribe.id, scribe.log)]
    scribe.log.unlink()
    assert (
        list(codex.logs(codex.folder())) == [(scribe.id, packed)] and core.Session(scribe.id).path == packed
    )
    (codex.folder() / "archived_sessions").mkdir()
    archived = shutil.move(packed, codex.folder() / "archived_sessions")
    assert not list(codex.logs(codex.folder())) and str(core.Session(scribe.id).path) == archived
