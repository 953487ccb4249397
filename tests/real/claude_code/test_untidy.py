"""Logs that are not tidy: several models, other mods, damage, reminders, forks and the user's own pastes."""

import base64
import json
from datetime import datetime, timedelta
from io import BytesIO
from uuid import uuid4

import pytest
from PIL import Image

import shake_core as core
from shake_core import Mark
from shake_core.rules.optional import paste_key, turn_key
from tests.real.claude_code.test_log import rows, shake, write
from tests.real.test_every_host import resumes_as_read
from tests.support.story import STORY, Call, Run, Say, Think, bulk

pytestmark = pytest.mark.real_host

OLDER = ["--model", "claude-opus-4-6"]


def thoughts(request):
    return [item.text for item in request.of("thinking")]


def spread_out(log, seconds):
    time = datetime(2027, 1, 2)
    for row in log:
        if "uuid" in row:
            time += timedelta(seconds=seconds)
            row["timestamp"] = f"{time.isoformat(timespec='milliseconds')}Z"
    return log


def prompt_of(session, words):
    return next(
        each for each in session.context.messages if each.role is core.Role.USER and words in each.text
    )


@pytest.mark.parametrize("last", ["bound", "unbound"])
def test_only_the_thinking_of_a_model_that_binds_it_leaves(agent, last):
    def turn(name, flags):
        agent.flags = flags
        agent.say(
            name,
            [Think(f"{name} 1"), Run(f"{name}.txt", bulk(name).strip())],
            [Think(f"{name} 2"), Say("Ok")],
        )

    turns = [("unbound", OLDER), ("bound", [])]
    for name, flags in turns if last == "bound" else turns[::-1]:
        turn(name, flags)
    flags = agent.flags
    for step in (lambda: shake(agent), lambda: core.undo(agent.session())):
        step()
        resumes_as_read(agent)
        agent.flags = OLDER
        assert thoughts(agent.say("Back to the older.")) == ["unbound 1", "unbound 2"]
        agent.flags = []
        assert "bound 2" not in thoughts(agent.say("Back to the newer."))
        agent.flags = flags
        agent.say("And as before.")


def test_a_rewind_to_before_a_shake_and_a_reply_of_only_thinking_cost_no_request(agent):
    agent.play(STORY[:1])
    answer = [row for row in rows(agent) if row["type"] == "assistant"][-1]
    agent.say("Be interrupted.", [Think("CUT SHORT"), Say("LOST")])
    log = rows(agent)
    write(agent, log[: next(at for at, row in enumerate(log, 1) if "CUT SHORT" in str(row.get("message")))])
    agent.say("Go on.")
    shake(agent)
    assert "(no content)" not in agent.say("Go on.").text
    agent.flags = ["--resume-session-at", answer["uuid"]]
    assert len(agent.say("From there again.").refs) == 2


@pytest.mark.parametrize("deep", [False, True], ids=["standard", "deep"])
def test_a_log_that_another_mod_compacted(agent, deep):
    mod = agent.folder / "skills" / "other"
    for name, text in {
        ".claude-plugin/plugin.json": '{"name": "other"}',
        "hooks/hooks.json": '{"modules": ["./other.js"]}',
        "hooks/other.js": """
            const pruned = (m) => ({ role: 'user', text: '', toolUses: [],
              toolResults: m.toolResults.map(({ tool_use_id }) => ({ tool_use_id, text: 'pruned' })) })
            export function register(on) {
              on('session.compact', ($, e) => ({ messages: e.messages
                .filter((m) => m.text || m.toolUses.length || m.toolResults?.length)
                .map((m) => (m.toolResults?.[0]?.text.includes('ALPHA') ? pruned(m) : m)) }))
            }""",
    }.items():
        (mod / name).parent.mkdir(parents=True, exist_ok=True)
        (mod / name).write_text(text)
    before = agent.play([STORY[0], STORY[3]])
    agent.compact()
    request = resumes_as_read(agent)
    assert request.of("call") == before.of("call") and "pruned" in request.text
    assert sum(bool(message.usage) for message in agent.session().context.messages) == 1
    shake(agent, deep=deep)
    assert "RECENT0 line" not in resumes_as_read(agent).text
    core.undo(agent.session())
    assert resumes_as_read(agent).of("result") == request.of("result")


