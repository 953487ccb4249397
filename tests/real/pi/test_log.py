"""Shaking a pi that has stopped, judged by what it sends when it resumes."""

import json
import shutil

import pytest

import shake_core as core
from shake_core import Held, Settings
from tests.support.story import STORY, Call, Run, Say, Think, bulk
from tests.support.wire import agent_side

pytestmark = pytest.mark.real_host

ALL = Settings(protected_tokens=0)


def shake_all(pi, *, deep=False):
    return core.apply(core.Session(pi.log, settings=ALL), deep=deep)


def resumes_as_read(pi):
    expected = agent_side(pi.session().context)
    request = pi.say("Go on.")
    assert request.agent_side() == expected and request.is_paired()
    return request


def test_an_extension_keeps_its_state_through_a_deep_shake(pi):
    pi.flags = ["-e", str(pi.package / "examples" / "extensions" / "todo.ts")]
    steps = [[Run(f"{n}.txt", bulk("A"))] for n in range(4)]
    pi.say("Note it.", [Call("todo", {"action": "add", "text": "Water the ferns"})], *steps, [])
    session = core.Session(pi.log, settings=ALL)
    everything = {message.key: True for message in session.context.messages[1:]}
    core.apply(session, session.plan(deep=True, choices=everything))
    request = pi.say("List.", [Call("todo", {"action": "list"})], [])
    assert [call.text for call in request.of("call")] == ['{"query": ""}']
    assert "Water the ferns" in pi.model.requests[-1].of("result")[-1].text


def test_each_model_keeps_the_thinking_that_nothing_binds(pi):
    with pi.rpc() as running:
        for provider, model in (
            ("responses", "gpt-5.5"),
            ("loopback", "claude-scripted"),
            ("loopback", "claude-sonnet-4-5"),
        ):
            running.call("set_model", provider=provider, modelId=model)
            running.turn(
                "Read.", [Think(f"Before {model}"), Run("a.txt", bulk(model))], [Think(model), Say("Read.")]
            )
    assert shake_all(pi).refs
    for model, kept in ("claude-sonnet-4-5", 2), ("gpt-5.5", 2), ("claude-scripted", 0):
        pi.model_name = model
        assert len(pi.say("Go on.").of("thinking")) == kept, model


def test_an_untidy_log_is_read_as_pi_reads_it(pi):
    pi.model_name = "claude-sonnet-4-5"
    pi.play(STORY[:2])
    reply = next(each for each in map(json.loads, pi.log.read_bytes().splitlines()) if "toolUse" in str(each))
    last = pi.session().transcript.branch.leaf.id
    lost_call = {"type": "toolCall", "id": "lost", "name": "bash", "arguments": {"command": "sleep 9"}}
    additions = [
        reply | {"message": reply["message"] | {"stopReason": "aborted"}},
        reply | {"message": reply["message"] | {"content": [{"type": "text", "text": " "}, lost_call]}},
        {
            "type": "message",
            "message": {"role": "bashExecution", "command": "ls", "output": "caf@", "exitCode": 0},
        },
        {"type": "context_edit", "targetId": last, "replacement": {"content": "Edited by another, caf@."}},
        {"type": "label", "targetId": last, "label": "here"},
    ]
    with pi.log.open("ab") as log:
        for number, entry in enumerate(additions):
            links = {"id": f"added{number}", "parentId": f"added{number - 1}" if number else last}
            log.write(json.dumps(entry | links).encode().replace(b"@", b"\xe9") + b'\n{"half of a record\n')
    before = resumes_as_read(pi)
    assert "No result provided" in before.text and "another, caf\ufffd." in before.text
    shake_all(pi, deep=True)
    assert "ALPHA line" not in resumes_as_read(pi).text
    core.undo(pi.session())
    assert resumes_as_read(pi).agent_side()[: len(before.agent_side())] == before.agent_side()


def test_real_sessions_that_pi_has_upgraded_shake_and_undo(pi, shared):
    for original in shared.glob("corpus/pi/*.jsonl"):
        header, _, rest = original.read_bytes().partition(b"\n")
        header = json.loads(header) | {"cwd": str(pi.work)}
        log = pi.folder / "sessions" / "old" / f"then_{header['id']}.jsonl"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_bytes(json.dumps(header).encode() + b"\n" + rest)
        pi.id = header["id"]
        pi.set_window(1_000_000)
        pi.say("Opening it upgrades it.")
        before = resumes_as_read(pi)
        for deep in (False, True):
            assert core.apply(pi.session(), deep=deep).refs
        assert resumes_as_read(pi).size < before.size * 0.6
        for _ in range(2):
            core.undo(pi.session())
        assert resumes_as_read(pi).agent_side()[: len(before.agent_side())] == before.agent_side()


def test_pis_compaction_is_given_the_whole_digest_and_the_folded_files(installed):
    pi = installed
    steps = [[Run(f"a-file-with-a-long-name-{n}.txt", bulk(f"N{n}", 30))] for n in range(40)]
    pi.say("Dig.", [Call("write", {"path": "made.txt", "content": "new"})], *steps, [])
    pi.play(STORY[3:])
    core.apply(pi.session(), deep=True)
    digest = max((each.text for each in pi.session().context.messages if each.refs), key=len)
    asked = []
    reply_to = pi.model.reply_to
    pi.model.reply_to = lambda request: asked.append(request.text) or reply_to(request)
    pi.compact()
    assert len(digest) > 2000 and digest in "".join(asked) and "N5 line" not in "".join(asked)
    assert "<modified-files>\nmade.txt" in resumes_as_read(pi).text


def test_an_overflow_error_does_not_make_pi_compact_the_shaken_session(pi):
    pi.play()
    settings = pi.folder / "settings.json"
    usual = settings.read_text()
    settings.write_text('{"compaction": {"enabled": false}}')
    pi.model.window = 1000
    assert "too long" in pi.run(*pi.command("-p", "Overflow."), check=False).stderr
    settings.write_text(usual)
    pi.model.window, pi.model.rejections = None, 0
    core.apply(pi.session())
    assert pi.say("Go on.").refs and not pi.model.summaries


@pytest.mark.parametrize("extension", [False, True])
def test_a_running_pi_is_seen_through_links_other_folders_and_other_names(pi, home, extension):
    if extension:
        pi.shake("install", "pi")
    (home / "disk").mkdir()
    (pi.folder / "sessions").symlink_to(home / "disk")
    pi.play(STORY[:1])
    apart = shutil.copy(pi.log, home)
    rpc_entry = ["node", str(pi.package / "dist" / "bundle" / "rpc-entry.js")]
    for log, command in [
        (pi.log, [*rpc_entry, *pi.command()[1:]]),
        (apart, ["pi", "--mode", "rpc", "--session-dir", str(home), "--session", apart]),
    ]:
        with pi.rpc(command, cwd=home), pytest.raises(Held):
            core.apply(core.Session(log, settings=ALL))
        assert core.apply(core.Session(log, settings=ALL)).refs
