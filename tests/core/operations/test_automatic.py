"""Automatic mode as a running host sees it."""

import pytest

import shake_core as core
from shake_core.rules.auto import Advice, Moment
from shake_core.session.advising import advise
from tests.core.serve.test_protocol import Shim, sent
from tests.core.session.test_measuring import turns
from tests.support.scribes import SCRIBES
from tests.support.story import Call, Say, bulk


@pytest.fixture
def shim():
    shim = Shim(SCRIBES["pi"]().play(turns(6)))
    shim.types("auto on")
    return shim


def shakes(shim, moment="turn-end"):
    return shim("check", moment=moment)["due"] and shim("run")["text"]


def test_it_shakes_once_with_a_receipt_and_keeps_a_total(shim):
    assert "Automatic" in shakes(shim) and "TURN0STEP0 line" not in sent(shim.scribe)
    assert not shakes(shim) and not shakes(Shim(shim.scribe), "prompt")
    shim.scribe.play(turns(1, "LATER"))
    assert "1 shake has saved" in shim.types("status")["text"]


def test_it_leaves_what_the_user_keeps_and_what_they_have_undone(shim):
    session = shim.scribe.session()
    session.remember({session.plan().candidates[0].key: False})
    assert (
        shakes(shim) and "TURN0STEP0 line" in sent(shim.scribe) and "TURN1STEP0 line" not in sent(shim.scribe)
    )
    shim.types("undo")
    shim.scribe.play(turns(12, "LATER"))
    assert shakes(Shim(shim.scribe), "compaction")
    assert "TURN1STEP0 line" in sent(shim.scribe) and "LATER1STEP0 line" not in sent(shim.scribe)


def test_a_deferred_request_is_decided_anew_and_excused_once(shim, monkeypatch):
    monkeypatch.setattr(type(core.HOSTS["pi"]), "deferrals", {"busy": "It runs at the next resume."})
    told, sizes = [], []
    for turn in range(3):
        assert shim("check", moment="turn-end")["due"]
        told.append(bool(shim("defer", why="busy")["text"]))
        sizes.append(shim.scribe.session().slot.request().saved)
        shim.scribe.play(turns(1, f"LATER{turn}"))
    assert told == [True, False, False] and sizes[0] < sizes[1] < sizes[2]
    shim.types("auto off")
    assert not shakes(shim, "idle") and not shim.scribe.session().slot.request()


def test_with_nothing_to_free_it_says_so_once_and_writes_nothing():
    shim = Shim(SCRIBES["pi"]().play([(bulk("PASTE", 900), [[Say("Noted.")]])]))
    shim.types("auto on")
    log = shim.scribe.log.read_bytes()
    first, second = (shim("check", moment="compaction") for _ in range(2))
    assert "may compact" in first["text"] and not first["due"] and second == {"text": "", "due": False}
    assert shim.scribe.log.read_bytes() == log


def test_a_marker_in_a_new_call_is_pointed_out_once(shim):
    shakes(shim)
    marker = f'[Removed text; shake_read ref="{shim.scribe.session().fragments()[0].ref}"]'
    shim.scribe.play([("Save it.", [[Call("write", {"path": "a.txt", "content": marker})], [Say("Saved.")]])])
    assert ["markers" in shim("check", moment="turn-end")["text"] for _ in range(2)] == [True, False]


def test_a_receipt_owns_up_to_thinking_that_no_undo_brings_back():
    shim = Shim(SCRIBES["pi"]().play())
    plan = shim.scribe.session().plan()
    assert f"{plan.forecast.meter.scale(plan.thinking)} tokens of thinking are gone" in shim.types()["text"]


def test_a_subagent_is_left_alone(shim):
    session = shim.scribe.session()
    assert advise(session, Moment.COMPACTION).plan
    session.transcript.subagent = True
    assert advise(session, Moment.COMPACTION) == Advice()