@pytest.mark.parametrize("seconds", [1, 60], ids=["bridged", "cut-off"])
def test_damaged_lines_are_read_as_the_host_reads_them(agent, seconds):
    agent.model.binds_thinking = False
    agent.play(STORY[:1])
    agent.say("Say it.", [Say("DOOMED")])
    agent.say("Say more.", [Run("late.txt", bulk("LATE"))], [Say("ODD BYTE")])
    write(agent, spread_out(rows(agent), seconds))
    lines = agent.log.read_bytes().replace(b"ODD BYTE", b"ODD \xff").splitlines(keepends=True)
    doomed = next(at for at, line in enumerate(lines) if b"DOOMED" in line and b"parentUuid" in line)
    lines[doomed] = lines[doomed][:99] + b"\n"
    agent.log.write_bytes(b"".join(lines))
    assert f"{doomed + 1}" in agent.session().transcript.notices[0]
    assert ("ALPHA line" in resumes_as_read(agent).text) is (seconds == 1)
    for deep in (False, True):
        shake(agent, deep=deep)
        assert "LATE line" not in resumes_as_read(agent).text
        core.undo(agent.session())
        assert "LATE line" in resumes_as_read(agent).text


def test_attachments_of_older_versions_count_as_they_are_sent(agent):
    def text(name):
        return bulk(name, 3)

    agent.say("Hello.")
    file = {"filePath": "/srv/a.txt", "content": text("FILE"), "numLines": 3, "startLine": 1, "totalLines": 3}
    attachments = {
        "FILE": {"type": "file", "filename": "/srv/a.txt", "content": {"type": "text", "file": file}},
        "MEMORY": {
            "type": "nested_memory",
            "path": "/m",
            "content": {"path": "/m", "content": text("MEMORY")},
        },
        "EDIT": {"type": "edited_text_file", "filename": "/srv/b.txt", "snippet": text("EDIT")},
        "SKILLS": {"type": "skill_listing", "content": text("SKILLS")},
        "FOLDER": {"type": "directory", "path": "/srv", "content": text("FOLDER")},
        "QUEUED": {"type": "queued_command", "prompt": text("QUEUED")},
        "PLAN": {"type": "plan_file_reference", "planFilePath": "/p.md", "planContent": text("PLAN")},
        "USED": {"type": "invoked_skills", "skills": [{"name": "s", "path": "/s", "content": text("USED")}]},
        "HOOK": {"type": "hook_additional_context", "hookName": "Stop", "content": [text("HOOK")]},
    }
    log = rows(agent)
    last = [row for row in log if "uuid" in row][-1]
    for attachment in attachments.values():
        envelope = {key: last[key] for key in ("isSidechain", "timestamp", "sessionId", "cwd", "version")}
        last = envelope | {"parentUuid": last["uuid"], "uuid": str(uuid4()), "type": "attachment"}
        log.append(last | {"attachment": attachment})
    write(agent, log)
    counted = "".join(message.text for message in agent.session().context.messages)
    sent = agent.say("Go on.").text
    assert [name for name in attachments if f"{name} line 0002" in sent] == list(attachments)
    assert all(text(name) in counted for name in attachments)


@pytest.mark.parametrize("flags", [[], OLDER], ids=["newer", "older"])
def test_reminders_and_reports_of_hooks_do_not_break_a_run_of_steps(agent, flags):
    hook = [{"hooks": [{"type": "command", "command": "echo checked"}]}]
    agent.configure(hooks={"PreToolUse": hook, "PostToolUse": hook})
    agent.flags = flags
    agent.say("Start.", [Run("first.txt", "The first step is followed by the list of tools.")], [])
    agent.say("Read them.", *([Run(f"{n}.txt", bulk(f"STEP{n}", 30).strip())] for n in range(20)), [])
    before = resumes_as_read(agent)
    shake(agent, deep=True)
    assert len([each for each in agent.session().context.messages if "19.txt" in each.text]) == 1
    request = resumes_as_read(agent)
    assert len(request.of("call")) <= 3 and "STEP" not in request.text
    agent.fork()
    core.undo(agent.session())
    assert resumes_as_read(agent).of("result") == before.of("result")


