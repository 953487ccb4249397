"""The commands as someone in their project's folder meets them: no ids, and a way out of every mistake."""

import json
import os
import subprocess
import sys
import time

import pytest

import shake_core as core
from shake_core import Home
from tests.benchmark.running import Terminal
from tests.support.scribes import SCRIBES, DshScribe
from tests.support.story import STORY, WIDE, Run, Say, bulk

SHAKE = [sys.executable, "-m", "shake_tui"]
SMALL_STEPS = [
    ("Look around.", [*([Run(f"file{n}.txt", bulk(f"FILE{n}", 40))] for n in range(40)), [Say("Done.")]])
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return str(folder)


def aged(scribe, seconds):
    os.utime(scribe.log, (time.time() - seconds,) * 2)
    return scribe


def write_config(text):
    config = Home.default().config_file
    config.parent.mkdir(exist_ok=True)
    config.write_text(text)


def test_every_command_takes_this_folders_newest_session_and_says_which(project, shake):
    assert shake("plan").code == 1 and "shake list" in shake("plan").err
    aged(SCRIBES["codex"](1, project).play(), 600)
    newest = aged(SCRIBES["pi"](2, project).play(), 300)
    SCRIBES["dsh"](3, "/srv/elsewhere").play()

    ran = shake("plan", "--json")
    assert ran.json["sessionId"] == newest.id and newest.id in ran.err and STORY[0][0] in ran.err
    assert shake("plan", newest.id).err == ""
    assert [shake(each, "--json").json["result"] for each in ("schedule", "cancel", "apply")] == [
        *("scheduled", "cancelled", "applied")
    ]
    (match,) = shake("find", "alpha LINE 0128", "--json").json["matches"]
    assert match["ref"] == shake("refs", "--json").json[0]["ref"]
    assert shake("read", match["ref"], "--offset", match["offset"], "--limit", 15).out == "ALPHA line 0128"
    assert f"{match['ref']} --offset {match['offset']}" in shake("find", newest.id, "alpha LINE 0128").out
    assert "is in nothing that has been removed" in shake("find", "no such words").out
    assert shake("undo", match["ref"], "--json").json["refs"] == [match["ref"]]


def test_find_shows_each_match_on_its_own_line(shake):
    log = DshScribe().play().log
    shake("apply", log)
    excerpts = shake("find", log, "alpha line 002").out.splitlines()[1::2]
    assert [line.split()[2] for line in excerpts] == [f"002{digit}:" for digit in range(10)]


def test_list_has_this_folder_first_with_sizes_and_filters(project, shake):
    here = aged(SCRIBES["codex"](1, project).play(), 3 * 86400)
    below = aged(SCRIBES["pi"](2, f"{project}/docs").play(SMALL_STEPS), 7200)
    other = SCRIBES["dsh"](3, "/srv/elsewhere").play()

    def ids(*flags):
        return [row["sessionId"] for row in shake("list", "--json", *flags).json]

    assert ids() == [here.id, other.id, below.id]
    assert ids("--folder", ".") == [here.id, below.id]
    assert ids("--host", "pi", "--host", "dsh") == ids("--since", "1d") == [other.id, below.id]
    assert ids("--since", "1h") == [other.id] and ids("--limit", 1) == [here.id]
    row, plan = shake("list", "--json").json[0], shake("plan", here.log, "--json").json
    assert all(
        row[key] == plan[key] for key in ("totalTokens", "savedTokens", "meterTokens", "meterSavedTokens")
    )
    line = shake("list").out.splitlines()[1]
    assert line.startswith("*") and f"−{core.short(plan['meterSavedTokens'])}" in line
    assert "No session matches" in shake("list", "--host", "claude-code").out


def test_list_measures_only_the_first_sessions_unless_asked(shake, monkeypatch):
    monkeypatch.setattr("shake_tui.cli.listing.MEASURED", 1)
    for seed in range(3):
        DshScribe(seed).play()
    assert [bool(row["meterTokens"]) for row in shake("list", "--json").json] == [True, False, False]
    assert all(row["meterTokens"] for row in shake("list", "--json", "--limit", 3).json)


def test_a_mistake_in_the_config_stops_planning_but_not_reading_back(shake):
    log = DshScribe().play().log
    ref = shake("apply", log, "--json").json["refs"][0]
    for mistake in ("protectedTokns = 8000", "protectedTokens = = 1"):
        write_config(mistake)
        assert shake("plan", log).code == 1 and "config.toml" in shake("plan", log).err
        assert shake("read", log, ref, "--all").out == bulk("ALPHA")
        assert shake("refs", log, "--json").json and shake("find", log, "alpha", "--json").json["matches"]
        assert shake("list", "--json").json and "config.toml" in shake("status").out


def test_plan_shows_the_pending_shake_that_apply_would_run(shake):
    log = SCRIBES["pi"]().play(SMALL_STEPS).log
    scheduled = shake("schedule", log, "--deep", "--json").json["savedTokens"]
    plan = shake("plan", log, "--json").json
    assert (plan["deep"], plan["savedTokens"], plan["pendingAction"]) == (True, scheduled, "deep")
    pending = f"A deep shake of ~{plan['meterSavedTokens']:,} tokens is pending."
    assert f"{pending} This is its plan." in shake("plan", log).out
    assert f"{pending} `shake apply` would run that" in shake("plan", log, "--protected-tokens", 0).out


def test_where_only_deep_frees_anything_each_command_points_to_it(shake):
    log = SCRIBES["pi"]().play(SMALL_STEPS).log
    for command in ("plan", "schedule", "apply"):
        assert "--deep" in (out := shake(command, log).out) and "No cleanup needed" not in out


def test_the_text_of_plan_is_in_meter_tokens(scribe, shake):
    log = scribe.play().log
    plan = shake("plan", log, "--json").json
    before, saved = plan["meterTokens"], plan["meterSavedTokens"]
    assert before != plan["totalTokens"]
    assert f"~{before:,} → ~{before - saved:,} tokens" in shake("plan", log).out


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["restore"], "`shake --help` lists them"),
        (["un-install", "dsh"], "did you mean `shake uninstall`"),
        (["stats", "some.jsonl"], "did you mean `shake status`"),
        (["rollback2", "some.jsonl"], "`shake --help` lists them"),
        (["--json", "paln"], "did you mean `shake plan`"),
    ],
)
def test_a_wrong_command_is_not_taken_for_a_session(words, advice, shake):
    code, _, err = shake(*words)
    assert code == 2 and "There is no command" in err and advice in err


