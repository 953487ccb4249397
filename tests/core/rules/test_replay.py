import pytest

from shake_core import Meter, Policy, Prices, Settings, total_of
from shake_core.rules.replay import replay_stretch
from shake_core.rules.replay_pruning import Stretch
from shake_core.tokens.weights import weigh
from tests.core.tokens.building import Talk, count

HAIKU = "claude-haiku-4-5"
PRICES = Prices(input=4, cache_write=1.25, cache_read=0.1, cache_seconds=300)


def replayed(talk, prices=PRICES, meter=Meter(1000, 2), carried=0, **options):  # noqa: B008
    price_list = {"claude-opus-5-0": prices} | ({HAIKU: Prices(1, 1.25)} if talk.model == HAIKU else {})
    stretch = Stretch(talk.context, weigh(talk.context, count), carried, meter, price_list, **options)
    return replay_stretch(stretch, Settings(), count)


def test_a_request_reads_what_the_last_one_wrote():
    result = replayed(Talk().prompt(100).step(97).answer())
    assert [point.size for point in result.series] == [1200, 1400]
    assert (result.none.tokens, result.none.cost) == (2600, 1.25 * 1400 + 0.1 * 1200)
    assert result.none.dollars == pytest.approx(result.none.cost * 4e-6)
    assert result.saving == 0 and result.priced


@pytest.mark.parametrize("change", [{"now": 2_000_000}, {"model": HAIKU}])
def test_a_pause_or_another_model_finds_nothing_cached(change):
    talk = Talk().prompt(100).step(97)
    vars(talk).update(change)
    assert replayed(talk.answer()).none.cost == 1.25 * 2600


def test_replies_that_a_compaction_carried_over_are_not_billed_again():
    assert replayed(Talk().prompt().steps(5, 10), carried=7).requests == 2


def test_no_request_is_billed_beyond_the_window():
    talk = Talk().prompt().steps(20, 1000)
    assert max(point.size for point in replayed(talk, Prices(window=9000)).series) == 9000


def test_automatic_shakes_beat_the_other_policies_on_a_long_session():
    result = replayed(Talk().prompt().steps(150, 1000))
    shares = {policy: bill.share_of(result.none) for policy, bill in result.bills.items()}
    assert shares[Policy.AUTO] < 0.3 < shares[Policy.CLEARING] < 1 < shares[Policy.MASK]
    assert result.bills[Policy.MASK].shakes == 139 and result.bills[Policy.AGE].shakes == 5
    shakes = [index for index, point in enumerate(result.series) if point.shaken]
    assert len(shakes) == result.auto.shakes > 5
    assert all(result.series[index].auto_size < result.series[index - 1].auto_size for index in shakes)


def test_a_host_that_shakes_between_turns_is_replayed_so():
    talk = Talk().prompt().steps(40, 1000).answer().prompt().answer()
    assert [point.shaken for point in replayed(talk, between_steps=False).series] == [False] * 41 + [True]


def test_a_blind_edit_costs_a_request_and_the_file_once():
    def session(path):
        talk = Talk().prompt().step(5000, tool="read", arguments={"path": "a.py"}).steps(30, 1000)
        for _ in range(2):
            talk.step(5, tool="edit", arguments={"path": path})
        return replayed(talk.answer())

    blind, other = session("a.py"), session("b.py")
    assert [(bill.edits, bill.blind_edits) for bill in (blind.auto, blind.none, other.auto)] == [
        (2, 1),
        (2, 0),
        (2, 0),
    ]
    assert blind.auto.cost > other.auto.cost + 1.25 * 2 * 5000 and blind.none.cost == other.none.cost


def test_a_total_adds_up_and_knows_when_a_price_is_missing():
    talk = Talk().prompt().steps(30, 1000)
    one, unpriced = replayed(talk), replayed(talk, Prices(cache_write=1.25))
    total = total_of([one, unpriced, replayed(Talk().prompt())]).as_json()
    assert total["autoTokens"] == 2 * one.auto.tokens and total["shakes"] == 2 * one.auto.shakes
    assert total["dollars"] == round(one.none.dollars, 4) and not total_of([one, unpriced]).priced
    assert total_of([]).as_json()["cost"] == total_of([]).saving == 0


def test_each_request_is_billed_at_its_own_models_price():
    talk = Talk().prompt(100).step(97)
    talk.model = HAIKU
    assert replayed(talk.answer()).none.dollars == pytest.approx(1.25 * (1200 * 4 + 1400 * 1) / 1e6)
