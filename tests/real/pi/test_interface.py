"""/shake in pi's interactive interface, judged by the requests that follow it."""

import os
import signal
from threading import Event

import pytest

import shake_core as core
from shake_core import Held
from tests.support.agents.agent import until
from tests.support.story import REPLY, Run, Say, Think, bulk

pytestmark = pytest.mark.real_host

WITNESS = """
import { appendFileSync } from "node:fs";
export default (pi) => pi.on("session_start", () => appendFileSync("starts.txt", "."));
"""


def test_every_verb_has_its_line_and_none_reaches_the_model(installed):
    pi, before = installed, installed.model.requests[-1]
    with pi.interactive() as ui:
        figure = ui.until(lambda: "can go" in ui.footer and ui.footer.split("shake:")[1])
        assert "/shake would free" in ui.shake("status")[0]
        assert "removed. /shake undo" in ui.shake()[0]
        ui.until(lambda: figure not in ui.footer)
        assert pi.model.requests[-1] is before
        (shaken,) = ui.turn("Go on.")
        assert len(shaken.refs) == 4 and shaken.size < before.size - 10_000

        assert "put back" in ui.shake("undo")[0]
        assert "→" in ui.shake("deep")[0]
        (folded,) = ui.turn("Go on.")
        assert '{"query": ""}' in folded.text and "ALPHA line" not in folded.text and folded.is_paired()

        assert "put back" in ui.shake("undo")[0]
        assert "are on" in ui.shake("auto on")[0] and "are off" in ui.shake("auto off")[0]
        assert "Usage" in ui.shake("harder")[0] and "Nothing" in ui.shake("cancel")[0]
        (restored,) = ui.turn("Go on.")
        assert restored.of("result") == before.of("result") and REPLY in restored.text
        assert "/shake" not in restored.text and "tokens" not in restored.text
        with pytest.raises(Held):
            core.apply(pi.session())
        (first,) = ui.cores()
        ui.enter("/reload")
        ui.wait_for("Reloaded")
        assert len([line for line in ui.said() if "→" in line]) == 4, "the receipts are part of the session"
        assert "removed" in ui.shake()[0] and ui.cores() == [first]
    until(lambda: not first.is_running() or first.status() == "zombie")
    assert len(pi.say("After quitting.").refs) == 4


def test_nothing_of_the_users_changes_and_a_prompt_typed_meanwhile_goes_out_shaken(installed):
    pi = installed
    (pi.folder / "extensions" / "witness.js").write_text(WITNESS)
    with pi.interactive() as ui:
        ui.press("C-p")
        ui.until(lambda: "claude-sonnet-4-5" in ui.footer)
        ui.press("BTab")
        ui.until(lambda: "medium" in ui.footer and "can go" in ui.footer)
        (process,) = ui.cores()
        process.suspend()
        ui.enter("/shake")
        ui.enter("Typed meanwhile.")
        ui.write("And a draft")
        count = len(pi.model.requests)
        process.resume()
        ui.wait_for_requests(count + 1)
        request = pi.model.requests[count]
        assert len(request.refs) == 4 and request.items[-1].text == "Typed meanwhile."
        assert request.body["model"] == "claude-sonnet-4-5" and "medium" in ui.footer
        assert "And a draft" in ui.screen() and (pi.work / "starts.txt").read_text() == "."
        assert len(ui.said()) == 1
        ui.press("C-u")


def test_after_tree_the_branch_on_the_screen_is_shaken(installed):
    pi = installed
    pi.say("A dead end.", [Run("dead.txt", bulk("DEAD"))], [Say("Nothing there.")])
    with pi.interactive() as ui:
        ui.enter("/tree")
        ui.wait_for("Session Tree")
        ui.type("A dead end")
        ui.until(lambda: "(1/1)" in ui.screen())
        ui.press("Enter")
        ui.wait_for("No summary")
        ui.press("Enter")
        ui.wait_for("Navigated")
        ui.press("C-u")
        assert "removed" in ui.shake()[0]
        (request,) = ui.turn("Another way.")
    assert len(request.refs) == 4 and "dead" not in request.text.lower() and "RECENT0 line" in request.text


@pytest.mark.parametrize("thinks", [False, True])
def test_typed_in_a_turn_it_runs_after_the_step_unless_bound_thinking_needs_the_turn(installed, thinks):
    pi, typed = installed, Event()
    step = [*[Think("Going on.")] * thinks, Run("next.txt", "NEXT")]
    with pi.interactive() as ui:
        count = len(pi.model.requests)
        pi.model.script = [lambda _: typed.wait(90) and pi._acted(step), [Say("Finished.")]]
        ui.enter("Work.")
        ui.until(lambda: len(pi.model.requests) > count)
        assert "pi is working" in ui.shake()[0]
        typed.set()
        ui.wait_for_requests(count + 2)
        ui.until(lambda: "removed" in ui.said()[-1])
        assert bool(pi.model.requests[-1].refs) is not thinks
        assert pi.model.requests[-1].items[-1].text == "NEXT"
        assert len(ui.turn("Go on.")[0].refs) == 4


def test_a_shake_from_outside_runs_while_idle_and_the_review_screen_opens_in_place(installed):
    pi = installed
    with pi.interactive((120, 50)) as ui:
        pi.shake("schedule", pi.id)
        ui.until(lambda: any("removed" in line for line in ui.said()))
        assert len(ui.turn("Go on.")[0].refs) == 4
        assert "put back" in ui.shake("undo")[0]

        ui.enter("/shake review")
        ui.wait_for("will go")
        ui.press("a")
        ui.wait_for("Apply now?")
        ui.until(lambda: ui.press("y") or "Apply now?" not in ui.screen())  # An early key is ignored.
        ui.until(lambda: len(pi.session().context.messages[2].refs) == 1)
        ui.press("q")
        ui.until(lambda: pi.model_name in ui.footer and "removed" in "".join(ui.said()[-1:]))
        assert len(ui.turn("Go on.")[0].refs) == 4


def test_a_core_that_is_killed_costs_one_line_and_no_prompt(installed):
    pi = installed
    with pi.interactive() as ui:
        ui.until(lambda: "can go" in ui.footer)
        (process,) = ui.cores()
        process.suspend()
        ui.enter("/shake")
        ui.enter("Typed meanwhile.")
        count = len(pi.model.requests)
        os.kill(process.pid, signal.SIGKILL)
        ui.wait_for_requests(count + 1)
        assert ["SIGKILL" in line for line in ui.said()] == [True]
        request = pi.model.requests[count]
        assert (
            not request.refs and request.items[-1].text == "Typed meanwhile." and "/shake" not in request.text
        )
        assert "removed" in ui.shake()[0] and len(ui.turn("Go on.")[0].refs) == 4


def test_a_new_session_has_nothing_to_shake_and_the_core_ends_with_a_killed_pi(pi):
    pi.shake("install", "pi")
    with pi.interactive() as ui:
        assert "Nothing has been said" in ui.shake()[0]
        (process,) = ui.cores()
        os.kill(ui.pid, signal.SIGKILL)
        until(lambda: not process.is_running() or process.status() == "zombie")
    assert not pi.model.requests
