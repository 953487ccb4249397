"""DSH and its bridge when something breaks."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

import shake_core as core
from shake_core import Refused, Result
from tests.real.conftest import on
from tests.real.dsh.faulty_core import swap_core
from tests.support.agents.agent import until
from tests.support.story import STORY, Run

pytestmark = pytest.mark.real_host
SHORT_STORY = [STORY[0], STORY[3]]


def cores(dsh):
    return [child for child in psutil.Process(dsh.process.pid).children() if "live" in child.cmdline()]


@on("dsh")
def test_one_core_serves_dsh_is_replaced_if_killed_and_ends_with_it(dsh):
    with dsh.running():
        (first,) = until(lambda: cores(dsh))
        dsh.play(SHORT_STORY)
        dsh.shake("schedule", dsh.id)
        ref = dsh.say("Shake.", [Run("new.txt", "NEW")], []).refs[0]
        assert cores(dsh) == [first]
        first.kill()
        until(lambda: not first.is_running())
        assert not dsh.read_back({"ref": ref})[0].error
        (second,) = cores(dsh)
        dsh.process.kill()
    until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)


FAULTS = [
    ("check", "die()"),
    ("run", "die()"),
    ("run", "real(self, question); die()"),
    ("run", "raise SystemExit('out of luck')"),
    ("run", "print('not json', flush=True)"),
    ("run", "time.sleep(600)"),
    ("run", "question['log'] += '.gone'"),
]


@on("dsh")
def test_a_broken_core_loses_no_prompt_and_leaves_a_line_in_the_chat(dsh):
    swap_core(dsh, timeout=8000)
    with dsh.running():
        dsh.play(SHORT_STORY)
        for number, (op, code) in enumerate(FAULTS):
            told = len(dsh.rows())
            core.schedule(dsh.session())
            (dsh.work / f"fault-{op}").write_text(code)
            request = dsh.say(f"Prompt {number} must arrive.")
            assert request.text.count(f"Prompt {number} must arrive.") == 1 and not request.refs, code
            standing = core.status(dsh.session())
            assert standing.failure and standing.request is None, code
            # Once within the turn, and once below it.
            assert standing.failure in until(lambda told=told: dsh.rows()[told + 1 :])[0]
        core.schedule(dsh.session())
        (dsh.work / "fault-done").write_text("die()")
        assert len(dsh.say("It dies once the shake is in force.").refs) == 2
        assert len(dsh.say("Nothing is done twice.").refs) == 2
    assert not core.status(dsh.session()).failure and dsh.say("After a restart.").is_paired()


@on("dsh-web")
def test_a_core_that_has_moved_is_mentioned_once_and_costs_nothing(dsh):
    dsh.patch.write_text(dsh.patch.read_text().replace(sys.executable, str(dsh.work / "moved" / "python")))
    with dsh.running():
        dsh.play(SHORT_STORY)
        assert len(set(dsh.rows())) == 1 and len(dsh.rows()) <= 2 and "shake status" in dsh.rows()[0]
        assert dsh.command("/shake")["kind"] == "error"
        assert dsh.read_back({"ref": "shake:1:1:1:0"})[0].error
    assert "no longer there" in dsh.session().setup.problems()[0].what
    assert core.apply(dsh.session()).result is Result.APPLIED


@on("dsh")
def test_a_core_that_hangs_with_nothing_asked_of_it_holds_up_one_request_briefly(dsh):
    swap_core(dsh)
    (dsh.work / "fault-check").write_text("wait_for('never')")
    with dsh.running():
        started = time.monotonic()
        dsh.say("Go.", *[[Run("a.txt", "A")]] * 20, [])
        assert (dsh.work / "waiting").exists() and time.monotonic() - started < 30
        (dsh.work / "never").touch()


KILL_POINTS = {
    "before the core answers": "const { seq, records, text }",
    "before it appends": "this.#append(records)",
    "before it flushes": "this.#forNextStep.push(",
    "before it clears the request": "if (seq !== undefined)",
}


@on("dsh")
@pytest.mark.parametrize("step", [*KILL_POINTS, 1, 2, 3])
def test_killing_dsh_at_each_step_loses_nothing(dsh, step):
    """A number is how many of the records reach the disk."""
    (bridge,) = dsh.folder.glob("shake/*/shaker.mjs")
    source, kill = bridge.read_text(), "process.kill(process.pid, 'SIGKILL');\n"
    saved = "await this.#ctx.sessions.flush(this.#session);"
    if isinstance(step, int):
        doomed = source.replace(
            "this.#append(records)", f"this.#append(records.slice(0, {step}));{saved}{kill}"
        )
    else:
        doomed = source.replace(KILL_POINTS[step], saved * ("flushes" not in step) + kill + KILL_POINTS[step])
    assert doomed != source
    bridge.write_text(doomed)
    with dsh.running():
        before = dsh.play(SHORT_STORY)
        core.schedule(dsh.session())
        with suppress(Exception):
            dsh.say("DSH dies here.")
        assert dsh.process.wait(30) == -signal.SIGKILL
    bridge.write_text(source)
    with dsh.running():
        request = dsh.say("After the crash.")
    assert request.text.count("DSH dies here.") == 1 and "After the crash." in request.text
    session = dsh.session()
    assert len(request.refs) == len(session.fragments()) == 2 and request.is_paired()
    assert sorted(map(session.text, request.refs)) == sorted(item.text for item in before.of("result")[:2])
    assert core.status(session).request is None


@on("dsh-web")
def test_a_prompt_is_lost_neither_to_the_stop_button_nor_to_a_shake_under_way(dsh):
    swap_core(dsh)
    waiting = dsh.work / "waiting"
    with dsh.running(), ThreadPoolExecutor(1) as pool:
        dsh.play()
        core.schedule(dsh.session())
        (dsh.work / "fault-run").write_text("wait_for('stopped')")
        dsh.submit("This turn is stopped.")
        until(waiting.exists)
        dsh.rpc("session/cancel", request={"sessionId": dsh.id})
        until(lambda: not dsh.session().transcript.in_turn)
        (dsh.work / "stopped").touch()
        request = dsh.say("And the next.")
        assert request.text.count("This turn is stopped.") == 1 and len(request.refs) == 4

        waiting.unlink()
        (dsh.work / "fault-run").write_text("wait_for('typed')")
        receipt = pool.submit(dsh.command, "/shake undo")
        until(waiting.exists)
        dsh.submit("Typed meanwhile.")
        (dsh.work / "typed").touch()
        assert "put back" in receipt.result()["text"]
        until(lambda: "Typed meanwhile." in dsh.model.requests[-1].text)
        assert not dsh.model.requests[-1].refs
        until(lambda: not dsh.session().transcript.in_turn)
    assert dsh.say("After a restart.").text.count("Typed meanwhile.") == 1


@on("dsh")
def test_dsh_opens_a_log_whose_frame_was_cut_off(agent):
    agent.play()
    whole = agent.log.read_bytes()
    core.apply(agent.session())
    agent.log.write_bytes(agent.log.read_bytes()[: len(whole) + 300])
    with pytest.raises(Refused, match="unfinished record"):
        core.apply(agent.session())
    assert "ALPHA line" in agent.say("Go on.").text
    core.apply(agent.session())
    assert len(agent.say("Go on.").refs) == 4


@on("dsh")
def test_dsh_cannot_start_during_an_apply(agent):
    agent.play()
    session = agent.session()
    with session.host.hold(session.transcript, session.home), pytest.raises(Exception, match="already owned"):
        agent.say("Too early.")
    assert agent.say("Now.").is_paired()
