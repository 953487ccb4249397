"""Where the real Claude Code has rules of its own: the leaf, large logs, hooks and kills."""

import json
import re
from uuid import uuid4

import pytest

import shake_core as core
from shake_core import Settings
from tests.real.test_every_host import resumes_as_read
from tests.support.story import STORY, Call, Say, Think, bulk

pytestmark = pytest.mark.real_host
compacted_or_not = pytest.mark.parametrize("compacted", [False, True], ids=["whole", "compacted"])


def shake(agent, *, deep=False):
    assert core.apply(core.Session(agent.log, settings=Settings(protected_tokens=0)), deep=deep).refs


def rows(agent):
    return list(map(json.loads, agent.log.read_bytes().splitlines()))


def write(agent, records):
    agent.log.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records))


def compact(agent):
    agent.say("A reply without thinking, for the compaction to preserve.")
    agent.compact()


def turn(agent, name):
    agent.say(f"Say {name}.", [Think("Easy."), Say(name)])
    return [row for row in rows(agent) if row["type"] == "assistant"][-1]


def pointer(agent, row, **more):
    return {"type": "last-prompt", "leafUuid": row and row["uuid"], "sessionId": agent.id, **more}


@compacted_or_not
def test_the_leaf_is_the_one_that_the_host_resumes_from(agent, compacted):
    if compacted:
        compact(agent)
    a, b, c = (turn(agent, name) for name in "ABC")
    agent.flags = ["--resume-session-at", a["uuid"]]
    d = turn(agent, "D")
    agent.flags = []
    turn(agent, "E")
    log = rows(agent)
    for tail in (
        [pointer(agent, d)],
        [pointer(agent, b)],
        [pointer(agent, c), a],
        [pointer(agent, d, explicit=True)],
        [pointer(agent, d, explicit=True), a],
        [pointer(agent, None, explicit=True)],
        [{**c, "uuid": str(uuid4()), "parentUuid": c["uuid"]}],
    ):
        write(agent, log + tail)
        resumes_as_read(agent)


@compacted_or_not
def test_a_shake_keeps_the_turns_after_a_stale_pointer_and_honours_a_rewind(agent, compacted):
    if compacted:
        compact(agent)
    agent.play(STORY[:1])
    first, _ = turn(agent, "FIRST"), turn(agent, "SECOND")
    log = rows(agent)
    for rewound in (False, True):
        write(agent, [*log, pointer(agent, first, explicit=rewound)])
        shake(agent)
        for _ in range(2):
            assert ("SECOND" in resumes_as_read(agent).text) is not rewound


@pytest.mark.parametrize(("model", "deep"), [("opus", False), ("opus", True), ("deepseek-v4", False)])
def test_a_batch_cut_off_after_any_row_loses_no_turn(agent, model, deep):
    agent.flags, agent.model.binds_thinking = ["--model", model], model == "opus"
    compact(agent)
    agent.play(STORY[:1])
    turn(agent, "LAST")
    length = len(rows(agent))
    shake(agent, deep=deep)
    log = rows(agent)
    for end in range(length + 1, len(log) + 1):
        write(agent, log[:end])
        request = resumes_as_read(agent)
        assert "LAST" in request.text
    assert bool(request.of("thinking")) is (model != "opus")


@compacted_or_not
def test_a_large_log_is_shaken_folded_and_undone(agent, compacted):
    if compacted:
        compact(agent)
    agent.play(STORY[:2])
    log = rows(agent)
    next(row for row in log if "toolUseResult" in row)["toolUseResult"]["stderr"] = "x" * 9_000_000
    write(agent, log)
    for deep in (False, True):
        shake(agent, deep=deep)
        assert resumes_as_read(agent).refs and resumes_as_read(agent).refs
        core.undo(agent.session())
        assert not resumes_as_read(agent).refs


def test_a_session_killed_in_a_call_is_shaken_and_its_thinking_stays_out(agent):
    agent.play(STORY[:1])
    agent.say("Once more.", [Think("Last."), Call("Bash", {"command": "true"})], [])
    log = rows(agent)
    call = max(index for index, row in enumerate(log) if row["type"] == "user")
    write(agent, log[:call])
    shake(agent)
    request = agent.say("Go on.")
    assert request.is_paired() and len(request.of("call")) == 3 and len(request.refs) == 2
    assert not resumes_as_read(agent).of("thinking")


@pytest.mark.parametrize("model", ["opus", "deepseek-v4"])
def test_a_session_killed_just_after_a_compaction_keeps_its_summary(agent, model):
    agent.flags, agent.model.binds_thinking = ["--model", model], False
    agent.play(STORY[:2])
    agent.compact()
    log = rows(agent)
    log = log[: next(index for index, row in enumerate(log, 1) if row.get("isCompactSummary"))]
    for shaken_at_once in (True, False):
        write(agent, log)
        if shaken_at_once:
            shake(agent)
        agent.play(STORY[:1])
        shake(agent, deep=True)
        text = resumes_as_read(agent).text
        assert "Some files were read." in text and "Here are the helpers" in text


def test_what_hooks_add_to_a_call_is_counted_and_never_folded_away(agent):
    hooks = {}
    for event in ("PreToolUse", "PostToolUse"):
        output = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": "HOOKED"}}
        hooks[event] = [{"hooks": [{"type": "command", "command": f"echo '{json.dumps(output)}'"}]}]
    (agent.folder / "settings.json").write_text(json.dumps({"hooks": hooks}))
    sent = agent.play(STORY[:2]).text.count("HOOKED")
    assert sum(message.text.count("HOOKED") for message in agent.session().context.messages) == sent == 4
    shake(agent, deep=True)
    request = resumes_as_read(agent)
    assert request.text.count("HOOKED") == sent and "ALPHA line" not in request.text


@pytest.mark.parametrize("deep", [False, True], ids=["standard", "deep"])
def test_a_file_whose_reading_was_removed_can_be_read_again(agent, deep):
    (agent.work / "notes.txt").write_text(bulk("NOTES"))
    read = Call("Read", {"file_path": str(agent.work / "notes.txt")})
    agent.say("Read it.", [read], [])
    shake(agent, deep=deep)
    assert "NOTES line" not in agent.say("Read it again.", [read], []).text
    assert "NOTES line 0129" in agent.model.requests[-1].of("result")[-1].text


def test_placeholders_that_outlive_the_hosts_garbage_collection_can_be_undone(agent):
    agent.play(STORY[:2])
    log = rows(agent)
    next(row for row in log if "toolUseResult" in row)["toolUseResult"]["stderr"] = "x" * 9_000_000
    write(agent, log)
    shake(agent)
    agent.env["CLAUDE_CODE_TRANSCRIPT_LOCAL_GC"] = "1"
    agent.compact()
    assert len(resumes_as_read(agent).refs) == 2 and agent.log.stat().st_size < 1_000_000
    core.undo(agent.session())
    assert "def step_49" in resumes_as_read(agent).text


def test_logs_of_old_versions_resume_as_read(agent, shared):
    agent.model.binds_thinking = False
    project = agent.folder / "projects" / re.sub(r"\W", "-", str(agent.work))
    project.mkdir(parents=True)
    for log in sorted((shared / "corpus" / "claude-code").glob("*.jsonl")):
        for deep in (False, True):
            agent.id = str(uuid4())
            (project / f"{agent.id}.jsonl").write_bytes(log.read_bytes())
            agent.flags = ["--model", agent.session().context.model]
            shake(agent, deep=deep)
            assert resumes_as_read(agent).refs
