import json
import re

import pytest

from tests.support.story import Run, bulk


@pytest.fixture
def codex(agent, home):
    """With shake installed, and nothing protected for being recent."""
    (home / "shake").mkdir(exist_ok=True)
    (home / "shake" / "config.toml").write_text("protectedTokens = 0\n")
    agent.shake("install", "codex")
    return agent


def reading(*words):
    """The replies of a turn that prints a long file for each word."""
    return [*([Run(f"{word}.txt", bulk(word))] for word in words), []]


def seen(request):
    """The words whose files are in the request."""
    return set(re.findall(r"([A-Z]+) line 0050", request.text))


def assert_sound(codex):
    """The thread is back in its place with its ordinals in order, and no word of shake's has reached the
    model.
    """
    ordinals = [json.loads(line)["ordinal"] for line in codex.log.read_bytes().splitlines()]
    assert ordinals == list(range(ordinals[0], ordinals[0] + len(ordinals)))
    assert not list(codex.folder.glob("archived_sessions/*"))
    for request in codex.model.requests:
        assert not [item for item in request.of("text") if re.fullmatch(r"\W?shake( \w+)?\s*", item.text)]
        assert "shake: " not in request.text and "turn_aborted" not in request.text
