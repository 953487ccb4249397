import signal
import subprocess
import sys

import pytest

from shake_core import Home
from tests.benchmark.running import Terminal
from tests.support.live import running
from tests.support.scribes import SCRIBES, DshScribe
from tests.support.story import STORY, Call, Say, bulk


@pytest.fixture
def dsh():
    return DshScribe().play()


def test_the_commands_from_list_to_undo(scribe, shake):
    log = scribe.play().log
    (listed,) = shake("list", "--json").json
    assert (listed["host"], listed["sessionId"], listed["title"]) == (scribe.name, scribe.id, STORY[0][0])
    assert scribe.id in shake("list").out

    plan = shake("plan", scribe.id[:6], "--json").json
    assert plan == shake("plan", log.parent, "--json").json and not plan["pending"]
    assert plan.keys() >= {"host", "sessionId", "totalTokens", "protectedTokens", "savedTokens", "candidates"}
    assert plan["candidates"][0].keys() >= {"kind", "label", "tokens", "savedTokens", "selected"}
    assert "(kept by default)" in shake("plan", log).out

    assert shake("schedule", log, "--json").json["result"] == "scheduled"
    assert shake("--json", "plan", log).json["pending"]
    assert shake("cancel", log).out.startswith("Cancelled")
    assert shake("apply", log, "--json").json["savedTokens"] == plan["savedTokens"]

    first = shake("refs", log, "--json").json[0]
    assert first["kind"] == "tool-text" and first["label"].endswith("cat alpha.txt")
    page = {"text": "line", "offset": 6, "totalLength": first["totalLength"], "nextOffset": 10, "done": False}
    assert shake("read", log, first["ref"], "--offset", 6, "--limit", 4, "--json").json == page
    assert shake("read", log, first["ref"], "--all").out == bulk("ALPHA")
    assert "--offset 2048" in shake("read", log, first["ref"]).err
    assert shake("undo", log, first["ref"], "--json").json["refs"] == [first["ref"]]


def test_flags_override_the_config_file(dsh, shake):
    config = Home.default().config_file
    config.parent.mkdir()
    config.write_text("protectedTokens = 999999")
    assert "No cleanup needed" in shake("plan", dsh.log).out
    assert shake("plan", dsh.log, "--protected-tokens", 0, "--json").json["protectedTokens"] == 0


@pytest.mark.parametrize(
    "arguments",
    [
        ["read", "x"],
        ["find"],
        ["find", "a", "b", "c"],
        ["auto", "maybe"],
        ["list", "--since", "soon"],
        ["replay", "--cache-read", "nan"],
        ["replay", "x", "--all"],
        ["plna", "x"],
        ["install", "emacs"],
        ["plan", "x", "--protected-tokens", "-1"],
        ["read", "x", "y", "--limit", "many"],
    ],
)
def test_wrong_usage_exits_with_two(arguments, shake):
    assert shake(*arguments).code == 2


def test_a_refusal_is_one_line_on_stderr_and_exits_with_one(dsh, shake):
    DshScribe(cwd="/srv/twin")
    with running(dsh):
        for arguments, why in (
            (["apply", dsh.log], "nothing was written"),
            (["plan", "nothing-like-it"], "shake list"),
            (["plan", dsh.id], "matches 2 sessions"),
            (["read", dsh.log, "\x1b[2J"], "no fragment"),
            (["undo", dsh.log, "shake:1:a:1:0"], "shake install dsh"),
            ([dsh.log], "needs a terminal"),
        ):
            code, out, err = shake(*arguments)
            assert (code, out) == (1, "") and why in err and err.count("\n") == 1 and "\x1b" not in err


def test_a_deep_apply_on_dsh_warns_but_does_not_prompt_in_a_script(dsh, shake):
    code, out, err = shake("apply", dsh.log, "--deep")
    assert code == 0 and "cannot undo a deep shake" in err and "cannot read them back" in out


def test_log_text_is_printed_literally(scribe, shake):
    nasty = "[/] \x1b]0;title\x07 \x9b\ud83d"
    log = scribe.play([(nasty, [[Call(nasty, {"path": nasty}, bulk("X"))], [Say("Done.")]]), *STORY[3:]]).log
    shown = shake("list").out + shake("plan", log).out + shake("apply", log).out + shake("refs", log).out
    assert shown.count("[/] ␛]0;title␇") >= 4 and not set(shown) & set("\x1b\x07\x9b")
    assert shake("refs", log, "--json").json[0]["label"].startswith(nasty)


@pytest.mark.parametrize(
    ("host", "program", "words"),
    [
        ("dsh", "dsh", "web"),
        ("claude-code", "claude", "--resume="),
        ("codex", "codex", "resume -- "),
        ("pi", "pi", "--session /"),
    ],
)
def test_resume_applies_and_then_starts_the_host_in_the_sessions_folder(
    host, program, words, shake, home, monkeypatch
):
    scribe = SCRIBES[host](cwd=str(home)).play()
    shake("schedule", scribe.id)
    monkeypatch.setenv("PATH", str(home))
    assert "not on the PATH" in shake("resume", scribe.id).err and not scribe.session().fragments()
    (home / program).write_text('#!/bin/sh\necho "started in $PWD with $*"; exit 7')
    (home / program).chmod(0o755)
    done = subprocess.run(
        [sys.executable, "-m", "shake_tui", "resume", scribe.id], capture_output=True, text=True
    )
    assert (
        done.returncode == 7
        and done.stdout.startswith("Removed")
        and f"started in {home} with {words}" in done.stdout
    )


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_ends_the_screen_and_clears_the_demo_away(number, home, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with Terminal(
        [sys.executable, "-m", "shake_tui", "demo"], {"HOME": str(home), "TMPDIR": str(scratch)}
    ) as terminal:
        terminal.wait_for("flaky")
        terminal.process.send_signal(number)
        while terminal.process.poll() is None and terminal.read(30):
            pass
        terminal.process.wait(30)
    assert not list(scratch.iterdir())


WATCHED = """
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit("used the network"))
children = []
sys.addaudithook(lambda event, details: event == "subprocess.Popen" and children.append(details[1]))
from shake_tui.cli import main
code = main(sys.argv[1:])
loaded = {*sys.modules, *["tiktoken"] * ("vocabulary" in str(children))}  # A child may do the counting.
print(*{"textual", "rich", "mcp", "tiktoken"} & loaded, file=sys.stderr, end="")
sys.exit(code)
"""


def test_commands_load_no_screen_use_no_network_and_count_only_when_they_must(dsh):
    def loaded(*arguments):
        done = subprocess.run([sys.executable, "-c", WATCHED, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert [loaded("plan", dsh.log), loaded("plan", dsh.log)] == ["tiktoken", ""]
    assert [loaded("list"), loaded("list")][1] == ""
    assert {loaded(command, dsh.log) for command in ("schedule", "cancel", "apply", "refs")} <= {
        "",
        "tiktoken",
    }
    Home.default().token_cache(dsh.log).unlink()
    assert loaded("read", dsh.log, dsh.session().fragments()[0].ref, "--all") == ""
