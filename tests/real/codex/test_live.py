"""`shake` typed into Codex's interface, and what must outlive the reload."""

import json
import re

import pytest

import shake_core as core
from tests.real.codex.conftest import assert_sound, reading, seen
from tests.real.conftest import on
from tests.support.agents.agent import until
from tests.support.agents.codex import CODE_MODE
from tests.support.story import Call, Say

pytestmark = [pytest.mark.real_host, on("codex")]


def offers_our_tools(request):
    tools = json.dumps(request.tools)
    return "shake_read" in tools and "shake_find" in tools and "footer" not in tools


def test_every_verb(codex):
    with codex.interactive() as ui:
        assert "Nothing has been said" in (line := ui.shake()[0]) or "nothing to free" in line
        before = ui.turn("Read them.", *reading("ALPHA", "BETA"))[-1]
        assert offers_our_tools(before) and "$shake" not in json.dumps(before.body)
    with codex.interactive() as ui:
        ui.until(lambda: re.search(r"scripted · ~/work .*· shake: \S+, \S+ can go", ui.screen()))
        assert "would free" in ui.shake("status")[0]

        assert re.match(r"shake: \S+ → \S+ tokens.* 2 results removed. \$shake undo", ui.shake()[0])
        (shaken,) = ui.turn("shake the tree and see what falls")
        assert not seen(shaken) and len(shaken.refs) == 2 and shaken.size < before.size
        assert shaken.tools == before.tools
        found = ui.turn("Find it.", [Call("mcp__shake__shake_find", {"query": "beta line 0077"})], [])[-1]
        assert shaken.refs[1] in found.of("result")[-1].text

        assert "put back" in ui.shake("undo")[0]
        assert ui.turn("Go on.")[0].of("result")[:2] == before.of("result")
        assert "removed" in ui.shake("deep")[0]
        assert not seen(ui.turn("Go on.")[0])

        assert "are on" in ui.shake("auto on")[0] and "are off" in ui.shake("auto off")[0]
        assert codex.id in ui.shake("review")[0] and "Nothing is pending" in ui.shake("cancel")[0]
        ui.enter("$shake sideways")
        ui.wait_for("Usage: $shake")
    assert_sound(codex)


def test_settings_and_what_is_typed_outlive_the_reload(codex):
    codex.configure(tui={"status_line": ["model", "current-dir", "context-used"]})
    with codex.interactive("-m", CODE_MODE) as ui:
        codex.flags = ["-m", CODE_MODE]
        ui.turn("Hello.")
        before = ui.turn("Read it.", *reading("ALPHA"))[-1]
        assert "used" in ui.screen().rpartition("Ask Codex")[2]

        # A shake from outside needs no prompt, and leaves a draft in the composer.
        ui.type("A draft")
        assert "as soon as the thread is idle" in codex.shake("schedule", codex.id).stdout
        ui.wait_for("removed")
        with ui.replying() as requests:
            ui.press("Enter")
        (after,) = requests
        assert after.items[-1].text == "A draft" and not seen(after)
        assert all(after.body[key] == before.body[key] for key in ("model", "reasoning"))
        assert len(after.body["input"]) == len(before.body["input"]) + 2

        # Typed during a turn, it runs after that step, and the turn goes on.
        beta, gamma, delta, _ = reading("BETA", "GAMMA", "DELTA")
        steps = [beta, gamma, lambda _: ui.wait_for("to be submitted") or delta, [Say("Done.")]]
        with ui.replying(*steps) as requests:
            ui.enter("Read more.")
            ui.until(lambda: len(codex.model.script) == 1)
            ui.enter("shake")
        assert "BETA" in seen(requests[2]) - seen(requests[3])
    assert_sound(codex)


