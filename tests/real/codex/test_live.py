"""`shake` typed into Codex's interface, and all that can go wrong around the reload."""

import json
import re

import pytest

from tests.real.conftest import on
from tests.support.story import Run, bulk

pytestmark = [pytest.mark.real_host, on("codex")]


@pytest.fixture
def codex(agent, home):
    (home / "shake").mkdir(exist_ok=True)
    (home / "shake" / "config.toml").write_text("protectedTokens = 0\n")
    agent.shake("install", "codex")
    return agent


def reading(*words):
    return [*([Run(f"{word}.txt", bulk(word))] for word in words), []]


def seen(request):
    return set(re.findall(r"([A-Z]+) line 0050", request.text))


def assert_sound(codex):
    ordinals = [json.loads(line)["ordinal"] for line in codex.log.read_bytes().splitlines()]
    assert ordinals == list(range(ordinals[0], ordinals[0] + len(ordinals)))
    assert not list(codex.folder.glob("archived_sessions/*"))
    for request in codex.model.requests:
        prompts = [item.text for item in request.of("text") if item.role == "user"]
        assert not [text for text in prompts if re.match(r"\W?shake( \w+)?\s*$", text)]
        assert "shake: " not in request.text and "turn_aborted" not in request.text


def test_every_verb(codex):
    with codex.interactive() as ui:
        before = ui.turn("Read them.", *reading("ALPHA", "BETA"))[-1]
        assert {"shake_read", "shake_find"} <= set(re.findall(r'"name": "(\w+)"', json.dumps(before.tools)))
        assert "footer" not in json.dumps(before.tools) and "$shake" not in json.dumps(before.body)
        ui.wait_for("can go")
        assert "would free" in ui.shake("status")[0]
        receipt, _ = ui.shake()
        assert re.match(r"shake: \S+ → \S+ tokens, 2 results removed. \$shake undo", receipt)
        (shaken,) = ui.turn("shake the tree and see what falls")
        assert not seen(shaken) and len(shaken.refs) == 2 and shaken.size < before.size
        assert "put back" in ui.shake("undo")[0]
        assert ui.turn("Go on.")[0].of("result") == before.of("result")
        assert "removed" in ui.shake("deep")[0]
        assert not seen(ui.turn("Go on.")[0])
        assert "are on" in ui.shake("auto on")[0] and "are off" in ui.shake("auto off")[0]
        assert codex.id in ui.shake("review")[0]
        assert "Nothing is pending" in ui.shake("cancel")[0]
        ui.enter("$shake sideways")
        ui.wait_for("Usage: $shake")
    assert_sound(codex)
