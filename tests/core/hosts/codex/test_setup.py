"""Installing into Codex changes only what is shake's, and uninstalling gives the same bytes back."""

import json
import shlex
import tomllib

import pytest

from shake_core import HOSTS, Refused
from shake_core.hosts.callback import core_command
from shake_core.store.home import Home

CODEX = HOSTS["codex"]
MINE = {"type": "command", "command": "notify-send done"}


@pytest.fixture
def folder(monkeypatch):
    monkeypatch.setattr(type(CODEX), "version", lambda _: "0.177.4")
    CODEX.folder().mkdir()
    return CODEX.folder()


@pytest.fixture
def setup(folder):
    return CODEX.setup(folder, Home.default())


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def config(folder):
    return tomllib.loads((folder / "config.toml").read_text("utf-8-sig"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


CONFIGS = [
    None,
    "",
    "\n\n",
    'model = "m"',
    '\ufeffmodel = "m"\r\n[tui]   # mine\r\ntheme = "x"\r\n',
    "[features]",
    "[features]\napps = false\n\n[tui.keymap]\n\n[mcp_servers.other]\ncommand = 'x'\n# the end\n",
    "tui.theme = 'x'\nfeatures.apps = false\nmcp_servers.other.command = 'x'\n",
    "tui = { theme = 'x' }\n",
    'notes = """\n[tui]\nstatus = 1 # shake\n"""\n',
    'model = "m" # shake\n',
]
HOOKS = [
    None,
    "{}",
    '{\n\t"hooks": {\n\t\t"SessionEnd": [{"hooks": [{"type": "command", "command": "x"}]}]\n\t}\n}',
]


@pytest.mark.parametrize(
    ("toml", "hooks"), [*((each, None) for each in CONFIGS), *(("", each) for each in HOOKS)]
)
def test_uninstalling_gives_the_same_bytes_back(folder, setup, toml, hooks):
    for name, text in (("config.toml", toml), ("hooks.json", hooks)):
        if text is not None:
            (folder / name).write_bytes(text.encode())
    before = files(folder)
    setup.uninstall()
    assert files(folder) == before and not setup.installed()
    setup.install()
    installed = files(folder)
    assert setup.installed() and config(folder)["mcp_servers"]["shake"]["omit_tools_from"] == ["deferred"]
    assert ("status_line_provider" in config(folder).get("tui", {})) == ("tui_ext" in str(config(folder)))
    setup.install()
    assert files(folder) == installed
    setup.uninstall()
    assert files(folder) == before


def test_a_users_hook_in_our_group_stays(folder, setup):
    setup.install()
    hooks = json.loads((folder / "hooks.json").read_text())
    hooks["hooks"]["SessionEnd"][0]["hooks"].append(MINE)
    (folder / "hooks.json").write_text(json.dumps(hooks))
    setup.install()
    assert json.loads((folder / "hooks.json").read_text()) == hooks
    setup.uninstall()
    left = json.loads((folder / "hooks.json").read_text())["hooks"]
    assert {event: groups for event, groups in left.items() if groups} == {"SessionEnd": [{"hooks": [MINE]}]}


def test_a_users_own_server_and_skill_called_shake_are_left_alone(folder, setup):
    (folder / "config.toml").write_text('[mcp_servers.shake]\ncommand = "milkshake"\n')
    (folder / "skills" / "shake").mkdir(parents=True)
    (folder / "skills" / "shake" / "SKILL.md").write_text("Mine.")
    before = files(folder)
    with pytest.raises(Refused, match="another MCP server called shake"):
        setup.install()
    setup.uninstall()
    assert files(folder) == before
    (folder / "config.toml").unlink()
    setup.install()
    assert list((folder / "skills" / "shake").iterdir()) == [folder / "skills" / "shake" / "SKILL.md"]


@pytest.mark.parametrize(
    ("name", "text", "mode"),
    [
        ("hooks.json", "{}", 0o444),
        ("hooks.json", '{"hooks": {"Stop": 3}}', 0o644),
        ("config.toml", "[", 0o644),
        ("config.toml", "mcp_servers = {}", 0o644),
    ],
)
def test_a_failed_install_changes_nothing_and_names_the_file(folder, setup, name, text, mode):
    (folder / name).write_text(text)
    (folder / name).chmod(mode)
    before = files(folder)
    with pytest.raises(Refused, match=name):
        setup.install()
    assert files(folder) == before


def test_a_format_1_install_is_replaced_in_place(folder, setup):
    program, *arguments = core_command(Home.default(), "mcp", "codex", str(folder))
    server = f"[mcp_servers.shake]\ncommand = {json.dumps(program)}\nargs = {json.dumps(arguments)}\n"
    (folder / "config.toml").write_text(f'model = "m"\n\n{server}')
    ended = {"type": "command", "command": shlex.join(core_command(Home.default(), "ended"))}
    (folder / "hooks.json").write_text(json.dumps({"hooks": {"SessionEnd": [{"hooks": [ended]}]}}, indent=2))
    assert setup.installed() and setup.problems()[0].remedy == "shake install codex"
    setup.install()
    hooks = json.loads((folder / "hooks.json").read_text())["hooks"]
    assert [len(groups) for groups in hooks.values()] == [1, 1, 1] and "ended" not in str(hooks)
    assert config(folder)["mcp_servers"]["shake"]["args"][-1] == "mcp"
    setup.uninstall()
    assert config(folder) == {"model": "m"} and not setup.installed()


def test_the_users_own_status_line_is_not_displaced(folder, setup):
    (folder / "config.toml").write_text('[tui]\nstatus_line = ["model"]\n')
    setup.install()
    assert config(folder)["tui"] == {"status_line": ["model"]} and "features" not in config(folder)


def test_a_footer_chosen_later_outlives_a_new_install_and_an_uninstall(folder, setup):
    setup.install()
    edit(folder / "config.toml", 'server = "shake"', 'server = "mine"')
    for change in (setup.install, setup.uninstall):
        change()
        assert config(folder)["tui"]["status_line_provider"]["server"] == "mine"
        assert config(folder)["features"] == {"tui_extensions_statusline": True}


def test_what_codex_adds_under_our_headings_stays(folder, setup):
    setup.install()
    with (folder / "config.toml").open("a") as file:
        file.write("theme = 'x'\n\n[notice]\n")
    setup.uninstall()
    assert config(folder) == {"tui": {"theme": "x"}, "notice": {}}


def test_problems_name_what_mends_them(folder, setup, monkeypatch):
    assert not setup.problems()
    setup.install()
    assert "/hooks" in setup.problems()[0].remedy
    with (folder / "config.toml").open("a") as file:
        for event in ("user_prompt_submit", "pre_compact", "session_end"):
            file.write(f'[hooks.state."{folder}/hooks.json:{event}:0:0"]\ntrusted_hash = "x"\n')
    assert not setup.problems()
    monkeypatch.setattr(type(CODEX), "version", lambda _: "0.120.0")
    assert "0.120.0 is older" in setup.problems()[0].what
    (folder / "shake" / "hook.sh").unlink()
    assert setup.problems()[0].remedy == "shake install codex"
