"""A running DSH, in the `sdk` and `web` profiles, judged by the requests that it sends."""

import base64
import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import shake_core as core
from shake_core import Result
from shake_core.hosts.callback import core_command
from shake_core.hosts.dsh.patchfile import with_entry
from tests.real.conftest import on
from tests.support.agents.agent import until
from tests.support.agents.dsh import DshWeb
from tests.support.plugin import leave_request
from tests.support.story import REPLY, Call, Look, Run

pytestmark = pytest.mark.real_host


@on("dsh")
def test_schedule_cancel_read_back_shake_again_and_undo(dsh):
    with dsh.running():
        before = dsh.play()
        assert "has this session open" in dsh.shake("apply", dsh.id, check=False).stderr
        dsh.shake("schedule", dsh.id)
        dsh.shake("cancel", dsh.id)
        assert not dsh.say("After a cancel.").refs

        assert "before DSH's next model request" in dsh.shake("schedule", dsh.id).stdout
        request = dsh.say("After a schedule.")
        assert len(request.refs) == 4 and "ALPHA line" not in request.text
        assert "After a schedule." in request.text and request.is_paired()
        assert core.status(dsh.session()).request is None

        (wide,) = [item.text for item in before.of("result") if "第1行" in item.text]
        pages = []

        def next_page(request):
            if request.items[-1].kind == "result":
                pages.append(dsh.page(request.items[-1]))
            if pages and pages[-1]["done"]:
                return []
            return [
                Call(
                    "shake_read", {"ref": request.refs[1], "offset": pages[-1]["nextOffset"] if pages else 0}
                )
            ]

        dsh.say("Page through it.", *[next_page] * (1 + -(-len(wide) // 2048)))
        assert "".join(page["text"] for page in pages) == wide

        ref = request.refs[0]
        bad = [
            {"ref": ref[:-1] + "9"},
            {"ref": re.sub(r":\d{6}:", ":forged:", ref)},
            {"ref": str(dsh.log)},
            {"ref": ref, "sessionId": dsh.id},
            {"ref": ref, "offset": -1},
            {"ref": ref, "offset": 10**6},
            {"ref": ref, "offset": "0"},
            {"ref": ref, "limit": 0},
            {"ref": ref, "limit": 4097},
            {},
        ]
        assert all(result.error and "ALPHA" not in result.text for result in dsh.read_back(*bad))

        read = [item for item in dsh.model.requests[-1].of("result") if '"totalLength"' in item.text]
        dsh.shake("schedule", dsh.id, "--protected-tokens", 0, "--tool-text-min-tokens", 0)
        again = dsh.say("After a second shake.")
        assert again.refs[:4] == request.refs and len(again.refs) > 4
        assert len(read) > 1 and all(item in again.items for item in read)

        assert "Scheduled the undo" in dsh.shake("undo", dsh.id, *request.refs).stdout
        undone = dsh.say("After an undo.")
        assert wide in undone.text and REPLY in undone.text and not set(undone.refs) & set(request.refs)
    assert dsh.say("After a restart.").refs == undone.refs


@on("dsh")
def test_a_request_survives_a_restart(dsh):
    with dsh.running():
        dsh.play()
        dsh.shake("schedule", dsh.id)
    assert len(dsh.say("After a restart.").refs) == 4


@on("dsh-web")
def test_a_fork_does_not_inherit_the_request(dsh):
    with dsh.running():
        dsh.play()
        parent = dsh.id
        dsh.shake("schedule", parent)
        dsh.fork()
        assert not dsh.say("In the fork.").refs
        dsh.id = parent
        assert len(dsh.say("In the parent.").refs) == 4


@on("dsh")
def test_sdk_reads_a_fork_that_was_compacted_and_refuses_a_stranger(dsh, home):
    """The SDK can neither fork nor compact, so the web profile does that."""
    web = DshWeb(home)
    web.shake("install", "dsh")
    with closing(web), web.running():
        web.play()
        web.shake("schedule", web.id)
        ref = web.say("Shake.").refs[0]
        web.shake("schedule", web.id, "--protected-tokens", 0)
        web.fork()
        web.compact()
    dsh.id = web.id
    with dsh.running():
        assert not dsh.say("In the fork.").refs
        assert "ALPHA line 0001" in dsh.page(*dsh.read_back({"ref": ref}))["text"]
    assert len(dsh.session().fragments()) == 4
    dsh.id = None
    assert dsh.read_back({"ref": ref})[0].error


@on("dsh-web")
def test_every_verb_works_at_once_and_never_reaches_the_model(dsh):
    with dsh.running():
        assert dsh.command("/shake")["kind"] == "success"
        dsh.play()
        asked = len(dsh.model.requests)
        image = {"type": "image", "mediaType": "image/png", "data": base64.b64encode(Look().data).decode()}
        for answer in (dsh.command("/shake everything"), dsh.command("/shake", [image])):
            assert answer["kind"] == "error" and "Usage: /shake" in answer["text"]
        assert "would free" in dsh.command("/shake status")["text"]
        assert dsh.id in dsh.command("/shake review")["text"]
        assert "are on" in dsh.command("/shake auto on")["text"]
        assert "are off" in dsh.command("/shake auto off")["text"]
        assert "Nothing is pending" in dsh.command("/shake cancel")["text"]
        assert "4 results removed" in dsh.command("/shake")["text"]
        assert len(dsh.session().fragments()) == 4
        assert "put back" in dsh.command("/shake undo")["text"]
        assert len(dsh.model.requests) == asked
        assert "ALPHA line" in dsh.say("After an undo.").text

        session = dsh.session()
        session.remember({session.plan().candidates[0].key: False})
        dsh.command("/shake")
        request = dsh.say("With a choice.")
        assert request.refs and "ALPHA line" in request.text
        session.remember({session.plan().candidates[0].key: True})
        assert "cannot undo" in dsh.command("/shake deep")["text"]
        request = dsh.say("After a deep one.", [Run("new.txt", "NEW")], [])
        assert "ALPHA line" not in request.text and request.is_paired()
        assert not any(word in request.text for word in ("/shake", "Shake requested", "Shake completed"))
    assert dsh.say("After a restart.").refs == request.refs


@on("dsh-web")
def test_typed_in_mid_turn_it_changes_the_next_step_and_adds_nothing_after_the_result(dsh):
    answers = []

    def typing(line, tag):
        return lambda _: answers.append(dsh.command(line)["text"]) or [Run(f"{tag}.txt", tag)]

    with dsh.running():
        dsh.play()
        dsh.say("One turn.", typing("/shake", "ONE"), typing("/shake undo", "TWO"), [])
    _, shaken, undone = dsh.model.requests[-3:]
    assert all("before the model's next request" in answer for answer in answers)
    assert len(shaken.refs) == 4 and shaken.items[-1].text == "ONE" and shaken.is_paired()
    assert not undone.refs and undone.items[-1].text == "TWO"
    assert all(any(words in row for row in dsh.rows()) for words in ("4 results removed", "put back"))
    assert all(fragment.tokens for fragment in dsh.session().transcript.ledger.fragments.values())
    assert dsh.say("After a restart.").is_paired()


@on("dsh-web")
def test_a_compaction_between_a_shake_and_the_next_step_leaves_a_log_that_opens(dsh):
    """It shadows a note that the bridge was waiting to blank."""
    with dsh.running():
        dsh.play()
        dsh.command("/shake")
        dsh.compact()
        dsh.say("Go on.")
    assert dsh.say("After a restart.").is_paired()


@on("dsh")
def test_the_model_finds_removed_text_and_sees_a_removed_image_again(dsh):
    dsh.env["PYTHONIOENCODING"] = "gbk"  # As on a Chinese Windows.
    with dsh.running():
        dsh.say("Look.", [Look()], [])
        image = dsh.play().images
        core.schedule(dsh.session(), deep=True)
        assert image and not dsh.say("Search.", [Call("shake_find", {"query": "第7行"})], []).images
        (match,) = json.loads(dsh.model.requests[-1].of("result")[-1].text)["matches"]
        (ref,) = [each.ref for each in dsh.session().fragments() if each.kind is core.Kind.IMAGE]
        page, picture = dsh.read_back({"ref": match["ref"], "offset": match["offset"]}, {"ref": ref})
    assert dsh.page(page)["text"].startswith("第7行") and list(picture.images) == list(image)


@on("dsh-web")
def test_a_format_1_bridge_keeps_working_and_is_replaced_while_dsh_runs(agent):
    home, old = core.Home.default(), agent.folder / "shake" / "bridge.mjs"
    old.parent.mkdir()
    shutil.copy(Path(__file__).with_name("format_1_bridge.mjs"), old)
    tool = {"name": "shake_read", "description": "Read.", "parameters": {"type": "object", "properties": {}}}
    config = {"command": core_command(home), "requests": str(home.requests), "tool": tool}
    entry = {"insert": [{"id": "shake-bridge", "name": "./shake/bridge.mjs", "config": config}]}
    before = agent.patch.read_text()
    agent.patch.write_text(with_entry(before, [f"- {json.dumps(entry)}"]))
    with agent.running():
        agent.play()
        assert "Scheduled" in agent.command("/shake")["text"]
        refs = agent.say("With the old bridge.").refs
        assert "ALPHA line" in agent.page(*agent.read_back({"ref": refs[0]}))["text"]
        (problem,) = agent.session().setup.problems()
        agent.shake(*problem.remedy.split()[1:])
        assert not old.exists() and not agent.session().setup.problems()
        until(lambda: "shake" in agent.commands() and "would free" in agent.command("/shake status")["text"])
        assert "put back" in agent.command("/shake undo")["text"]
    assert "ALPHA line 0129" in agent.say("After a restart.").text
    agent.shake("uninstall", "dsh")
    assert agent.patch.read_text() == before and not old.parent.exists()


@on("dsh-web")
def test_a_running_web_server_picks_up_install_and_uninstall(agent):
    with agent.running():
        agent.play()
        assert "shake install dsh" in agent.shake("schedule", agent.id).stdout
        assert not agent.say("Without the bridge.").refs
        agent.shake("install", "dsh")
        until(lambda: "shake" in agent.commands())
        assert len(agent.say("With it.").refs) == 4
        agent.shake("uninstall", "dsh")
        until(lambda: "shake" not in agent.commands())


@on("dsh")
def test_the_plugins_request_can_be_cancelled_or_run_by_the_bridge(dsh):
    dsh.play()
    leave_request(dsh.log)
    with dsh.running():
        assert core.status(dsh.session()).left_by_plugin
        assert core.cancel(dsh.session()).result is Result.CANCELLED
        assert not dsh.say("After a cancel.").refs
        assert dsh.session().transcript.open_operation is None
    leave_request(dsh.log)
    with dsh.running():
        assert core.schedule(dsh.session()).result is Result.PENDING
        assert len(dsh.say("After handing it over.").refs) == 4
