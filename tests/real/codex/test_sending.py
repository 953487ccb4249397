"""Every way in which Codex cuts, leaves out or adds to what its log holds. A shake must change none of
that.
"""

import json
from uuid import uuid4

import pytest
import zstandard
from PIL import Image

import shake_core as core
from shake_core import Held
from shake_core.model.records import encode_lines
from shake_core.rules.optional import paste_key
from tests.real.codex.conftest import reading, seen
from tests.real.codex.test_log import shake
from tests.real.conftest import on
from tests.real.test_every_host import resumes_as_read
from tests.support.agents.codex import CODE_MODE
from tests.support.story import WIDE, Call, Run, Say, bulk

pytestmark = [pytest.mark.real_host, on("codex")]


def append(agent, *records):
    first = agent.session().transcript.next_ordinal
    lines = (
        {"timestamp": "2027-01-02T09:00:00.000Z", "ordinal": first + n, **r} for n, r in enumerate(records)
    )
    with agent.log.open("ab") as log:
        log.write(encode_lines(lines))


def item(kind, limit=None, **fields):
    metadata = {"metadata": {"fallback_token_limit_override": limit}} if limit is not None else {}
    return {"type": "response_item", "payload": {"type": kind, **fields}, **metadata}


def step(output, limit=None, *, failed=False):
    """A failed one is kept by a standard shake."""
    call_id = f"call_{uuid4().hex[:8]}"
    event = {"type": "patch_apply_end", "call_id": call_id, "success": False}
    return [
        item("function_call", name="exec_command", arguments='{"cmd":"make"}', call_id=call_id),
        *[{"type": "event_msg", "payload": event}] * failed,
        item("function_call_output", limit, call_id=call_id, output=output),
    ]


def texts(*blocks):
    return [{"type": "input_text", "text": text} for text in blocks]


def sent(request):
    """Codex gives an id to an item that has none."""
    return [{key: value for key, value in entry.items() if key != "id"} for entry in request.body["input"]]


def assert_round_trip(agent, take_turn, *, deep=False):
    """A shake makes the request smaller, and its undo makes it exactly what it was."""
    before = take_turn(agent)
    shake(agent, deep=deep)
    shaken = take_turn(agent)
    assert shaken.size < before.size
    core.undo(agent.session())
    assert sent(take_turn(agent))[: len(sent(before))] == sent(before)
    return before, shaken


@pytest.mark.parametrize("model", ["scripted", "gpt-5.5"])
def test_long_outputs_stay_cut(agent, model):
    agent.flags = ["-m", model]
    agent.say("Read it.", *reading("ALPHA"))
    outputs = [
        (bulk("LONG", 900), 1001),
        (WIDE * 3, 777),
        (texts("head", "", WIDE * 2, bulk("NEVER"), "nor this"), 900),
        (texts("12345678", "left out"), 2),
        (bulk("OLD", 400), None),
        (WIDE * 12, None),
        (texts("head", bulk("BLOCKS", 1200), "tail"), None),
        (bulk("ALLOWED", 1200), 100_000),
    ]
    steps = [step(*output, failed=failed) for output in outputs for failed in (True, False)]
    append(agent, *(record for each in steps for record in each))
    for deep in (False, True):
        before, _ = assert_round_trip(agent, resumes_as_read, deep=deep)
    assert "tokens truncated" in before.text and "[omitted 2 text items ...]" in before.text
    assert ("chars truncated" in before.text) is (model == "scripted")


def test_an_old_output_is_cut_for_the_model_that_it_goes_to(agent):
    agent.say("Read it.", *reading("ALPHA"))
    append(agent, *step(bulk("OLD", 400), failed=True))
    assert "chars truncated" in resumes_as_read(agent).text
    shake(agent)
    agent.flags = ["-m", "gpt-5.5"]
    assert bulk("OLD", 400) in agent.say("Go on.").text