def test_loaded_tools_and_timers_outlive_a_deep_shake(agent):
    agent.env["ENABLE_TOOL_SEARCH"] = "true"
    load = Call("ToolSearch", {"query": "select:NotebookEdit,CronCreate"})
    timer = Call("CronCreate", {"cron": "0 0 1 1 *", "prompt": "Look at the build."})
    agent.say("Prepare.", [Run("a.txt", bulk("ALPHA"))], [load], [timer], [Run("b.txt", bulk("BETA"))], [])
    shake(agent, deep=True)
    request = agent.say("Go on.")
    assert "BETA line" not in request.text and "tool_reference" in json.dumps(request.body["messages"])
    assert "NotebookEdit" in [tool["name"] for tool in request.tools]
    assert any("Look at the build." in call.text for call in request.of("call"))


def test_old_turns_fold_into_nothing_and_come_back_in_a_fork(agent):
    for number in range(12):
        answer = Say(bulk(f"ANSWER{number}", 40))
        agent.say(f"Task {number}.", [Think("Hm."), Run(f"{number}.txt", bulk(f"FILE{number}"))], [answer])
        if number == 9:
            shake(agent, deep=True)
    before = resumes_as_read(agent)
    shake(agent, deep=True)
    session = agent.session()
    assert any(each.mark is Mark.DIGEST and not each.text for each in session.context.messages)
    assert all(f"Task {number}." in resumes_as_read(agent).text for number in (0, 1, 11))
    shown = [row.place.fetch().get("content", "") for row in agent.session().transcript.chain]
    assert any("ANSWER1 line 0039" in text for text in shown)

    agent.fork()
    assert (
        agent.session().find("FILE1 line 0100").matches
        and "ANSWER1 line 0039" not in resumes_as_read(agent).text
    )
    core.undo(agent.session())
    assert resumes_as_read(agent).of("result") == before.of("result")
    core.undo(agent.session())
    request = resumes_as_read(agent)
    assert not request.refs and all(f"FILE{number} line 0100" in request.text for number in range(12))


def test_a_whole_turn_and_what_the_user_pasted_go_and_come_back(agent):
    agent.say("A DEAD END", [Think("Hm."), Run("dead.txt", bulk("DEAD"))], [Say("No luck.")])
    agent.say("PASTED")
    agent.say("A WRONG TURN", [Run("wrong.txt", bulk("WRONG"))], [Say("No luck either.")])
    agent.say("The end.")
    log = rows(agent)
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(picture()).decode()}
    pasted = next(row for row in log if row.get("message", {}).get("content") == "PASTED")
    text = f"PASTED\n```\n{bulk('PASTE')}```"
    pasted["message"]["content"] = [{"type": "text", "text": text}, {"type": "image", "source": source}]
    write(agent, log)

    session = agent.session()
    keys = [turn_key(prompt_of(session, "A WRONG TURN")), paste_key(prompt_of(session, "PASTED"))]
    core.apply(session, session.plan(choices=dict.fromkeys(keys, True)))
    request = resumes_as_read(agent)
    assert not request.images and not any(gone in request.text for gone in ("WRONG", "PASTE line", "either"))
    core.undo(agent.session())
    request = resumes_as_read(agent)
    assert request.images and all(back in request.text for back in ("A WRONG TURN", "WRONG line", text))


def test_the_newest_turn_goes_and_comes_back(agent):
    agent.say("Begin.")
    agent.say("A DEAD END", [Think("Hm."), Run("dead.txt", bulk("DEAD"))], [Say("No luck.")])
    session = agent.session()
    core.apply(session, session.plan(choices={turn_key(prompt_of(session, "A DEAD END")): True}))
    assert not any(gone in resumes_as_read(agent).text for gone in ("DEAD", "No luck."))
    core.undo(agent.session())
    assert "DEAD line" in resumes_as_read(agent).text


def picture():
    file = BytesIO()
    Image.new("RGB", (600, 400), "teal").save(file, "PNG")
    return file.getvalue()
