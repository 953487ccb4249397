"""DSH and its bridge when something breaks."""

import json
import re
import signal
import sys
from contextlib import suppress

import pytest

import shake_core as core
from shake_core import Refused, Result
from tests.real.conftest import on
from tests.support.agents.agent import until
from tests.support.story import STORY, Run

pytestmark = pytest.mark.real_host
both_profiles = on("dsh", "dsh-web")


def swap_core(dsh, script, timeout=60_000):
    """Put a program of ours between the bridge and the core. `core()` runs the real one and returns its
    answer.
    """
    text = dsh.patch.read_text()
    (command,) = map(json.loads, re.findall(r"command: (.*)", text))
    wrapper = dsh.work / "core.py"
    wrapper.write_text(
        "import os, signal, subprocess, sys, time\n"
        f"def core(): return subprocess.run({command!r} + sys.argv[1:], "
        "stdout=subprocess.PIPE, text=True).stdout\n" + script
    )
    replacement = f"{json.dumps([sys.executable, str(wrapper)])}\n        timeoutMs: {timeout}"
    dsh.patch.write_text(text.replace(json.dumps(command), replacement))


def in_core(step):
    """A core that is killed when it first gets to this function."""
    return (
        f"import shake_core.{step.partition(':')[0]} as module\n"
        f"module.{step.partition(':')[2]} = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)\n"
        "from shake_core.serve.plugin import answer\nfrom shake_core import Home\n"
        "print(answer(Home.default(), sys.stdin.buffer.read()))\n"
    )


@on("dsh")
def test_no_process_starts_while_nothing_is_pending(dsh):
    swap_core(dsh, "open('started', 'a').write('x'); print(core())")
    with dsh.running():
        dsh.play()
        assert not (dsh.work / "started").exists()
        dsh.shake("schedule", dsh.id)
        dsh.say("Shake.", [Run("new.txt", "NEW")], [])
    assert (dsh.work / "started").read_text() == "x"


BROKEN_CORES = {
    "missing": "import a_module_that_is_gone",
    "slow": "time.sleep(60)",
    "garbled": "print('not json')",
    "killed before it starts": in_core("store.requests:Slot.move"),
    "killed once it has started": in_core("operations.batch:rehearse"),
    "killed after its answer": "print(core(), flush=True); os.kill(os.getpid(), signal.SIGKILL)",
}


@both_profiles
@pytest.mark.parametrize("fault", BROKEN_CORES)
def test_a_broken_core_loses_no_prompt(dsh, fault):
    swap_core(dsh, BROKEN_CORES[fault], timeout=1500 if fault == "slow" else 60_000)
    with dsh.running():
        dsh.play([STORY[0], STORY[3]])
        dsh.shake("schedule", dsh.id)
        request = dsh.say("This must arrive.")
        assert "This must arrive." in request.text and not request.refs
        standing = core.status(dsh.session())
        assert standing.failure and standing.request is None
        until(lambda: standing.failure in dsh.printed())
    assert core.apply(dsh.session()).result is Result.APPLIED
    assert not core.status(dsh.session()).failure


KILL_POINTS = {
    "before the core answers": "const answer = JSON.parse(",
    "before it appends": "for (const { type, data",
    "before it flushes": "// Throwing here costs",
    "before it clears the request": "if (failure) {",
}


@both_profiles
@pytest.mark.parametrize("step", [*KILL_POINTS, 1, 2, 3])
def test_killing_dsh_at_each_step_loses_nothing(dsh, step):
    """A number is how many of the records reach the disk."""
    bridge = dsh.folder / "shake" / "bridge.mjs"
    source, kill = bridge.read_text(), "process.kill(process.pid, 'SIGKILL');\n"
    if isinstance(step, int):
        doomed = source.replace("of records) {", f"of records.slice(0, {step})) {{")
        doomed = doomed.replace("if (failure) {", kill + "if (failure) {")
    else:
        doomed = source.replace(KILL_POINTS[step], kill + KILL_POINTS[step])
    assert doomed != source
    bridge.write_text(doomed)
    with dsh.running():
        before = dsh.play([STORY[0], STORY[3]])
        dsh.shake("schedule", dsh.id)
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
def test_stopping_the_turn_while_the_core_works_loses_no_prompt(dsh):
    swap_core(
        dsh, "time.sleep(0 if os.path.exists('started') else open('started', 'w') and 60); print(core())"
    )
    with dsh.running():
        dsh.play()
        dsh.shake("schedule", dsh.id)
        dsh.submit("This turn is stopped.")
        until((dsh.work / "started").exists)
        dsh.rpc("session/cancel", request={"sessionId": dsh.id})
        until(lambda: not dsh.session().transcript.in_turn)
        request = dsh.say("And the next.")
    assert request.text.count("This turn is stopped.") == 1 and len(request.refs) == 4
    assert dsh.say("After a restart.").is_paired()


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