def test_a_script_that_prints_too_much(agent):
    agent.flags = ["-m", CODE_MODE]
    (agent.work / "LONG").write_text(bulk("LONG", 3000))
    js = '// @exec: {"max_output_tokens": 100000}\n'
    js += 'text((await tools.exec_command({cmd: "cat LONG; exit 1", max_output_tokens: 100000})).output)'
    agent.say("Read them.", [Run("alpha.txt", bulk("ALPHA"))], [Call("exec", {"js": js})], [])
    _, shaken = assert_round_trip(agent, resumes_as_read)
    assert "tokens truncated" in shaken.text and "ALPHA" not in seen(shaken)


def test_odd_records_are_sent_as_before(agent):
    agent.say("Read it.", *reading("ALPHA"))
    agents = {"author": "/root/worker", "recipient": "/root", "trigger_turn": False}
    append(
        agent,
        {"type": "inter_agent_communication", "payload": {**agents, "content": "PLAIN report"}},
        {
            "type": "inter_agent_communication",
            "payload": {**agents, "content": "", "encrypted_content": "c2Vh"},
        },
        {"type": "a_later_record", "payload": {}},
        item("a_later_item", text="UNKNOWN"),
        item("ghost_snapshot", ghost_commit={"id": "0"}),
        item("compaction_trigger"),
        item("configuration_update", reasoning={"effort": "low"}),
        item("message", role="system", content=texts("SYSTEM")),
        item("function_call_output", name="notify", output="NOTICE"),
        item("function_call_output", call_id="call_nobody", output=bulk("ORPHAN")),
        item("function_call", name="exec_command", arguments="{}", call_id="call_unanswered"),
        item("tool_search_call", call_id="search", execution="client", arguments={"query": "x"}),
        item("tool_search_output", call_id="search", execution="client", status="completed", tools=[]),
        item("message", role="assistant", content=[{"type": "output_text", "text": "Done."}]),
    )
    context = "\n".join(message.text for message in agent.session().context.messages)
    for deep in (False, True):
        before, shaken = assert_round_trip(agent, lambda _: agent.say("Go on."), deep=deep)
        for word in (
            "PLAIN report",
            "c2Vh",
            "NOTICE",
            "tool_search_output",
            "UNKNOWN",
            "SYSTEM",
            "ORPHAN",
            '"other"',
        ):
            is_sent = word in ("PLAIN report", "c2Vh", "NOTICE", "tool_search_output")
            assert (word in json.dumps(sent(before))) == (word in json.dumps(sent(shaken))) == is_sent, word
    assert "PLAIN report" in context and "NOTICE" in context
    assert not any(word in context for word in ("UNKNOWN", "SYSTEM", "ORPHAN"))


def test_bad_lines_are_passed_over_as_codex_does(agent):
    agent.say("Read it.", *reading("ALPHA", "BETA"))
    shake(agent)
    whole = encode_lines(
        [{"timestamp": "2027-01-02T09:00:00.000Z", **item("message", role="user", content=texts("@"))}]
    )
    with agent.log.open("ab") as log:
        log.write(whole[:40] + b"\n" + b"\0\0" + whole + b"[1]\n")
    request = resumes_as_read(agent)
    assert "@" not in [each.text for each in request.items] and len(agent.session().notices) == 3
    assert "ALPHA line" in agent.session().text(request.refs[0])
    core.undo(agent.session())
    assert seen(resumes_as_read(agent)) == {"ALPHA", "BETA"}


def test_prompts_outlive_a_compaction_after_a_deep_shake(agent):
    for number in range(5):
        agent.say(f"PROMPT{number}", [Say(bulk("PROSE", 430)), Run("a.txt", bulk("ALPHA"))], [])
    shake(agent, deep=True)
    request = resumes_as_read(agent)
    assert not any("shake:1:" in each.text for each in request.of("text"))
    ref = request.refs[-1]
    agent.compact()
    kept = resumes_as_read(agent).text
    assert all(f"PROMPT{number}" in kept for number in range(5))
    assert agent.model.summaries and agent.session().text(ref)