def test_it_waits_for_a_background_terminal_and_a_subagent(codex):
    with codex.interactive() as ui:
        serve = Call("exec_command", {"cmd": "until [ -e stop ]; do sleep 0.1; done", "yield_time_ms": 300})
        ui.turn("Serve.", [serve], *reading("ALPHA"))
        assert "background terminal" in ui.shake()[0]
        assert seen(ui.turn("Go on.")[0]) == {"ALPHA"}
        with ui.daemon() as daemon:
            assert daemon.obstacle(codex.id) == "terminal"
        assert "has this session open" in codex.shake("apply", codex.id, check=False).stderr
        (codex.work / "stop").touch()
        ui.wait_for("removed")

        ui.turn("Read it.", *reading("BETA"))
        ui.turn("Delegate.", [Call("multi_agent_v1__spawn_agent", {"message": "Work."})])
        ui.until(lambda: len(dict(codex.host.logs(codex.folder))) == 2)
        (child,) = dict(codex.host.logs(codex.folder)).keys() - {codex.id}
        assert "subagent" in ui.shake()[0]
        closing = ui.turn("Close it.", [Call("multi_agent_v1__close_agent", {"target": child})], [])[-1]
        assert "not found" not in closing.of("result")[-1].text
        ui.wait_for("removed", times=2)
        assert not seen(ui.turn("Go on.")[0]) and child in dict(codex.host.logs(codex.folder))
    assert_sound(codex)


def test_an_idle_subagent_that_has_a_path_is_still_reached(codex):
    codex.configure(model=CODE_MODE)
    with codex.interactive() as ui:
        ui.turn("Hello.")
        ui.turn("Read it.", *reading("ALPHA"))
        ui.turn(
            "Delegate.", [Call("collaboration__spawn_agent", {"task_name": "helper", "message": "Work."})]
        )
        ui.until(lambda: len(dict(codex.host.logs(codex.folder))) == 2)
        ui.enter("shake")
        ui.wait_for("removed")
        ui.turn(
            "Again.", [Call("collaboration__followup_task", {"target": "helper", "message": "MORE WORK"})]
        )
        asked = lambda request: "MORE WORK" in json.dumps(request.body["input"][-1])  # noqa: E731
        ui.until(lambda: any(map(asked, codex.model.requests)))
    assert_sound(codex)


def test_a_fork_and_a_reverted_thread_are_shaken_too(codex):
    with codex.interactive() as ui, ui.daemon() as daemon:
        ui.turn("Read it.", *reading("ALPHA"))
        ui.turn("A dead end.", *reading("BETA"))
        last = daemon.call("thread/turns/list", threadId=codex.id)["data"][0]["id"]
        daemon.call("thread/revert", threadId=codex.id, beforeTurnId=last)
        ui.until(lambda: "_" in codex.log.name)
        codex.shake("schedule", codex.id)
        ui.wait_for("removed")
        assert not seen(ui.turn("Read more.", *reading("GAMMA"))[0])
        parent, codex.id = codex.id, daemon.call("thread/fork", threadId=codex.id)["thread"]["id"]
    with codex.interactive() as ui:
        assert "put back" in ui.shake("undo")[0]
        assert seen(ui.turn("Go on.")[0]) == {"ALPHA", "GAMMA"} and core.Session(parent).fragments()
    assert_sound(codex)


def test_apply_works_at_once_after_quitting(agent):
    with agent.interactive() as ui:
        ui.turn("Read it.", *reading("ALPHA"))
    assert agent.session().activity().running
    agent.shake("apply", agent.id, "--protected-tokens", 0)
    with agent.interactive() as ui:
        assert not seen(ui.turn("Go on.")[0])
    assert_sound(agent)


def test_without_the_daemon_it_takes_effect_at_the_next_resume(codex):
    with codex.interactive("--no-daemon") as ui:
        ui.turn("Read it.", *reading("ALPHA"))
        assert "when you quit and resume" in ui.shake()[0]
        assert seen(ui.turn("Go on.")[0]) == {"ALPHA"}
    assert not seen(codex.say("Go on.", *reading("BETA")))

    asked = len(codex.model.requests)
    codex.run("codex", "exec", "--skip-git-repo-check", "resume", codex.id, "shake")
    assert len(codex.model.requests) == asked and not seen(codex.say("Go on."))
    until(lambda: not codex.processes())
    assert not core.status(codex.session()).request
    assert_sound(codex)
