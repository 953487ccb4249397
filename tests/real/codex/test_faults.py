"""The hook or the keeper crashes, is killed or is slow. The thread goes on, and the chat says what
happened.
"""

import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

from shake_core.hosts.codex.live.desk import Desk
from shake_core.store.home import Home
from tests.real.codex.conftest import assert_sound, reading, seen
from tests.real.conftest import on
from tests.support.agents.agent import ROOT, until

pytestmark = [pytest.mark.real_host, on("codex")]


def keepers(codex):
    found = []
    for process in codex.processes():
        with suppress(psutil.Error):
            found += [process] * (process.cmdline()[-1:] == ["keeper"])
    return found


@contextmanager
def faulty_keeper(codex, fault):
    """Put a keeper with this fault in the place of the one that runs. Writing to the file changes the
    fault.
    """
    switch, desk = codex.work / "fault", Desk(Home.default(), codex.folder)
    switch.write_text(fault)
    faulty = [sys.executable, str(ROOT / "tests/real/claude_code/faulty_core.py"), str(switch)]
    daemon = [process for process in codex.processes() if "--managed-daemon" in process.cmdline()]
    daemon[0].suspend()  # Or the footer would have a sound keeper started first.
    for keeper in keepers(codex):
        keeper.kill()
    until(lambda: not keepers(codex))
    (desk.path / "keeper.sock").unlink()
    with subprocess.Popen([*faulty, *desk.command("keeper")[4:]], env=codex.env) as keeper:
        until(
            lambda: any(file.path.endswith("keeper.lock") for file in psutil.Process(keeper.pid).open_files())
        )
        daemon[0].resume()
        until((desk.path / "keeper.sock").exists)
        try:
            yield switch
        finally:
            keeper.kill()


def test_a_keeper_that_dies_leaves_a_line_and_a_thread_that_goes_on(codex):
    with codex.interactive() as ui:
        ui.turn("Read it.", *reading("ALPHA"))
        with faulty_keeper(codex, "crash"):
            assert "cut off" in ui.shake()[0]
        assert seen(ui.turn("Go on.")[0]) == {"ALPHA"}

        with faulty_keeper(codex, "killed after writing"):
            ui.enter("shake")
            ui.until(lambda: ui.screen().count("cut off") == 2 and ui.is_ready())
        assert not seen(ui.turn("Go on.")[0])
        assert "put back" in ui.shake("undo")[0]
    assert_sound(codex)


def test_a_prompt_typed_while_the_keeper_is_slow_is_sent_once(codex):
    with codex.interactive() as ui:
        ui.turn("Read it.", *reading("ALPHA"))
        with faulty_keeper(codex, "wait") as switch:
            ui.enter("shake")
            ui.until(lambda: switch.read_text() == "waiting")
            ui.turn("Meanwhile.")
            switch.write_text("")
            ui.wait_for("removed")
            (request,) = ui.turn("Go on.")
        assert not seen(request) and request.text.count("Meanwhile.") == 1
    assert_sound(codex)


def test_a_hook_that_cannot_start_keeps_the_word_from_the_model(codex):
    script = Desk(Home.default(), codex.folder).hook_script
    with codex.interactive() as ui:
        script.write_text(script.read_text().replace(f"exec {sys.executable}", "exec /no/such/python"))
        assert "Not working" in ui.shake("deep")[0]
        ui.turn("Hello.")
        ui.wait_for("Not working", times=2)
    assert len(codex.model.requests) == 1
    assert_sound(codex)


def test_shakes_processes_end_with_the_daemon(codex):
    with codex.interactive() as ui:
        ui.turn("Hello.")
    assert len(keepers(codex)) == 1
    codex.run("codex", "app-server", "daemon", "stop")
    until(
        lambda: (
            not [
                each
                for each in codex.processes()
                if "shake_core.serve" in (each.as_dict(["cmdline"])["cmdline"] or ())
            ]
        )
    )
