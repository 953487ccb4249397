import pytest
from hypothesis import given
from hypothesis import strategies as st

from shake_core import Meter
from shake_core.tokens.meter import Sample, fit, samples_of
from tests.core.tokens.building import Talk, count, thinking


def fitted(talk):
    return fit(samples_of(talk.context, count), talk.model)


def line(meter):
    return pytest.approx((meter.overhead, meter.slope), rel=0.01)


def test_the_line_is_the_providers():
    meter = fitted(Talk(overhead=31_000, slope=1.7).prompt().steps(8, 1500))
    assert line(meter) == (31_000, 1.7) and not meter.rough


@pytest.mark.parametrize("at", [0, 5, 11])
def test_a_request_that_was_counted_twice_moves_nothing(at):
    talk = Talk().prompt().steps(at, 1500).step(1500, usage={"input": 150_000}).steps(11 - at, 1500)
    assert line(fitted(talk)) == (20_000, 1.5)


def test_the_overhead_is_the_newest():
    talk = Talk().prompt().steps(6, 1500)
    talk.overhead = 33_000
    assert line(fitted(talk.steps(6, 1500))) == (33_000, 1.5)


def test_requests_from_before_a_rewrite_are_not_set_against_todays_messages():
    talk = Talk(overhead=90_000, slope=3).prompt().steps(12, 1500)
    talk.epoch, talk.overhead, talk.slope = 1, 20_000, 1.5
    assert line(fitted(talk.steps(4, 1500))) == (20_000, 1.5)


def test_with_too_little_it_takes_the_familys_ratio():
    assert fitted(Talk().prompt()) == Meter(0, 1.48, rough=True)
    meter = fitted(Talk("claude-sonnet-4-5").prompt(100).step(50))
    assert meter.rough and meter.slope == 1.2 and meter.size(100) == 20_150


@pytest.mark.parametrize("constant", [0, 10, 50_000])
def test_a_gateway_that_reports_a_constant_gives_a_rough_line(constant):
    meter = fitted(Talk(overhead=constant, slope=0).prompt(100).steps(8, 1500))
    assert meter.rough and meter.slope == 1.48


def test_after_a_switch_the_old_line_is_converted_until_the_new_model_has_its_own():
    talk = Talk("gpt-6.1", overhead=10_000, slope=1).prompt().steps(8, 1500)
    talk.model, talk.overhead, talk.slope = "claude-opus-5-6", 17_000, 1.6
    assert line(fitted(talk)) == (14_800, 1.48) and fitted(talk).rough
    talk.steps(4, 1500)
    assert line(fitted(talk)) == (17_000, 1.6) and not fitted(talk).rough


def test_thinking_counts_only_for_the_requests_that_were_sent_it():
    talk = Talk("claude-haiku-4-5").prompt(10).step(100, thinking(500)).answer().prompt(10).answer()
    assert [sample.counted for sample in samples_of(talk.context, count)] == [10, 613, 124]


@given(st.lists(st.tuples(st.integers(1, 10**6), st.integers(1, 10**7)), max_size=12))
def test_any_figures_give_a_rising_line_with_no_negative_overhead(figures):
    meter = fit([Sample(*each, "gpt-5.5") for each in figures], "gpt-5.5")
    assert meter.overhead >= 0 and meter.slope > 0


@given(st.lists(st.integers(0, 5000)), st.floats(0.5, 4))
def test_the_rows_add_up_to_the_headline(counts, slope):
    meter = Meter(1234, slope)
    rows = meter.rows(counts)
    assert meter.overhead + sum(rows) == meter.size(sum(counts))
    assert all(abs(row - slope * each) <= 1.001 for row, each in zip(rows, counts, strict=True))
