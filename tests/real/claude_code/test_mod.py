"""/shake in Claude Code's interactive interface, judged by the requests that it sends."""

import json

import pytest

import shake_core as core
from tests.real.claude_code.test_untidy import picture
from tests.support.agents.agent import until
from tests.support.story import STORY, Call, Look, Run, Say, Think, bulk
from tests.support.wire import agent_side

pytestmark = pytest.mark.real_host

WORK = [STORY[0], STORY[3]]
"""A shake takes ALPHA and the wide file."""


def sends_as_read(agent, ui, prompt="Go on.", *replies):
    expected = agent_side(agent.session().context)
    request = ui.say(prompt, *replies)
    assert request.agent_side() == expected and request.is_paired()
    assert not agent.model.rejections and "/shake" not in request.text
    return request


def bash(command, **more):
    return [Call("Bash", {"command": command, **more})]


def test_every_verb(installed):
    agent = installed
    with agent.interactive() as ui:
        assert "Nothing has been said" in ui.shake()[0]
        before = ui.play(WORK)
        ui.wait_for("can go")
        (process,), calls = ui.process.children(), len(agent.model.requests)
        assert "Usage: /shake" in ui.shake("sideways")[0]
        assert "would free" in ui.shake("status")[0]
        assert "othing" in ui.shake("cancel")[0]
        assert "on for this session" in ui.shake("auto on")[0]
        assert "off for this session" in ui.shake("auto off")[0]

        receipt, _ = ui.shake()
        assert "2 results removed" in receipt
        ui.wait_for("2 results removed")
        assert len(agent.model.requests) == calls and not agent.model.summaries
        request = sends_as_read(agent, ui)
        assert len(request.refs) == 2 and "ALPHA line" not in request.text and request.size < before.size

        ui.shake("undo")
        assert sends_as_read(agent, ui).of("result") == before.of("result")
        ui.shake("deep")
        assert "ALPHA line" not in sends_as_read(agent, ui).text
        assert ui.cores() == [process]
    until(lambda: not process.is_running() or process.status() == "zombie")
    assert "ALPHA line" not in agent.say("And after a resume?").text


def test_a_reload_changes_nothing_of_the_users(installed):
    agent, fired = installed, installed.work / "fired"
    settings = json.loads((agent.folder / "settings.json").read_text())
    for event in ("SessionStart", "SessionEnd"):
        mine = {"hooks": [{"type": "command", "command": f"echo {event} >> {fired}"}]}
        settings["hooks"].setdefault(event, []).append(mine)
    agent.configure(**settings, statusLine={"type": "command", "command": "echo MY OWN LINE"})
    agent.flags = ["--allowedTools", "Edit", "--effort", "high"]
    (folder := agent.work / "it's here").mkdir()
    (notes := agent.work / "notes.txt").write_text(bulk("NOTES"))
    (other := agent.work / "other.txt").write_text(bulk("OTHER"))
    read, read_other = (Call("Read", {"file_path": str(path)}) for path in (notes, other))
    job = f"until [ -e {agent.work}/go ]; do sleep 0.1; done; touch {agent.work}/survived"

    with agent.interactive() as ui:
        ui.turn("Start.", bash(job, run_in_background=True), [read], [read_other], bash(f'cd "{folder}"'))
        before = ui.turn("Fill.", bash(f"cat {notes} {other} {notes}"))[-1]
        for words in ("", "deep"):
            ui.shake(words)
            requests = ui.turn("Look again.", bash("pwd"), [read], bash(f"cat {other} {other} {other}"))
            assert "OTHER line" not in "".join(item.text for item in requests[0].of("result")[:3])
            pwd, text, _ = requests[-1].of("result")[-3:]
            assert str(folder) in pwd.text and "NOTES line 0129" in text.text
        assert "running in background" in requests[0].text
        for key in ("model", "thinking", "output_config", "tools"):
            assert requests[0].body.get(key) == before.body.get(key)

        edit = {"file_path": str(other), "old_string": "OTHER line 0000", "new_string": "EDITED"}
        ui.turn("Edit.", [Call("Edit", edit)])
        assert "EDITED" in other.read_text()
        assert "MY OWN LINE" in ui.screen() and "can go" in ui.screen()
        assert fired.read_text() == "SessionStart\n"
        finished = ui.expect()
        (agent.work / "go").touch()
        assert "<task-notification>" in finished()[0].text and (agent.work / "survived").exists()
        assert not any(message.flight for message in agent.session().context.messages)
    assert fired.read_text() == "SessionStart\nSessionEnd\n"


