import subprocess
import sys

import pytest

from shake_core import Prices, Refused
from shake_core.model.usage import Usage
from shake_core.tokens.prices import PriceList, as_logged, look_up, overridden


def factor(prices):
    return prices.recache_premium / prices.cache_read


@pytest.mark.parametrize(
    ("model", "short", "long"),
    [
        ("claude-fable-5-2", 49, 79),
        ("claude-opus-5-5[1m]", 24, 39),
        ("anthropic/claude-opus-4.6", 11.5, 19),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", 11.5, 19),
        ("gpt-6.2-sol", 24, 39),
        ("openai/gpt-5.5", 9, 9),
        ("deepseek-flash", 49, 49),
    ],
)
def test_the_payback_factor_is_the_models_own(model, short, long):
    prices, stated = look_up(model), Usage(model, 1, 100, 1, 0, cache_seconds=86_400)
    assert (factor(prices), factor(as_logged(prices, [stated]))) == pytest.approx((short, long))


def test_money_goes_by_the_size_of_the_request():
    prices = look_up("gpt-6.2-sol")
    assert [prices.dollars(1e6, size) for size in (100_000, 300_000)] == [2, 4]


@pytest.mark.parametrize("model", ["", "our-own-model", "claude-opus-99"])
def test_an_unknown_model_has_no_money(model):
    assert look_up(model).dollars(1000, 1000) is None and look_up(model).window is None


def test_a_second_look_does_not_import_the_list(tmp_path):
    path = tmp_path / "prices"
    path.write_bytes(b"\xc1 damaged")
    assert PriceList(path)["claude-opus-5-5"].input == 4
    script = (
        "import sys, pathlib; from shake_core.tokens.prices import PriceList;"
        "print(PriceList(pathlib.Path(sys.argv[1]))['claude-opus-5-5'].input, 'genai_prices' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "4.0 False\n"


def test_the_config_overrides_by_name_or_pattern():
    table = {"ours-*": {"input": 2, "cacheRead": 0.5, "window": 64_000}, "ours-big[1m]": {"cacheWrite": 3}}
    assert overridden(Prices(), "ours-big[1m]", table) == Prices(2, 1.5, 0.25, window=64_000)
    assert overridden(Prices(), "other", table) == Prices()


@pytest.mark.parametrize(
    "values", [3, {"inptu": 1}, {"input": 0}, {"input": "2"}, {"input": float("nan")}, {"cacheRead": 1}]
)
def test_a_bad_override_is_named(values):
    with pytest.raises(Refused, match=r'\[prices\."ours"\]'):
        overridden(Prices(), "ours", {"ours": values})


@pytest.mark.parametrize(("read", "lifetime"), [(50_000, 7200), (20_000, 1800)])
def test_a_cache_that_outlasted_a_pause_lasts_that_long(read, lifetime):
    usages = [Usage("", 1, 50_000, 1, 0), Usage("", 7_200_001, 51_000, 1, 0, cache_read=read)]
    assert as_logged(look_up("gpt-6.2-sol"), usages).cache_seconds == lifetime