def test_a_shake_after_a_compaction_and_a_change_of_model_adds_nothing(agent):
    agent.flags = ["-m", "gpt-5.5"]
    agent.say("Hello.")
    agent.compact()
    agent.flags = ["-m", CODE_MODE]
    agent.say("Read it.", *reading("ALPHA"))
    summaries = agent.model.summaries
    before, shaken = assert_round_trip(agent, resumes_as_read)
    assert len(sent(shaken)) == len(sent(before)) + 2 and agent.model.summaries == summaries


def test_a_pasted_image_and_silent_folds_are_sent_and_undone(agent):
    Image.new("RGB", (400, 400)).save(agent.work / "dot.png")
    agent.say("Hello.")
    agent.run("codex", "exec", "--skip-git-repo-check", "resume", agent.id, "See this.", "-i", "dot.png")
    scribbled = [item("message", role="user", content=texts("Next.")), *step(bulk("OLD"), 9999)]
    append(agent, *(record for _ in range(12) for record in scribbled))
    before = resumes_as_read(agent)
    shake(agent, deep=True)
    agent.say("Read it.", *reading("ALPHA"))
    shake(agent, deep=True)
    session = core.Session(agent.log, settings=core.Settings(protected_tokens=0))
    assert any(each.mark == "digest" and not each.text for each in session.context.messages)
    (pasted,) = [each for each in session.context.messages if "See this." in each.text]
    assert core.apply(session, session.plan(choices={paste_key(pasted): True})).refs
    assert before.images and not resumes_as_read(agent).images
    while core.undo(agent.session()).refs:
        pass
    assert sent(resumes_as_read(agent))[: len(sent(before))] == sent(before)


def test_a_compressed_thread_is_shaken_in_place(agent):
    agent.say("Read it.", *reading("ALPHA"))
    plain = agent.log
    plain.with_name(f"{plain.name}.zst").write_bytes(zstandard.compress(plain.read_bytes()))
    plain.unlink()
    assert (
        agent.shake("apply", agent.id, "--protected-tokens", 0, "--json").stdout
        and agent.log.suffix == ".zst"
    )
    (ref,) = resumes_as_read(agent).refs
    assert "ALPHA line" in agent.session().text(ref)


def test_an_archived_thread_is_shaken_by_its_id(agent):
    agent.say("Read it.", *reading("ALPHA"))
    agent.run("codex", "archive", agent.id)
    agent.shake("apply", agent.id, "--protected-tokens", 0)
    agent.run("codex", "unarchive", agent.id)
    assert not seen(resumes_as_read(agent))


def test_a_running_thread_behind_a_linked_folder_is_not_written(agent, home):
    (home / "disk" / "sessions").mkdir(parents=True)
    (agent.folder / "sessions").symlink_to(home / "disk" / "sessions")
    agent.say("Read it.", *reading("ALPHA"))
    with agent.mid_turn(), pytest.raises(Held, match="has this session open"):
        shake(agent)
    shake(agent)
    assert not seen(resumes_as_read(agent))


def test_a_fork_of_an_old_thread_still_reads_back(agent):
    agent.say("Read it.", *reading("ALPHA"))
    records = [json.loads(line) for line in agent.log.read_bytes().splitlines()]
    agent.id = str(uuid4())
    records[0]["payload"] |= {"id": agent.id, "session_id": agent.id, "history_mode": "legacy"}
    day = next(agent.folder.glob("sessions/*/*/*"))
    old = ({key: value for key, value in record.items() if key != "ordinal"} for record in records)
    (day / f"rollout-2027-01-02T09-00-00-{agent.id}.jsonl").write_bytes(encode_lines(old))
    shake(agent)
    agent.fork()
    agent.say("Read it.", *reading("BETA"))
    shake(agent, deep=True)
    agent.fork()
    session = agent.session()
    removed = "".join(session.text(fragment.ref) for fragment in session.fragments())
    assert "ALPHA line" in removed and "BETA line" in removed and not seen(resumes_as_read(agent))
    while core.undo(agent.session()).refs:
        pass
    assert seen(resumes_as_read(agent)) == {"ALPHA", "BETA"}
