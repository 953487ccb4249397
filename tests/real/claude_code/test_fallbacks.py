"""Where the mod cannot reload the session: headless runs, and mods or hooks that are turned off."""

import json

import pytest

from shake_core import Activity
from tests.real.claude_code.test_mod import WORK
from tests.support.agents.agent import until
from tests.support.story import Call

pytestmark = pytest.mark.real_host


def read_first_ref(request):
    (tool,) = [tool["name"] for tool in request.tools if tool["name"].endswith("shake_read")]
    return [Call(tool, {"ref": request.refs[0]})]


def assert_shaken_and_readable(agent):
    request = agent.say("Read it back.", read_first_ref, [])
    assert len(request.refs) == 2 and request.is_paired()
    result = agent.model.requests[-1].of("result")[-1]
    assert not result.error and agent.page(result)["text"] == agent.session().text(request.refs[0])[:2048]
    return request


def test_a_headless_command_is_in_force_at_the_next_resume(installed):
    agent = installed
    agent.play(WORK)
    calls = len(agent.model.requests)
    assert "would free" in agent.command("/shake status")
    assert "next resume" in agent.command("/shake")
    assert len(agent.model.requests) == calls
    assert "/shake" not in assert_shaken_and_readable(agent).text
    agent.command("/shake undo")
    assert not agent.say("Go on.").refs


def test_with_the_mod_gone_the_hooks_schedule_and_run_it(installed):
    agent = installed
    (agent.folder / "skills" / "shake" / "hooks" / "hooks.json").unlink()
    agent.play(WORK)
    with agent.interactive() as ui:
        calls = len(agent.model.requests)
        ui.enter("/shake")
        ui.wait_for("Scheduled.")
        assert len(agent.model.requests) == calls
        assert "after you have quit" in agent.shake("schedule", agent.id).stdout
        assert not ui.say("Still unshaken.").refs
    assert "/shake" not in assert_shaken_and_readable(agent).text


@pytest.mark.parametrize("known_at_install", [False, True])
def test_with_all_hooks_off_the_command_still_calls_no_model(agent, known_at_install):
    agent.configure(disableAllHooks=known_at_install)
    assert ("turned off" in agent.shake("install", agent.name).stdout) is known_at_install
    agent.configure(disableAllHooks=True)
    agent.play(WORK)
    with agent.interactive() as ui:
        calls = len(agent.model.requests)
        ui.enter("/shake")
        ui.wait_for("Scheduled.")
        assert len(agent.model.requests) == calls
    until(lambda: agent.session().fragments())
    assert_shaken_and_readable(agent)


def test_the_hosts_own_server_of_that_name_is_left_alone(agent):
    agent.run("claude", "mcp", "add", "--scope", "user", "shake", "--", "/srv/demo/milkshake")
    assert "is taken" in agent.shake("install", agent.name, check=False).stderr
    agent.shake("uninstall", agent.name)
    assert "milkshake" in json.dumps(json.loads((agent.folder / ".claude.json").read_text())["mcpServers"])


@pytest.mark.parametrize("known", [True, False], ids=["linked-projects", "folder-that-only-the-host-names"])
def test_a_running_host_is_seen_through_links(agent, home, known):
    (disk := home / "disk" / "logs").mkdir(parents=True)
    if not known:
        (folder := home / "elsewhere").mkdir()
        agent.folder, agent.env["CLAUDE_CONFIG_DIR"] = folder, str(folder)
    (agent.folder / "projects").symlink_to(disk)
    agent.play(WORK)
    session = agent.session()
    with agent.mid_turn():
        assert session.host.activity(session.transcript, session.home) is Activity.BUSY
        hosts_own = agent.env.pop("CLAUDE_CONFIG_DIR")
        assert agent.shake("apply", agent.log.resolve(), check=False).returncode == 1
        agent.env["CLAUDE_CONFIG_DIR"] = hosts_own
    assert not agent.session().fragments()
    agent.shake("apply", agent.log.resolve())
    assert agent.say("Go on.").refs


def test_a_second_process_on_the_session_holds_the_shake_back(installed):
    agent = installed
    agent.play(WORK)
    with agent.interactive() as ui:
        with agent.mid_turn():
            assert "Another Claude Code" in ui.shake()[0]
            assert not agent.session().fragments()
            assert not ui.say("A prompt that names @file gets past it.").refs
        until(lambda: agent.session().fragments())
