"""The core as a running host sees it."""

import base64
import json
import os
import re
import subprocess

import pytest
from msgspec.structs import replace

import shake_core as core
from shake_core import Home, Kind, Session, Settings
from shake_core.hosts.callback import shim_config
from shake_core.model.language import use_catalogue
from shake_core.operations.drafting import freeze
from shake_core.operations.steps import enqueue, transition
from shake_core.serve.protocol import Core
from tests.support.live import running
from tests.support.scribes import SCRIBES
from tests.support.story import STORY, Look, Run, Say, bulk


class Shim:
    def __init__(self, scribe):
        self.scribe = scribe
        host = core.HOSTS[scribe.name]
        self.core = Core(Home.default(), host, host.folder())

    def __call__(self, op, **question):
        return self.core.answer({"op": op, "log": str(self.scribe.log), **question})

    def types(self, words=""):
        answer = self("command", input=words)
        return self("run") if answer.get("due") else answer

    def tool(self, name, images=True, **arguments):
        return self("tool", name=name, args=arguments, images=images)


@pytest.fixture
def shim():
    return Shim(SCRIBES["pi"]().play())


def sent(scribe):
    return "".join(message.text for message in scribe.session().context.messages)


@pytest.mark.parametrize("host", ["claude-code", "pi"])
def test_a_running_host_that_asks_gets_its_shake_and_its_undo(host):
    shim = Shim(SCRIBES[host]().play())
    with running(shim.scribe):
        promised = shim.scribe.session().plan().forecast
        done = shim.types()
        assert done["changed"] and "ALPHA line" not in sent(shim.scribe)
        sizes = f"{core.short(promised.before)} → {core.short(promised.after)} tokens"
        assert f"{sizes}, 4 results removed. /shake undo puts them back" in done["text"]
        assert not shim("check", moment="prompt")["due"]
        assert "4 results put back" in shim.types("  UNDO ")["text"] and "ALPHA line" in sent(shim.scribe)
        assert "Nothing to undo" in shim.types("undo")["text"]


def test_the_receipt_and_an_empty_shake_point_to_a_deep_one():
    steps = [[Run(f"{number}.txt", bulk(f"SMALL{number}", 40))] for number in range(20)]
    shim = Shim(SCRIBES["pi"]().play([("Go.", [[Run("a", bulk("A"))], *steps, [Say("Done.")]]), STORY[3]]))
    assert re.search(r"1 result removed.*/shake deep would free \S+k more", shim.types()["text"])
    assert "/shake deep would free" in shim.types()["text"] and shim.types("deep")["changed"]
    assert "nothing to free" in shim.types("deep")["text"]


def test_a_scheduled_shake_is_due_and_keeps_the_users_choices(shim):
    session = shim.scribe.session()
    plan = session.plan()
    core.schedule(session, plan.choose({plan.candidates[0].key: False}))
    assert shim("check", moment="idle")["due"] and "has not run yet" in shim.types("undo")["text"]
    assert shim.types()["changed"] and "ALPHA line" in sent(shim.scribe)


def test_between_steps_a_request_waits_while_the_turn_has_bound_thinking(shim):
    shim.scribe.play([("More.", STORY[3][1][:1])])
    assert shim("command", input="")["due"] and not shim("check", moment="step")["due"]
    assert shim("check", moment="turn-end")["due"]


def leave_automatic_request(shim):
    session = shim.scribe.session()
    with transition(session):
        enqueue(session, replace(freeze(session.plan(deep=True)), automatic=True))
    return session


@pytest.mark.parametrize("ask", ["inside", "apply", "schedule"])
def test_the_users_shake_takes_the_place_of_a_waiting_automatic_one(shim, ask):
    shim.types("auto on")
    session = leave_automatic_request(shim)
    if ask == "inside":
        assert shim("command", input="")["due"]
    else:
        getattr(core, ask)(session)
    if ask != "apply":
        assert shim("check", moment="turn-end")["due"] and "Automatic" not in shim("run")["text"]
    kinds = {fragment.kind for fragment in shim.scribe.session().fragments()}
    assert Kind.TOOL_TEXT in kinds and Kind.CALL not in kinds


@pytest.mark.parametrize("on", [True, False])
def test_at_exit_an_automatic_request_runs_only_while_the_mode_is_on(shim, on):
    session = leave_automatic_request(shim)
    shim.types("auto on" if on else "auto off")
    assert bool(core.apply_pending(session).refs) is on and core.status(session).request is None


def test_records_that_an_idle_host_has_been_handed_cannot_be_cancelled(shim):
    with running(shim.scribe):
        shim("command", input="")
        assert shim("run", records=True)["records"]
        with pytest.raises(core.Refused, match="already started"):
            core.cancel(shim.scribe.session())
        os.utime(shim.scribe.session().slot.path, (1, 1))
        assert core.cancel(shim.scribe.session()).result is core.Result.CANCELLED


def test_a_request_with_nothing_left_to_do_does_not_swallow_the_next(shim):
    shim("command", input="")
    shim.scribe.compact()
    shim.scribe.play()
    assert shim.types()["changed"]
    shim("command", input="undo")
    assert core.undo(shim.scribe.session()).refs
    assert core.apply(shim.scribe.session()).result is core.Result.APPLIED


