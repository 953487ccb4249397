from dataclasses import replace

import msgspec
import pytest

from shake_core import Meter, Prices, Settings
from shake_core.model.meter import Basis
from shake_core.rules.cost import forecast, has_expired
from shake_core.rules.plan import make_plan
from tests.core.tokens.building import Talk, count

OPUS = Prices(input=4, cache_write=1.25, cache_read=0.05, cache_seconds=300, window=200_000)


def test_a_forecast_is_in_meter_tokens_and_list_prices():
    made = forecast(Basis(Meter(20_000, 1.5, rough=False), OPUS), total=100_000, saved=60_000, recache=40_000)
    assert (made.before, made.after, made.saved, made.overhead) == (170_000, 80_000, 90_000, 20_000)
    assert (made.share_before, made.share_after) == (0.85, 0.4)
    assert (made.cost.recache, made.cost.payback, made.cost.free) == (60_000, 16, False)
    assert (made.cost.dollars, made.cost.dollars_saved) == pytest.approx((0.288, 0.018))


def test_a_shake_is_free_once_the_cache_has_expired():
    cost = forecast(Basis(Meter(), OPUS, cache_expired=True), 100_000, 60_000, 40_000).cost
    assert cost.free and cost.payback == cost.dollars == 0


def test_an_unknown_model_has_a_payback_but_no_money_and_no_share():
    made = forecast(Basis(), 100_000, 40_000, 40_000)
    assert made.cost.payback == 9 and made.cost.dollars is made.share_before is None


@pytest.mark.parametrize(
    ("model", "later_steps", "keeps_the_prompt"),
    [
        ("claude-opus-5-0", 14, False),
        ("claude-opus-5-0", 4, True),
        ("gpt-6.1", 14, True),
        ("deepseek-flash", 14, True),
    ],
)
def test_anthropic_finds_no_cache_for_an_edit_far_from_the_end(model, later_steps, keeps_the_prompt):
    talk = Talk(model).prompt(21_000).step(3500).steps(later_steps, 4200 // later_steps).answer()
    plan = replace(make_plan(talk.context, Settings(), count), basis=Basis(prices=OPUS))
    after = plan.total - plan.saved
    assert 3400 < plan.saved < 3500
    assert plan.recache == pytest.approx(after - 21_000 * keeps_the_prompt, abs=5)
    assert plan.payback == pytest.approx(24 * plan.recache / plan.saved, abs=1)


def test_the_cache_lasts_from_the_last_request_or_warming_and_for_one_model():
    talk = Talk("claude-opus-5-5").prompt().answer()
    assert not has_expired(talk.context, OPUS, talk.now + 300_000)
    assert has_expired(talk.context, OPUS, talk.now + 300_001)
    assert not has_expired(
        msgspec.structs.replace(talk.context, warmed=talk.now + 9), OPUS, talk.now + 300_001
    )
    assert not has_expired(Talk().prompt().context, OPUS, 10**13)
    for talk.model, expired in ("opus", False), ("claude-opus-5-5[1m]", False), ("claude-sonnet-5-5", True):
        assert has_expired(talk.context, OPUS, talk.now) == expired
