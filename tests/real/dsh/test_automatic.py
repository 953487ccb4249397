"""The moments at which the bridge asks for an automatic shake, and how long it waits."""

import time
from itertools import pairwise

import pytest

import shake_core as core
from shake_core.log.file import LogFile
from shake_core.model.records import encode_lines
from shake_core.operations.automatic import is_automatic
from tests.real.conftest import on
from tests.real.dsh.faulty_core import swap_core
from tests.support.agents.agent import until
from tests.support.story import Call, Run, Say, bulk

pytestmark = pytest.mark.real_host


def reads(count, lines=300):
    return [[Run(f"file{number}.txt", bulk(f"FILE{number}", lines))] for number in range(count)]


def come_back_tomorrow(dsh):
    """Move the whole log a day into the past."""
    log = LogFile(dsh.log)
    header, *events = (record for record, _ in log.read())
    earlier = [event | {"time": event["time"] - 86_400_000} for event in events]
    dsh.log.write_bytes(log.pack(encode_lines([header])) + log.pack(encode_lines(earlier)))


def make_the_cache_free():
    """Then no rent falls due, and only the window is a reason to shake."""
    config = core.Home.default().config_file
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text("[prices.deepseek-flash]\ninput = 1\ncacheWrite = 1\ncacheRead = 0.000001\n")


@on("dsh")
def test_a_long_turn_is_shaken_between_steps_and_otherwise_only_grows(dsh):
    core.set_auto(True)
    dsh.say("Work.", *reads(30), [Say("Done.")])
    requests = dsh.model.requests
    shaken = [new for old, new in pairwise(requests) if new.items[: len(old.items)] != old.items]
    assert 1 <= len(shaken) <= 5 and all(
        each.items[-1].kind == "result" and each.is_paired() for each in shaken
    )
    assert "FILE0 line" not in requests[-1].text and "FILE29 line 0299" in requests[-1].text
    assert dsh.rows()[-1].startswith("Automatic") and dsh.say("After a restart.").is_paired()


@on("dsh-web")
def test_an_expired_cache_is_shaken_before_the_first_request(dsh):
    dsh.say("Work.", *reads(8), [Say("Done.")])
    come_back_tomorrow(dsh)
    core.set_auto(True)
    with dsh.running():
        dsh.command("/shake status")
        request = dsh.say("Good morning.")
    assert "FILE0 line" not in request.text and "Good morning." in request.text


@pytest.mark.parametrize(
    ("agent", "automatic"), [("dsh", False), ("dsh", True), ("dsh-web", True)], indirect=["agent"]
)
def test_a_shake_forestalls_compaction(dsh, automatic):
    make_the_cache_free()
    core.set_auto(automatic)
    dsh.configure("llm-deepseek", maxTokens=8000, models=[{"id": "deepseek-flash", "contextWindow": 110_000}])
    dsh.say("Work.", *reads(30, lines=120), [Say("Done.")])
    assert bool(dsh.model.summaries) != automatic
    assert bool(dsh.model.requests[-1].refs) == automatic


@on("dsh")
def test_a_request_that_is_too_long_is_shaken_and_sent_again(dsh):
    make_the_cache_free()
    core.set_auto(True)
    too_long = "This model's maximum context length is 30000 tokens."
    dsh.model.objection_to = lambda request: too_long if request.size > 120_000 else None
    dsh.model.script = [dsh._acted(reply) for reply in reads(9)]
    dsh._prompt("Work.")
    assert dsh.model.rejections and not dsh.model.summaries and not dsh.model.script
    assert dsh.model.requests[-1].refs and dsh.model.requests[-1].items[-1].kind == "result"
    dsh.model.rejections = 0
    assert dsh.say("After a restart.").is_paired()


@on("dsh")
def test_a_slow_shake_holds_no_request_and_the_second_turns_the_mode_off(dsh):
    swap_core(dsh)
    core.set_auto(True)
    fault, waiting, sent, held = dsh.work / "fault-run", dsh.work / "waiting", dsh.work / "sent", []
    fault.write_text("wait_for('sent'); Path('sent').unlink(); fault.write_text(code)")

    def timed(step):
        def reply(_):
            if waiting.exists():
                held.append(time.time() - waiting.stat().st_mtime)
                waiting.unlink()
                sent.touch()
            return step

        return reply

    with dsh.running():
        dsh.say("Work.", *map(timed, [*reads(36), []]))
        until(lambda: not is_automatic(core.Home.default(), dsh.log))
        assert not dsh.say("Go on.").refs
    assert len(held) == 2 and max(held) < 4  # What is over two seconds is DSH's own time on a busy machine.
    (line,) = set(dsh.rows())
    assert "automatic shakes are off" in line


@on("dsh")
def test_a_subagent_is_left_alone_and_ends_with_its_report(dsh):
    core.set_auto(True)
    work, requests = [*reads(30), [Say("The report.")]], {"child": [], "parent": []}

    def reply(request):
        who = "parent" if "Delegate." in request.text else "child"
        requests[who].append(request)
        if who == "child":
            return dsh._acted(work.pop(0))
        return [
            Say("OK.") if request.of("call") else Call("subagent", {"description": "Read", "prompt": "Read."})
        ]

    dsh.model.script = [reply] * 40
    with dsh.running():
        dsh._prompt("Delegate.")
        until(lambda: "The report." in requests["parent"][-1].text, 120)
    assert not requests["child"][-1].refs and not requests["parent"][-1].refs
    (child,) = [core.Session(log) for name, log in dsh.host.logs(dsh.folder) if name != dsh.id]
    assert child.transcript.subagent and child.context.messages[-1].text == "The report."