def test_a_prompt_typed_meanwhile_is_sent_after_the_shake(installed, fault):
    agent = installed
    (agent.work / "named.txt").write_text("NAMED FILE")
    with agent.interactive() as ui:
        ui.play(WORK)
        for words, prompt, refs in (("", "Too early.", 2), ("undo", "See @named.txt now.", 0)):
            fault.write_text("wait")
            seen = ui.notices()
            ui.enter(f"/shake {words}")
            ui.until(lambda: fault.read_text() == "waiting")
            finished = ui.expect()
            ui.enter(prompt)
            ui.wait_for("follows in a moment" if refs else "press Enter again")
            fault.write_text("")
            ui.wait_for_notice("→", seen)
            if not refs:  # Only the user's own Enter attaches the file.
                ui.press("Enter")
            (request,) = finished()
            assert len(request.refs) == refs and request.text.count(prompt) == 1
        assert "NAMED FILE" in request.text and "at work" not in request.text
        sends_as_read(agent, ui)


def test_a_core_that_fails_costs_no_turn_and_forks_no_log(installed, fault):
    agent, prompts = installed, []
    with agent.interactive() as ui:
        ui.play(WORK)
        for kind, cause, refs in (
            ("crash", "fell over", 0),
            ("hang", "too long", 0),
            ("killed after writing", "SIGKILL", 2),
        ):
            fault.write_text(kind)
            assert cause in ui.shake()[0]
            prompts.append(f"After {kind}.")
            assert len(sends_as_read(agent, ui, prompts[-1], [Think("Fine."), Say("Yes.")]).refs) == refs
        fault.write_text("")
        ui.until(ui.cores)[0].kill()
        assert "put back" in ui.shake("undo")[0].lower()

        config = agent.folder / "skills" / "shake" / "hooks" / "config.js"
        config.write_text(config.read_text().replace("faulty_core", "moved_away"))
        ui.wait_for_notice("Not working")
        assert "Not working" in ui.shake()[0]
        sends_as_read(agent, ui)
    request = agent.say("Resumed.")
    assert all(prompt in request.text for prompt in prompts) and not request.refs


def test_a_shake_from_outside_reaches_the_next_request(installed):
    agent = installed
    with agent.interactive() as ui:
        ui.play(WORK)
        assert "next model request" in agent.shake("schedule", agent.id).stdout
        ui.wait_for_notice("2 results removed")
        assert len(sends_as_read(agent, ui).refs) == 2
        ui.shake("undo")

        finished = ui.expect()
        ui.type("At once.")
        ui.wait_for("At once.")
        core.schedule(agent.session())
        ui.press("Enter")
        (request,) = finished()
        assert len(request.refs) == 2 and request.text.count("At once.") == 1
        ui.shake("undo")

        ui.enter("/shake review")
        ui.wait_for("a apply")
        ui.press("a")
        ui.until(lambda: agent.session().slot.request() or ("Cancel" in ui.screen() and ui.press("y")))
        seen = ui.notices()
        ui.press("q")
        ui.wait_for_notice("2 results removed", seen)
        assert len(sends_as_read(agent, ui).refs) == 2


