"""The extension in pi's print and RPC modes: its tools, and what happens when the core fails."""

import base64
import json
import sys
import time
from pathlib import Path

import pytest

import shake_core as core
from shake_core import Home, Kind, Settings
from shake_core.hosts.callback import core_command
from shake_core.rules.optional import paste_key, turn_key
from tests.support.agents.agent import until
from tests.support.story import Call, Look, Run, Say, bulk

pytestmark = pytest.mark.real_host

ALL = Settings(protected_tokens=0)


def replace_core(pi, program):
    """Make the extension start this Python program in place of the core."""
    script = pi.work / "core"
    script.write_text(f"#!{sys.executable}\n{program}")
    script.chmod(0o755)
    extension = pi.folder / "extensions" / "shake.js"
    extension.write_text(extension.read_text().replace(sys.executable, str(script)))


def test_print_mode_takes_the_command_and_a_scheduled_request(installed):
    pi, count = installed, len(installed.model.requests)
    done = pi.run(*pi.command("-p", "/shake"))
    assert "removed" in done.stderr and len(pi.model.requests) == count
    assert len(pi.say("Go on.").refs) == 4 and not pi.last_run.stderr
    core.undo(pi.session())
    core.schedule(pi.session())
    assert len(pi.say("Go on.").refs) == 4 and "removed" in pi.last_run.stderr
    assert pi.last_run.stdout == "OK.\n"


def test_with_nothing_to_do_no_core_is_started_and_review_prints_its_command(installed):
    with installed.rpc() as running:
        running.turn("Work.", [Run("a.txt", "A")], [])
        assert not running.cores() and not running.notices
        assert f"shake {installed.id}" in running.shake("review")


def test_the_model_finds_removed_text_and_sees_a_removed_image(installed):
    pi = installed
    pi.say("Look.", [Look()], [Say("A red dot.")])
    core.apply(core.Session(pi.log, settings=ALL), deep=True)
    (image,) = [fragment.ref for fragment in pi.session().fragments() if fragment.kind is Kind.IMAGE]
    with pi.rpc() as running:
        first, last = running.turn(
            "Find.", [Call("shake_find", {"query": "第77行"}), Call("shake_read", {"ref": image})], []
        )
        found, seen = last.of("result")[-2:]
        (match,) = json.loads(found.text)["matches"]
        assert not first.images and [base64.b64decode(each) for each in seen.images] == [Look().data]
        read = Call("shake_read", {"ref": match["ref"], "offset": match["offset"], "limit": 200})
        assert "第77行" in running.turn("Read.", [read], [])[-1].of("result")[-1].text

        running.call("set_model", provider="loopback", modelId="text-only")
        calls = [Call("shake_read", {"ref": image}), Call("shake_read", {"ref": "shake:1:0:0:0"})]
        note, refusal = running.turn("Again.", calls, [])[-1].of("result")[-2:]
        assert not note.images and not note.error and len(note.text) < 400
        assert refusal.error and "has no fragment" in refusal.text


def test_a_pasted_image_and_a_whole_turn_leave_and_return(installed):
    pi, data = installed, base64.b64encode(Look().data).decode()
    with pi.rpc() as running:
        running.turn("A dead end.", [Run("dead.txt", bulk("DEAD"))], [Say("Nothing there.")])
        running.turn("See this.", images=[{"type": "image", "data": data, "mimeType": "image/png"}])
    session = core.Session(pi.log, settings=ALL)
    prompts = {each.text: each for each in session.context.messages}
    chosen = [turn_key(prompts["A dead end."]), paste_key(prompts["See this."])]
    core.apply(session, session.plan().choose(dict.fromkeys(chosen, True)))
    request = pi.say("Go on.")
    assert not request.images and "See this." in request.text and "DEAD line" not in request.text
    assert not any(item.text == "A dead end." for item in request.items) and request.is_paired()
    core.undo(pi.session())
    request = pi.say("Go on.")
    assert request.images == [data] and "DEAD line" in request.text and "A dead end." in request.text


def test_a_core_that_cannot_start_is_told_of_once_and_the_turn_goes_on(installed):
    pi = installed
    core.schedule(pi.session())
    replace_core(pi, "raise SystemExit('No module named shake_core')")
    with pi.rpc() as running:
        requests = running.turn("Work.", [Run("a.txt", "A")], [Call("shake_find", {"query": "ALPHA"})], [])
        assert not requests[-1].refs and requests[-1].of("result")[-1].error
        assert ["No module named shake_core" in notice for notice in running.notices] == [True]


def test_a_core_that_hangs_holds_an_automatic_session_once_and_briefly(installed):
    pi = installed
    core.set_auto(True)
    replace_core(pi, "import time; time.sleep(600)")
    with pi.rpc() as running:
        start = time.monotonic()
        running.turn("Work.", *[[Run("a.txt", "A")]] * 10, [])
        assert time.monotonic() - start < 15, "eleven requests were each held, or one for long"
        assert ["Not ready in time" in notice for notice in running.notices] == [True]
        (hung,) = running.cores()
    until(lambda: not hung.is_running() or hung.status() == "zombie")