def test_with_nothing_to_do_the_log_is_not_read(shim, monkeypatch):
    monkeypatch.setattr(Session, "refresh", pytest.fail)
    Home.default().config_file.parent.mkdir(exist_ok=True)
    Home.default().config_file.write_text("a typo")
    assert shim("check", moment="step") == {"text": "", "due": False}


def test_a_reason_to_wait_is_told_once(shim, monkeypatch):
    monkeypatch.setattr(type(core.HOSTS["pi"]), "deferrals", {"busy": "It runs after this turn."})
    shim("command", input="deep")
    assert [shim("defer", why="busy")["text"] for _ in range(2)] == ["shake: It runs after this turn.", ""]
    assert "Cancelled" in shim.types("cancel")["text"] and not shim("run")["changed"]


def test_a_failure_drops_the_request_and_turns_automatic_shakes_off(shim, monkeypatch):
    assert "cannot be put back" in shim.types("auto on")["text"]
    assert "cannot be put back" not in shim.types("auto on")["text"]
    assert "shakes are on" in shim.types("status")["text"]
    before = shim.scribe.log.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(type(core.HOSTS["pi"]), "records_for", lambda *_: 1 / 0)
        assert "automatic shakes are off" in shim.types()["error"]
    assert (
        shim("check", moment="prompt") == {"text": "", "due": False}
        and shim.scribe.log.read_bytes() == before
    )
    assert re.search("shakes are off.*failed.*ZeroDivision", shim.types("status")["text"])
    assert "failed" in shim("figure")["text"]


def test_a_request_for_a_log_that_no_longer_opens_fails_once(shim):
    shim("command", input="")
    shim.scribe.log.write_text('{"something": "else"}\n')
    shim = Shim(shim.scribe)
    assert "Failed" in shim("check", moment="idle")["text"] and not shim("check", moment="idle")["text"]


@pytest.mark.parametrize("question", [{"input": "everything"}, {"input": "auto"}, {"attachments": 1}])
def test_a_wrong_command_gets_the_usage(shim, question):
    assert "Usage: /shake" in shim("command", **question)["error"]
    assert core.status(shim.scribe.session()).request is None


def test_before_the_first_message_there_is_no_log(shim):
    shim.scribe.log.unlink()
    assert "Nothing has been said" in shim.types()["text"] and "are on" in shim.types("auto on")["text"]
    assert shim("figure") == {"text": ""} and shim.tool("shake_find", query="x")["isError"]


def test_an_image_reads_back_as_an_image_or_as_a_note():
    shim = Shim(SCRIBES["pi"]().play([("Look.", [[Look()], [Say("A dot.")]]), *STORY]))
    session = shim.scribe.session(settings=Settings(protected_tokens=0))
    core.apply(session, deep=True)
    (ref,) = [fragment.ref for fragment in session.fragments() if fragment.kind is Kind.IMAGE]
    page, image = shim.tool("shake_read", ref=ref)["content"]
    assert image == {"type": "image", "data": base64.b64encode(Look().data).decode(), "mimeType": "image/png"}
    (note,) = shim.tool("shake_read", ref=ref, images=False)["content"]
    assert json.loads(page["text"])["done"] and image["data"] not in page["text"] + note["text"]


def test_the_model_finds_reads_on_and_is_refused_in_english(shim):
    shim.types()
    (match,) = json.loads(shim.tool("shake_find", query="alpha LINE 0042", ref=None)["content"][0]["text"])[
        "matches"
    ]
    page = shim.tool("shake_read", ref=match["ref"], offset=match["offset"], limit=15)
    assert json.loads(page["content"][0]["text"])["text"] == "ALPHA line 0042"
    assert match["ref"] in shim.tool("shake_find", query="")["content"][0]["text"]

    class Shouting:
        gettext = staticmethod(str.upper)

    use_catalogue(Shouting())
    for bad in (
        {},
        {"query": 1},
        {"query": " "},
        {"query": "a", "log": "/"},
        {"query": "a", "ref": "shake:1:0:0:0"},
    ):
        answer = shim.tool("shake_find", **bad)
        assert answer["isError"] and not answer["content"][0]["text"].isupper()


def test_the_process_answers_line_by_line_in_any_locale_and_ends_with_its_host(shim):
    shim.types()
    host = core.HOSTS["pi"]
    command = shim_config(Home.default(), host, host.folder())["command"]
    question = {
        "id": 7,
        "op": "tool",
        "log": str(shim.scribe.log),
        "name": "shake_find",
        "args": {"query": "第42行"},
    }
    lines = b"not json\n[]\n" + json.dumps(question, ensure_ascii=False).encode() + b'\n{"op": "later"}\n'
    output = subprocess.run(
        command, input=lines, capture_output=True, env={"PYTHONIOENCODING": "gbk"}, check=True
    )
    garbled, misshapen, found, unknown = map(json.loads, output.stdout.splitlines())
    assert "error" in garbled and "error" in misshapen and "shake install" in unknown["error"]
    assert found["id"] == 7 and "第42行 上下文" in found["content"][0]["text"]
