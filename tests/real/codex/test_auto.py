"""Each moment at which Codex can be shaken automatically."""

import time

import pytest

from tests.real.codex.conftest import assert_sound, reading, seen
from tests.real.conftest import on
from tests.support.story import Run, Say, bulk

pytestmark = [pytest.mark.real_host, on("codex")]

WORDS = ("ALPHA", "BETA", "GAMMA", "DELTA", "KAPPA", "SIGMA")
RENT_IS_DUE = "cacheWrite = 1.0\ncacheRead = 0.9"
RENT_IS_NEVER_DUE = "cacheWrite = 1000.0\ncacheRead = 0.0001"


def automatic(home, prices, seconds=3600):
    prices = f"[prices.scripted]\ninput = 1.0\n{prices}\ncacheSeconds = {seconds}\n"
    (home / "shake" / "config.toml").write_text(f"protectedTokens = 0\nauto = true\n{prices}")


def test_at_a_turns_end_on_an_expired_cache_and_in_place_of_a_compaction(codex, home):
    automatic(home, RENT_IS_DUE)
    with codex.interactive() as ui:
        assert seen(ui.turn("Read them.", *reading(*WORDS))[-1]) == set(WORDS)
        for key in "typing on":  # No reload comes between the keys.
            ui.type(key)
            time.sleep(0.2)
        ui.wait_for("Automatic")
        ui.wait_for("› typing on")
        ui.press("C-u")
        automatic(home, RENT_IS_NEVER_DUE)
        assert "ALPHA" not in seen(ui.turn("Read more.", *reading(*(f"X{word}" for word in WORDS)))[0])
        assert "XALPHA" in seen(ui.turn("Go on.")[0])

        ui.shake("status")  # By its answer, the turn's end has been looked at.
        automatic(home, RENT_IS_NEVER_DUE, seconds=1)
        time.sleep(1)
        (request,) = ui.turn('Back again, with "quotes".')
        assert "XALPHA" not in seen(request) and request.text.count('Back again, with "quotes".') == 1
        ui.wait_for("Automatic", times=2)
        automatic(home, RENT_IS_NEVER_DUE)

        def full(_):
            codex.model.usage = 250_000
            return [Run("last.txt", bulk("LAST"))]

        def relieved(_):
            codex.model.usage = None
            return [Say("Done.")]

        requests = ui.turn("Fill it.", *reading(*(f"Y{word}" for word in WORDS))[:-1], full, relieved)
        assert "YALPHA" in seen(requests[-2]) - seen(requests[-1]) and "LAST" in seen(requests[-1])
        assert not codex.model.summaries
    assert_sound(codex)


def test_after_a_headless_run_it_is_in_force_at_the_next_resume(codex, home):
    codex.trust_hooks()
    automatic(home, RENT_IS_DUE)
    codex.say("Read them.", *reading(*WORDS))
    assert "ALPHA" not in seen(codex.say("Go on."))
    assert_sound(codex)