def test_a_core_that_hangs_on_the_command_is_replaced(installed):
    extension = installed.folder / "extensions" / "shake.js"
    extension.write_text(extension.read_text().replace("HUNG_MS = 30_000", "HUNG_MS = 12_000"))
    with installed.rpc() as running:
        running.shake("status")
        (hung,) = running.cores()
        hung.suspend()
        assert "took too long" in running.shake()
        assert "removed" in running.shake() and hung not in running.cores()


WAITS_IN_RUN = """
import pathlib, sys, time
from shake_core.serve import __main__, protocol
real, work = protocol.Core.answer, pathlib.Path({work!r})
def answer(self, question):
    answered = real(self, question)
    if question["op"] == "run":
        (work / "prepared").touch()
        while not (work / "go").exists():
            time.sleep(0.05)
    return answered
protocol.Core.answer = answer
del sys.argv[1:4]
__main__.main()
"""


def test_a_batch_is_prepared_anew_if_the_session_has_moved_meanwhile(installed):
    pi = installed
    replace_core(pi, WAITS_IN_RUN.format(work=str(pi.work)))
    with pi.rpc() as running:
        core.schedule(pi.session())
        until((pi.work / "prepared").exists)
        running.call("set_thinking_level", level="high")
        (pi.work / "go").touch()
        until(lambda: len(running.notices) == 2)
        assert "moved on" in running.notices[0] and "removed" in running.notices[1]
        assert len(running.turn("Go on.")[0].refs) == 4


def test_one_core_serves_the_next_session_and_the_last_one_is_free(installed):
    pi, first = installed, installed.session()
    with pi.rpc() as running:
        running.shake("status")
        cores = running.cores()
        running.call("new_session")
        assert core.apply(first).refs
        assert "Nothing has been said" in running.shake() and running.cores() == cores
        running.call("switch_session", sessionPath=str(first.path))
        assert core.status(first).activity is core.Activity.IDLE
        assert len(running.turn("Go on.")[0].refs) == 4


NAMES = """
import { writeFileSync } from "node:fs";
export default (pi) => pi.on("context_with_system", ({ messages }) => {
  writeFileSync("names.json", JSON.stringify(messages.flatMap((message) => message.toolName ?? [])));
});
"""


def test_a_digest_goes_out_under_the_name_of_its_call(installed):
    pi = installed
    (pi.folder / "extensions" / "names.js").write_text(NAMES)
    core.apply(core.Session(pi.log, settings=ALL), deep=True)
    calls = ["shake_find" if "query" in call.text else "bash" for call in pi.say("Go on.").of("call")]
    assert json.loads((pi.work / "names.json").read_text()) == calls and "shake_find" in calls


@pytest.mark.parametrize("op", ["run", "done"])
def test_a_core_that_dies_in_a_shake_leaves_the_old_context_or_the_new_one(installed, op):
    pi = installed
    replace_core(pi, DIES_ONCE.format(op=op, witness=str(pi.work / "died")))
    with pi.rpc() as running:
        said = running.shake()
        assert ("SIGKILL" if op == "run" else "removed") in said
        assert len(running.turn("Go on.")[0].refs) == (0 if op == "run" else 4)
        assert len(running.notices) == 1 and pi.session().slot.request() is None


DIES_ONCE = """
import os, pathlib, sys
from shake_core.serve import __main__, protocol
real, witness = protocol.Core.answer, pathlib.Path({witness!r})
def answer(self, question):
    if question["op"] == "run":
        answered = real(self, question)
    if question["op"] == {op!r} and not witness.exists():
        witness.touch()
        os.kill(os.getpid(), 9)
    return answered if question["op"] == "run" else real(self, question)
protocol.Core.answer = answer
del sys.argv[1:4]
__main__.main()
"""


def test_the_format_1_extension_still_works_until_install_replaces_it(pi):
    home = Home.default()
    tool = {"name": "shake_read", "description": "Read.", "parameters": {"type": "object", "properties": {}}}
    config = {"command": core_command(home), "tool": tool, "markers": str(home.data / "running" / "pi")}
    extension = pi.folder / "extensions" / "shake.js"
    extension.parent.mkdir()
    source = Path(__file__).with_name("format-1-extension.js").read_text()
    extension.write_text(f"{source}function config() {{ return {json.dumps(config)}; }}\n")
    pi.play()
    core.schedule(pi.session())
    assert not pi.say("This run began before the shake.").refs
    until(lambda: pi.session().slot.request() is None)
    assert "ALPHA line" in pi.page(*pi.read_back({"ref": pi.session().fragments()[0].ref}))["text"]

    setup = pi.session().setup
    assert [problem.remedy for problem in setup.problems()] == ["shake install pi"]
    with pi.interactive() as ui:
        pi.shake("install", "pi")
        ui.enter("/reload")
        ui.wait_for("Reloaded")
        assert "put back" in ui.shake("undo")[0] and not setup.problems()
