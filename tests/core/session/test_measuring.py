"""The meter, the prices and the past of a session, read from each host's log."""

import pytest

import shake_core as core
from shake_core import Home, Refused
from tests.support.story import STORY, Run, Say, bulk


@pytest.fixture
def scribe(scribe):
    """A scribe counts a reply and its results into the usage of that very reply. A provider counts them into
    that of the next.
    """
    calls, owed = scribe._calls, [0]

    def counted_next_time(reply):
        before, ids = scribe.usage, calls(reply)
        scribe.usage, owed[0] = before + owed[0], scribe.usage - before
        return ids

    scribe._calls = counted_next_time
    return scribe


def turns(number, name="TURN"):
    steps = (
        [[Run(f"{name}{turn}-{step}.txt", bulk(f"{name}{turn}STEP{step}"))] for step in range(4)]
        for turn in range(number)
    )
    return [("Go on.", [*each, [Say("Done.")]]) for each in steps]


def configure(text):
    Home.default().config_file.parent.mkdir(exist_ok=True)
    Home.default().config_file.write_text(text)


@pytest.mark.parametrize("deep", [False, True])
def test_the_line_outlives_a_shake_and_an_undo(scribe, deep):
    session = scribe.play(turns(3)).session()
    promised = session.plan(deep=deep).forecast
    assert not promised.rough
    core.apply(session, deep=deep)
    for each in session, scribe.session():
        assert each.meter() == promised.meter
        assert each.plan().forecast.before == pytest.approx(promised.after, rel=0.01)
    if session.context.traits.unfolds or not deep:
        core.undo(session)
        assert scribe.session().plan().forecast.before == pytest.approx(promised.before, rel=0.01)


def test_the_line_outlives_a_compaction(scribe):
    before = scribe.play(turns(3)).session().meter()
    scribe.compact()
    scribe.flush()
    assert scribe.session().meter() == before


def test_a_process_that_stays_does_not_read_the_log_again_for_the_meter(scribe, monkeypatch):
    session = scribe.play(turns(2)).session()
    core.apply(session)
    monkeypatch.setattr(session.measurer, "visit_epochs", pytest.fail)
    assert not session.plan().forecast.rough


def test_the_config_sets_a_private_endpoints_prices(scribe):
    session = scribe.play().session()
    configure(
        '[prices."*"]\ninput = 10\ncacheWrite = 30\ncacheRead = 1\ncacheSeconds = 9999999999\nwindow = 50000'
    )
    plan = session.plan()
    assert plan.payback == -(-29 * plan.recache // plan.saved) and plan.forecast.window == 50_000
    assert plan.forecast.cost.dollars == pytest.approx(29e-6 * plan.forecast.cost.recache)
    configure('[prices."*"]\ncacheSeconds = 0')
    assert session.plan().forecast.cost.free


def test_a_replay_is_the_same_whether_or_not_the_session_was_shaken(scribe):
    unshaken = core.replay(scribe.play(turns(5)).session())
    assert unshaken.requests == 25 and unshaken.auto.shakes and unshaken.auto.tokens < unshaken.none.tokens
    core.apply(scribe.session())
    core.undo(scribe.session())
    core.apply(scribe.session(), deep=True)
    assert core.replay(scribe.session()) == unshaken
    later = core.replay(scribe.play(turns(1, "LATER")).session())
    assert later.requests == 30 and later.series[25].size > later.series[24].size


def test_a_replay_starts_afresh_at_a_compaction(scribe):
    scribe.play(turns(2)).compact()
    scribe.usage = 3000
    series = core.replay(scribe.play(turns(1, "LATER")).session()).series
    assert len(series) == 15 and series[10].size < series[9].size


def test_a_replay_takes_other_prices_and_refuses_nonsense(scribe):
    session, shares = scribe.play(turns(2)).session(), []
    flat = core.replay(session, cache_write=1, cache_read=1, progress=shares.append)
    assert flat.none.cost == flat.none.tokens and shares == sorted(shares) and 0 < shares[-1] <= 1
    for wrong in {"cache_read": -1}, {"cache_write": float("nan")}, {"cache_seconds": -5}:
        with pytest.raises(Refused):
            core.replay(session, **wrong)


def test_the_saving_so_far_grows_with_each_request_after_a_shake(scribe):
    session = scribe.play(turns(3)).session()
    assert core.saved_so_far(session) == core.Savings()
    freed = session.plan(deep=True).forecast.saved
    core.apply(session, deep=True)
    assert (core.saved_so_far(session).shakes, core.saved_so_far(session).tokens) == (1, 0)
    session = scribe.play(STORY[:2]).session()
    assert core.saved_so_far(session).tokens == pytest.approx(3 * freed, rel=0.1)