def test_after_an_interruption_a_rewind_a_clear_and_within_a_turn(installed):
    agent = installed
    with agent.interactive() as ui:
        ui.play(WORK)
        ui.turn("REGRETTED")
        ui.enter("/rewind")
        ui.wait_for("Restore")
        ui.press("Up")
        ui.wait_for("❯ REGRETTED", 2)
        ui.press("Enter")
        ui.wait_for("Restore conversation")
        ui.press("Enter")
        ui.until(lambda: "Restore conversation" not in ui.screen() and "❯\xa0REGRETTED" in ui.screen())
        ui.press("C-u")
        ui.shake()
        request = sends_as_read(agent, ui)
        assert len(request.refs) == 2 and "REGRETTED" not in request.text

        ui.expect([Think("Wait."), *bash("touch started; sleep 100")])
        ui.enter("Wait long.")
        ui.until((agent.work / "started").exists)
        ui.press("Escape")
        ui.wait_for("Interrupted")
        assert "put back" in ui.shake("undo")[0].lower()
        assert "2 results removed" in ui.shake()[0]
        ui.shake("undo")

        finished = ui.expect(bash("touch again; until [ -e go ]; do sleep 0.1; done"))
        ui.enter("Wait a little.")
        ui.until((agent.work / "again").exists)
        seen = ui.notices()
        ui.enter("/shake")
        (agent.work / "go").touch()
        assert not finished()[-1].refs
        ui.wait_for_notice("2 results removed", seen)
        assert len(sends_as_read(agent, ui).refs) == 2

        ui.enter("/clear")
        ui.until(lambda: "Wait a little" not in ui.screen())
        (result,) = ui.turn("Fresh.", [Call(agent.read_tool, {"ref": request.refs[0]})])[-1].of("result")
        assert result.error and "ALPHA" not in result.text


def test_the_model_finds_text_and_sees_images_and_the_user_still_sees_the_answers(installed):
    agent, look = installed, Look(data=picture())
    answer = "".join(f"Finding {number} is that all is well here.\n\n" for number in range(300)) + "THE END"
    with agent.interactive(size=(150, 1500)) as ui:
        ui.turn("Look.", [Say("LOOKING NOW"), look], [Run("zh.txt", bulk("上下文"))], [Say(answer)])
        ui.turn("Again.", [Say(answer.replace("well", "good"))])
        ui.play(STORY[3:])
        ui.shake("deep")
        assert all(words in ui.screen() for words in ("LOOKING NOW", "Finding 299 is that all is well"))
        (image,) = [each.ref for each in agent.session().fragments() if each.kind is core.Kind.IMAGE]
        calls = [Call(agent.find_tool, {"query": "上下文 LINE 0077"}), Call(agent.read_tool, {"ref": image})]
        first, second = ui.turn("Find it.", calls)
    assert not first.images and "LOOKING NOW" not in first.text.partition("shake:1")[0]
    assert "Finding 299 is that all is well" not in first.text
    found, seen = second.of("result")[-2:]
    assert "上下文 line 0077" in found.text and len(seen.images) == 1


def test_a_background_agent_works_on_through_a_shake(installed):
    agent = installed
    task = {"description": "Wait", "prompt": "SUBTASK", "run_in_background": True}
    wait = bash("touch begun; until [ -e go ]; do sleep 0.1; done")

    def as_child_or_parent(request):
        if "SUBTASK" not in "".join(item.text for item in request.of("text")):
            return [Say("It is under way.")]
        return [Say("THE REPORT")] if request.of("result") else wait

    with agent.interactive() as ui:
        agent.model.script = [[Call("Agent", task)], as_child_or_parent, as_child_or_parent]
        ui.enter("Delegate.")
        ui.until(lambda: (agent.work / "begun").exists() and not agent.model.script)
        ui.wait_for("It is under way.")
        ui.play(WORK)
        assert "→" in ui.shake("deep")[0]
        finished = ui.expect(as_child_or_parent)
        (agent.work / "go").touch()
        request = finished()[-1]
    assert "THE REPORT" in request.text and "agentId" in request.text and "ALPHA line" not in request.text
    assert not agent.model.rejections


def test_a_turn_that_begins_during_the_write_is_not_lost(installed, fault):
    agent = installed
    with agent.interactive() as ui:
        ui.turn("Start a job.", bash("until [ -e go ]; do sleep 0.1; done", run_in_background=True))
        ui.play(WORK)
        fault.write_text("wait")
        ui.enter("/shake")
        ui.until(lambda: fault.read_text() == "waiting")
        finished = ui.expect([Say("THE JOB IS DONE")])
        (agent.work / "go").touch()
        assert not finished()[0].refs
        fault.write_text("")
        ui.wait_for_notice("2 results removed")
        request = sends_as_read(agent, ui)
    assert len(request.refs) == 2 and "THE JOB IS DONE" in request.text