def test_a_session_is_not_taken_for_a_wrong_command(project, shake):
    os.link(DshScribe().play().log, "notes")
    assert "needs a terminal" in shake("notes", "--protected-tokens", 5).err
    assert "no log or session called" in shake("gone.jsonl").err


def test_status_gives_the_command_that_mends_each_problem(home, shake, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    assert "→ shake demo" in shake("status").out
    dsh = DshScribe().play()
    shake("schedule", dsh.log)
    out = shake("status").out
    assert "→ shake install dsh" in out and f"→ shake apply {dsh.id}" in out

    assert (
        "cordis.patch.yml" in shake("install").out and "on" in shake("auto", "on", "--json").json["message"]
    )
    status = shake("status", "--json").json
    assert [(each["host"], each["auto"]) for each in status["hosts"] if each["installed"]] == [("dsh", True)]
    assert [each["sessionId"] for each in status["requests"]] == [dsh.id]
    assert "Deep shake: ~" in shake("status", dsh.log).out
    shake("auto", "off")
    assert shake("uninstall").code == 0
    assert not any(each["auto"] or each["installed"] for each in shake("status", "--json").json["hosts"])


def test_replay_totals_the_sessions_and_takes_prices(shake):
    logs = [SCRIBES[host](seed).play(SMALL_STEPS).log for seed, host in enumerate(("dsh", "codex"))]
    both = shake("replay", "--all", "--json").json
    assert both["total"] == shake("replay", *logs, "--json").json["total"]
    assert both["total"]["tokens"] == sum(each["tokens"] for each in both["sessions"])
    assert both["total"].keys() >= {
        "cost",
        "autoCost",
        "tokens",
        "autoTokens",
        "shakes",
        "edits",
        "blindEdits",
    }
    uncached = shake("replay", logs[0], "--cache-write", 1, "--cache-read", 1, "--json").json["total"]
    assert uncached["cost"] == uncached["tokens"] > uncached["autoCost"]
    logs[1].write_text("not a log\n")
    _, out, err = shake("replay", "--all", "--cache-read", 1)
    assert "would have saved" in out and "the same work" in out and err.startswith("Left out")


@pytest.fixture
def fake_pi(home, monkeypatch):
    (home / "pi").write_text('#!/bin/sh\necho "started with $*, language [$LANGUAGE]"')
    (home / "pi").chmod(0o755)
    monkeypatch.setenv("PATH", str(home))


def test_resume_passes_flags_on_but_not_our_language(project, fake_pi):
    log = SCRIBES["pi"](1, project).play().log
    write_config('language = "zh-CN"')
    out = subprocess.check_output([*SHAKE, "resume", "--", "--model", "a b", "--help"], text=True)
    assert f"started with --session {log} --model a b --help, language []" in out


def test_resume_asks_before_it_starts_a_foreign_log(tmp_path, fake_pi):
    log = SCRIBES["pi"](1, str(tmp_path), tmp_path / "sent").play().log
    done = subprocess.run([*SHAKE, "resume", log], input="y\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and f"in {tmp_path}" in done.stderr
    for answer, result in (("\n", "Nothing was started"), ("y\n", "started with")):
        with Terminal([*SHAKE, "resume", log], os.environ) as terminal:
            terminal.wait_for("[y/N]")
            terminal.send(answer)
            terminal.wait_for("Nothing was started", "started with")
            assert result.encode() in terminal.output


def test_a_shell_completes_commands_sessions_and_refs(shake):
    dsh = DshScribe().play()
    refs = core.apply(dsh.session()).refs

    def offered(line):
        words = {"_SHAKE_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        out = subprocess.check_output(SHAKE, env=os.environ | words, text=True)
        return [each.partition(",")[2] for each in out.split()]

    assert offered("shake un") == ["undo", "uninstall"] and offered("shake install c") == [
        "claude-code",
        "codex",
    ]
    assert offered(f"shake plan {dsh.id[:3]}") == [dsh.id] and offered(f"shake read {dsh.id} ") == refs
    assert "_SHAKE_COMPLETE" in shake("completion", "zsh").out


@pytest.fixture(scope="module")
def gbk(tmp_path_factory):
    """The environment of a GBK locale, built for the test."""
    folder = tmp_path_factory.mktemp("locales")
    built = subprocess.run(
        ["localedef", "-f", "GBK", "-i", "zh_CN", folder / "zh_CN.GBK"], capture_output=True
    )
    if not (folder / "zh_CN.GBK" / "LC_CTYPE").exists():
        pytest.skip(f"localedef cannot build zh_CN.GBK: {built.stderr.decode()}")
    return {"LOCPATH": str(folder), "LC_ALL": "zh_CN.GBK"}


@pytest.mark.slow
def test_pipes_are_utf8_under_a_gbk_locale(gbk):
    env, title = os.environ | gbk, "上传测试 😀 한국어"
    probe = [sys.executable, "-c", "import sys; print(sys.stdout.encoding)"]
    assert subprocess.check_output(probe, env=env).strip() == b"gbk"
    scribe = DshScribe().play([(title, [[Run("wide.txt", WIDE)], [Say("好。")]]), *STORY[3:]])

    def run(*words):
        done = subprocess.run([*SHAKE, *words], env=env, capture_output=True)
        return (done.stdout + done.stderr).decode("utf-8")

    assert title in run("list") and title in run("plan", scribe.log)
    (ref, *_) = json.loads(run("apply", scribe.log, "--json"))["refs"]
    assert run("read", scribe.log, ref, "--all") == WIDE
    assert "第7行 上下文 テスト 한국어" in run("find", scribe.log, "第7行".encode("gbk"))
    assert "没有名为" in run("plan", "missing.jsonl")
    with Terminal([*SHAKE, "plan", scribe.log], env) as terminal:  # A terminal keeps its own encoding.
        terminal.wait_for("dsh")
        assert "上传测试 ?".encode("gbk") in terminal.output
