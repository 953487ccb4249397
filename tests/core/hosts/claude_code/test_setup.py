"""Installing into Claude Code changes only what is ours, and can be taken back."""

import json
import shlex

import pytest

from shake_core import HOSTS, Refused
from shake_core.hosts.callback import core_command
from shake_core.store.home import Home

HOST = HOSTS["claude-code"]
MINE = {"type": "command", "command": "echo bye"}


@pytest.fixture(autouse=True)
def version(monkeypatch):
    def set_to(version):
        monkeypatch.setattr(type(HOST), "version", lambda _: version)

    set_to("2.1.358")
    return set_to


@pytest.fixture
def setup():
    HOST.folder().mkdir()
    return HOST.setup(HOST.folder(), Home.default())


@pytest.fixture
def settings(setup):
    return HOST.folder() / "settings.json"


def tree(home):
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}


def servers(home):
    return json.loads((home / ".claude.json").read_text()).get("mcpServers", {})


@pytest.mark.parametrize(
    "text",
    [
        None,
        "{}",
        '{\n\t"model": "opus",\n\t"env": {"A": "\\u00e9"}\n}',
        '{"hooks": {"SessionEnd": []}, "permissions": {"allow": []}}\r\n',
        '{"permissions": {"allow": ["mcp__shake__shake_read"]}}',
        json.dumps({"hooks": {"SessionEnd": [{"hooks": [MINE]}]}}, indent=4),
    ],
)
def test_uninstalling_gives_the_same_bytes_back(home, setup, settings, text):
    if text:
        settings.write_bytes(text.encode())
        (home / ".claude.json").write_text('{"mcpServers": {"mine": {"command": "x"}}}')
    before = tree(home)
    assert not setup.installed() and "did not have" in setup.uninstall()
    setup.install()
    once = tree(home)
    assert setup.installed() and not setup.problems() and "shake-fallback" in servers(home)
    assert "already" in setup.install() and tree(home) == once
    setup.uninstall()
    assert tree(home) == before and not setup.installed()


def test_a_hook_that_the_user_put_beside_ours_stays(setup, settings):
    setup.install()
    data = json.loads(settings.read_text())
    data["hooks"]["SessionEnd"][0]["hooks"].append(MINE)
    settings.write_text(json.dumps(data))
    setup.install()
    assert json.loads(settings.read_text()) == data
    setup.uninstall()
    assert json.loads(settings.read_text())["hooks"]["SessionEnd"] == [{"hooks": [MINE]}]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".claude.json", '{"mcpServers": {"shake": {"command": "/srv/demo/milkshake"}}}'),
        (".claude/skills/shake/SKILL.md", "Shake it, the user's way."),
    ],
)
def test_something_of_the_users_with_our_name_is_left_alone(home, setup, path, text):
    (home / path).parent.mkdir(parents=True, exist_ok=True)
    (home / path).write_text(text)
    before = tree(home)
    with pytest.raises(Refused, match="is taken"):
        setup.install()
    setup.uninstall()
    assert tree(home) == before


@pytest.mark.parametrize(
    "text", ["{} // mine", '{"hooks": []}', '{"permissions": {"allow": 1}}', "read-only"]
)
def test_an_install_that_cannot_be_finished_changes_nothing(home, setup, settings, text):
    settings.write_text("{}" if text == "read-only" else text)
    settings.chmod(0o444 if text == "read-only" else 0o644)
    before = tree(home)
    with pytest.raises(Refused, match=r"settings\.json"):
        setup.install()
    assert tree(home) == before


@pytest.mark.parametrize("upgraded", [True, False])
def test_what_the_first_release_installed_is_replaced_or_removed(home, setup, settings, upgraded):
    hook = {"type": "command", "command": shlex.join(core_command(Home.default(), "ended"))}
    program, *arguments = core_command(Home.default(), "mcp", HOST.name, str(HOST.folder()))
    settings.write_text(json.dumps({"model": "opus", "hooks": {"SessionEnd": [{"hooks": [hook]}]}}, indent=2))
    server = {"type": "stdio", "command": program, "args": arguments, "env": {}}
    (home / ".claude.json").write_text(json.dumps({"mcpServers": {"shake": server}}, indent=2))
    assert setup.installed() and "out of date" in setup.problems()[0].what
    if upgraded:
        setup.install()
        (group,) = json.loads(settings.read_text())["hooks"]["SessionEnd"]
        assert hook not in group["hooks"] and list(servers(home)) == ["shake-fallback"]
        assert not setup.problems()
    setup.uninstall()
    assert json.loads(settings.read_text()) == {"model": "opus"} and not servers(home)


def test_an_old_release_gets_no_hook_that_it_does_not_know(home, setup, settings, version):
    version("2.1.100")
    assert "has no mods" in setup.install()
    assert list(json.loads(settings.read_text())["hooks"]) == ["SessionEnd"]
    assert list(servers(home)) == ["shake"]
    assert [problem.remedy for problem in setup.problems()] == ["claude update && shake install claude-code"]
    version("2.1.358")
    assert "out of date" in setup.problems()[0].what


def test_status_tells_of_hooks_turned_off_and_of_a_missing_file(setup, settings):
    setup.install()
    (HOST.folder() / "skills" / "shake" / "hooks" / "core.js").unlink()
    assert [problem.remedy for problem in setup.problems()] == ["shake install claude-code"]
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"disableAllHooks": True}))
    assert "disableAllHooks" in setup.problems()[0].remedy


def test_a_moved_folder_has_the_state_file_inside(home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "moved"))
    HOST.setup(HOST.folder(), Home.default()).install()
    assert servers(home / "moved") and not (home / ".claude.json").exists()
