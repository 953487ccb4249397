"""Installing the bridge: the patch file, DSH's version, and the plugin that came before."""

import pytest

from shake_core import HOSTS, Home, Refused, Settings
from shake_core.hosts.dsh.setup import DshSetup
from shake_core.store.config import load_settings
from tests.support.scribes import DshScribe


@pytest.fixture
def setup(home, monkeypatch):
    monkeypatch.setenv("PATH", str(home / "bin"))
    (home / ".dsh").mkdir()
    return DshSetup(HOSTS["dsh"], home / ".dsh", Home.default())


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "# Only a comment\n",
        "# Your overrides\n[]\n",
        "[]",
        "\ufeff# Windows\r\n[] # none yet\r\n",
        "---\n- id: a\n  config: !!js '1 + 1'",
        "  - id: indented\n    list: []\n\n# 最后\n",
    ],
)
def test_install_is_repeatable_and_uninstall_restores_the_patch_file(setup, home, text):
    patch = home / ".dsh" / "cordis.patch.yml"
    if text is not None:
        patch.write_bytes(text.encode())
        patch.chmod(0o640)
    setup.install()
    once = patch.read_bytes()
    setup.install()
    assert patch.read_bytes() == once and once.count(b"id: shake-bridge") == 1 and setup.installed()
    assert not any(line.startswith(b"[]") for line in once.splitlines())
    setup.uninstall()
    assert not setup.installed() and not (home / ".dsh" / "shake").exists()
    assert (
        not patch.exists()
        if text is None
        else (patch.read_bytes(), patch.stat().st_mode & 0o777) == (text.encode(), 0o640)
    )


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        ("[]\n", lambda text: text + "- id: new\n", "#shake#[]\n- id: new\n"),
        ("- id: old", lambda text: text + "- id: new\n", "- id: old\n- id: new\n"),
        ("# Mine\n- id: old\n", lambda text: text.replace("- id: old\n", ""), "# Mine\n[]\n"),
    ],
)
def test_uninstall_leaves_a_list_whatever_the_user_did_meanwhile(setup, home, before, edit, after):
    patch = home / ".dsh" / "cordis.patch.yml"
    patch.write_text(before)
    setup.install()
    patch.write_text(edit(patch.read_text()))
    setup.uninstall()
    assert patch.read_text() == after


@pytest.mark.parametrize("text", ["[{id: flow}]\n", "key: value\n", "- id: a\n...\n"])
def test_a_patch_file_that_cannot_be_extended_is_left_alone(setup, home, text):
    (home / ".dsh" / "cordis.patch.yml").write_text(text)
    with pytest.raises(Refused, match="not a YAML list"):
        setup.install()
    assert [path.read_text() for path in (home / ".dsh").iterdir()] == [text]


def test_install_takes_over_the_plugins_settings_and_says_how_to_remove_it(setup, home):
    profile = home / ".dsh" / "profiles" / "web"
    profile.mkdir(parents=True)
    (profile / "package.json").write_text('{"dependencies": {"dsh-shake": "1.0.0"}}')
    (profile / "cordis.patch.yml").write_text(
        "- id: other\n  config: {readMaxLimit: 1}\n"
        "- id: shake\n  config:\n    protectedTokens: 1\n    toolTextMinTokens: "
        "2\n    # toolTextMinTokens: 9\n"
        "    assistantBlockMinTokens: 3\n    readDefaultLimit: 4\n    readMaxLimit: 5\n"
    )
    assert "dsh plugin --profile web remove dsh-shake" in setup.install()
    assert load_settings(Home.default().config_file) == Settings(1, 2, 3, 4, 5)


def put_dsh_on_the_path(home, version):
    program = home / "bin" / "dsh"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\ntest -n "$DSH_HOME" && echo {version}\n')
    program.chmod(0o755)


@pytest.mark.parametrize("version", ["0.1.0-rc.8", "0.1.5-rc.2", "0.2.0"])
def test_an_old_dsh_is_left_alone(setup, home, version):
    put_dsh_on_the_path(home, version)
    with pytest.raises(Refused, match=f"DSH is {version}, and shake needs 0.2.1"):
        setup.install()
    assert not list((home / ".dsh").iterdir()) and "upgrade DSH" in setup.problems()[0].remedy


@pytest.mark.parametrize("version", ["0.2.1-rc.2", "1.0.0", None])
def test_with_no_program_to_ask_the_logs_tell_the_version(setup, home, version):
    log = DshScribe().play().log
    log.rename(log.with_name("session.v3.jsonl.zstd"))
    if version:
        put_dsh_on_the_path(home, version)
    else:
        with pytest.raises(Refused, match="from a DSH older than"):
            setup.install()
        DshScribe(1).play()
    setup.install()
    assert setup.installed() and not setup.problems()


def test_a_patch_file_that_cannot_be_written_leaves_no_bridge_behind(setup, home):
    patch = home / ".dsh" / "cordis.patch.yml"
    patch.write_text("[]\n")
    patch.chmod(0o444)
    with pytest.raises(Refused, match=r"cordis\.patch\.yml"):
        setup.install()
    assert list((home / ".dsh").iterdir()) == [patch] and patch.read_text() == "[]\n"


def test_an_altered_bridge_is_a_problem_that_installing_mends_and_other_files_stay(setup, home):
    setup.install()
    mine = home / ".dsh" / "shake" / "notes.txt"
    mine.write_text("Mine.")
    next(mine.parent.glob("*/index.mjs")).unlink()
    assert [problem.remedy for problem in setup.problems()] == ["shake install dsh"]
    setup.install()
    assert not setup.problems()
    setup.uninstall()
    assert list(mine.parent.iterdir()) == [mine]
